# Checks a fork of llama.cpp for host-buffer races, with no GPU and no model download.
# Copy it to .github/workflows/, and set the repository variable HOSTFENCE_PACKAGE to the git URL or
# the tarball that you install hostfence from.
name: hostfence

on: [push, pull_request]

permissions:
  contents: read
  security-events: write # For the SARIF upload.

jobs:
  races:
    runs-on: ubuntu-latest
    env:
      # direct checks the fork as it is, and fails until the fork fences its inputs. With ring,
      # hostfence fences them, and any finding is some other race.
      INPUTS: direct
      HOSTFENCE_PACKAGE: ${{ vars.HOSTFENCE_PACKAGE }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22

      - name: Install hostfence
        run: npm install --no-save "${HOSTFENCE_PACKAGE:?set this repository variable}"

      # Shared libraries let hostfence in, and -g1 gives its findings their source lines.
      - name: Build llama.cpp
        run: |
          cmake -B build -DBUILD_SHARED_LIBS=ON -DCMAKE_CXX_FLAGS=-g1 -DLLAMA_CURL=OFF
          cmake --build build --target llama-perplexity --parallel "$(nproc)"

      - name: Check
        run: |
          npx hostfence model seeded.gguf --text seeded.txt
          npx hostfence run --virtual-igpu --inputs "$INPUTS" --keep-going \
            --sarif hostfence.sarif --html hostfence.html -- \
            build/bin/llama-perplexity -m seeded.gguf -f seeded.txt -c 1024 -b 1024 -ub 128 --chunks 3

      - name: Annotate the lines
        if: ${{ !cancelled() && hashFiles('hostfence.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: hostfence.sarif

      - name: Keep the timeline
        if: ${{ failure() }}
        uses: actions/upload-artifact@v4
        with:
          name: hostfence
          path: hostfence.html
