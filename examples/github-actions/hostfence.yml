# Checks a fork of llama.cpp for host-buffer races, with no GPU and no model download.
# Copy it to .github/workflows/, and set the repository variable HOSTFENCE_PACKAGE to the address of a
# release's tarball. Then commit the races that you know of as a baseline:
#   npx hostfence audit build/bin --report .github/hostfence.json
name: hostfence

on: [push, pull_request]

permissions:
  contents: read
  security-events: write # For the SARIF upload.

jobs:
  races:
    runs-on: ubuntu-latest
    env:
      HOSTFENCE_PACKAGE: ${{ vars.HOSTFENCE_PACKAGE }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22

      - name: Install hostfence
        run: npm install --no-save --allow-remote=all "${HOSTFENCE_PACKAGE:?set this repository variable}"

      # Shared libraries let hostfence in, and -g1 gives its findings their source lines.
      - name: Build llama.cpp
        run: |
          cmake -B build -DBUILD_SHARED_LIBS=ON -DCMAKE_CXX_FLAGS=-g1 -DLLAMA_CURL=OFF
          cmake --build build --target llama-perplexity llama-save-load-state --parallel "$(nproc)"

      # This fails only on a race that the baseline lacks, and lists those that are gone.
      - name: Audit
        run: |
          npx hostfence audit build/bin --baseline .github/hostfence.json \
            --report hostfence.json --sarif hostfence.sarif --html hostfence.html

      - name: Annotate the lines
        if: ${{ !cancelled() && hashFiles('hostfence.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: hostfence.sarif

      - name: Keep the timelines, and the report as a next baseline
        if: ${{ failure() }}
        uses: actions/upload-artifact@v4
        with:
          name: hostfence
          path: |
            hostfence.html
            hostfence.json
