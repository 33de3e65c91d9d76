#include "platform/host_memory.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <vector>

#include "base/text.h"
#include "platform/file.h"
#include "platform/libraries.h"
#include "platform/mapping.h"

namespace hostfence {
namespace {

std::string textOfSystemFile(const std::string& path) {
  const File file(path, File::Use::Read);
  return file ? file.readUpTo(size_t{1} << 16) : "";
}

// Gives the rest of the first line that starts with `start`.
std::optional<std::string_view> restOfLine(std::string_view text, std::string_view start) {
  while (!text.empty()) {
    const std::string_view line = takeLine(text);
    if (line.starts_with(start)) return trimmed(line.substr(start.size()));
  }
  return std::nullopt;
}

std::optional<uint64_t> numberAfter(std::string_view text, std::string_view start = "") {
  const std::string_view rest = restOfLine(text, start).value_or("");
  uint64_t number = 0;
  if (std::from_chars(rest.begin(), rest.end(), number).ec != std::errc()) return std::nullopt;
  return number;
}

struct HostRoom {
  uint64_t total;
  uint64_t available;
};

struct CgroupVersion {
  const char* entry;  // In /proc/self/cgroup, this comes before the process's group.
  const char* mount;
  std::array<const char*, 2> limits;
  const char* usage;
  std::array<const char*, 2> caches;
};

constexpr std::array kCgroupVersions{
    CgroupVersion{"0::/",
                  "/sys/fs/cgroup/",
                  {"/memory.max", "/memory.high"},
                  "/memory.current",
                  {"active_file ", "inactive_file "}},
    CgroupVersion{":memory:/",
                  "/sys/fs/cgroup/memory/",
                  {"/memory.limit_in_bytes", "/memory.limit_in_bytes"},
                  "/memory.usage_in_bytes",
                  {"total_active_file ", "total_inactive_file "}}};

void limitByCgroup(HostRoom& room, const CgroupVersion& version, const std::string& folder) {
  uint64_t limit = room.total;
  for (const char* name : version.limits)
    limit = std::min(limit, numberAfter(textOfSystemFile(folder + name)).value_or(limit));
  if (limit == room.total) return;
  // Usage counts the page cache, which gives way.
  uint64_t used = numberAfter(textOfSystemFile(folder + version.usage)).value_or(0);
  const std::string counts = textOfSystemFile(folder + "/memory.stat");
  for (const char* cache : version.caches)
    used -= std::min(used, numberAfter(counts, cache).value_or(0));
  room = {limit, std::min(room.available, limit - std::min(limit, used))};
}

// Each page has a word in /proc/self/pagemap, which is far cheaper to read than the list of
// mappings.
std::vector<uint64_t> pageWordsAt(uintptr_t address, size_t pages) {
  std::vector<uint64_t> words(pages);
  const File file("/proc/self/pagemap", File::Use::Read);
  const size_t size = pages * sizeof(uint64_t);
  const auto position = static_cast<off_t>(address / pageSize() * sizeof(uint64_t));
  if (!file || pread(file.descriptor(), words.data(), size, position) != static_cast<ssize_t>(size))
    words.clear();
  return words;
}

// A page of a private mapping stops being the file's once it is written.
bool isFilesPage(uint64_t word) {
  constexpr uint64_t kPresentAndOfFile = uint64_t{1} << 63 | uint64_t{1} << 61;
  return (word & kPresentAndOfFile) == kPresentAndOfFile;
}

}  // namespace

std::optional<uint64_t> roomOnHost() {
  const auto available = numberAfter(textOfSystemFile("/proc/meminfo"), "MemAvailable:");
  if (!available) return std::nullopt;
  HostRoom room{physicalMemory(), *available * 1024};
  const std::string groups = textOfSystemFile("/proc/self/cgroup");
  for (const CgroupVersion& version : kCgroupVersions) {
    const size_t found = groups.find(version.entry);
    if (found == std::string::npos) continue;
    std::string path(
        restOfLine(std::string_view(groups).substr(found), version.entry).value_or(""));
    for (bool isTop = false; !isTop;
         path.resize(path.find('/') == std::string::npos ? 0 : path.rfind('/'))) {
      isTop = path.empty();
      limitByCgroup(room, version, version.mount + path);
    }
  }
  return room.available - std::min({room.available, uint64_t{1} << 30, room.total / 20});
}

bool isInFileMapping(std::span<const std::byte> bytes) {
  const auto isOfFile = [](const std::byte* byte) {
    // Only a page that is present tells what it is. The kernel reads it, because the address may be
    // a device's, on which a load of ours would fault.
    std::byte seen{};
    const iovec into{&seen, 1};
    const iovec from{const_cast<std::byte*>(byte), 1};
    if (process_vm_readv(getpid(), &into, 1, &from, 1, 0) != 1) return false;
    return std::ranges::any_of(pageWordsAt(reinterpret_cast<uintptr_t>(byte), 1), isFilesPage);
  };
  return (isOfFile(&bytes.front()) || isOfFile(&bytes.back())) && !pathOfFileAt(bytes.data());
}

void letGoOfFilePages(std::span<const std::byte> bytes) {
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t begin = roundUp(start, pageSize());
  if (begin >= start + bytes.size()) return;
  const std::vector<uint64_t> words =
      pageWordsAt(begin, (start + bytes.size() - begin) / pageSize());
  for (auto run = words.begin();
       (run = std::find_if(run, words.end(), isFilesPage)) != words.end();) {
    const auto end = std::find_if_not(run, words.end(), isFilesPage);
    auto* const address = reinterpret_cast<void*>(begin + (run - words.begin()) * pageSize());
    // Evicting the pages at once would make a program that uploads them again read the disk again.
    constexpr int kCold = 20;  // It is MADV_COLD, which older headers lack.
    for (const int advice : {kCold, MADV_DONTNEED})
      madvise(address, (end - run) * pageSize(), advice);
    run = end;
  }
}

}  // namespace hostfence
