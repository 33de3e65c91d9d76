#include "platform/linux/symbols.h"

#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>

#include <unistd.h>
#include "base/text.h"
#include "platform/file.h"
#include "platform/linux/loaded_files.h"

namespace hostfence {
namespace {

// The result is empty unless the file has all the elements.
template <typename Element>
std::vector<Element> readArray(const File& file, uint64_t offset, uint64_t count) {
  if (count > file.size() / sizeof(Element)) return {};
  std::vector<Element> elements(count);
  const size_t bytes = count * sizeof(Element);
  const ssize_t got = pread(file.descriptor(), elements.data(), bytes, static_cast<off_t>(offset));
  if (got != static_cast<ssize_t>(bytes)) elements.clear();
  return elements;
}

using Section = ElfW(Shdr);
using Symbol = ElfW(Sym);

std::string executablePath() {
  std::array<char, PATH_MAX> path{};
  return readlink("/proc/self/exe", path.data(), path.size() - 1) > 0 ? path.data() : "";
}

// The standard output of a program, or nothing if it cannot be run.
std::string outputOf(std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  // With ours, it would have hostfence preloaded, and might fetch debug files from a server.
  std::array<char*, 1> environment{};

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  const File output(ends[0]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int failure =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (failure != 0) return {};

  std::string text = output.readUpTo(size_t{1} << 24);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  return text;
}

}  // namespace

CodeFile codeFileAt(uintptr_t address) {
  CodeFile found;
  forEachLoadedFile([&](const dl_phdr_info& file) {
    for (const auto& segment : std::span(file.dlpi_phdr, file.dlpi_phnum)) {
      const uintptr_t start = file.dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || address - start >= segment.p_memsz) continue;
      found = {*file.dlpi_name ? file.dlpi_name : executablePath(), file.dlpi_addr};
      return true;
    }
    return false;
  });
  return found;
}

std::vector<std::string> symbolsAt(const std::string& path, std::span<const uintptr_t> offsets) {
  std::vector<std::string> names(offsets.size());
  const File file(path, File::Use::Read);
  const auto header = readArray<ElfW(Ehdr)>(file, 0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return names;

  const auto sections = readArray<Section>(file, header[0].e_shoff, header[0].e_shnum);
  for (const Section& table : sections) {
    const bool hasSymbols = table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM;
    if (!hasSymbols || table.sh_link >= sections.size()) continue;
    const auto text =
        readArray<char>(file, sections[table.sh_link].sh_offset, sections[table.sh_link].sh_size);
    if (text.empty() || text.back() != '\0') continue;
    for (const Symbol& symbol :
         readArray<Symbol>(file, table.sh_offset, table.sh_size / sizeof(Symbol))) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= text.size()) continue;
      for (size_t i = 0; i < offsets.size(); ++i) {
        const bool isInside = offsets[i] - symbol.st_value < symbol.st_size;
        if (isInside && names[i].empty()) names[i] = &text[symbol.st_name];
      }
    }
  }
  return names;
}

std::map<uintptr_t, std::vector<SourceLine>> sourceLinesAt(const std::string& path,
                                                           std::span<const uintptr_t> offsets) {
  std::vector<std::string> command{"addr2line", "-a", "-f", "-i", "-e", path};
  for (const uintptr_t offset : offsets) command.push_back(hex(offset));
  const std::string output = outputOf(std::move(command));

  // An address, and then two lines for each function. An unknown place ends in `:0` or `:?`.
  std::map<uintptr_t, std::vector<SourceLine>> lines;
  uintptr_t offset = 0;
  for (std::string_view rest = output; !rest.empty();) {
    std::string symbol(takeLine(rest));
    if (symbol.starts_with("0x")) {
      offset = std::strtoull(symbol.c_str(), nullptr, 16);
      continue;
    }
    std::string place(takeLine(rest));
    place.resize(std::min(place.size(), place.rfind(" (discriminator ")));
    if (place.ends_with(":0") || place.ends_with(":?")) continue;
    lines[offset].push_back({std::move(symbol), std::move(place)});
  }
  return lines;
}

}  // namespace hostfence
