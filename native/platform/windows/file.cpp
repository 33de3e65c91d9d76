#include "platform/file.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "platform/windows/handles.h"

namespace hostfence {
namespace {

constexpr size_t kMostBytesAtOnce = size_t{1} << 20;

File openFor(const std::string& path, File::Use use) {
  constexpr auto kWays =
      std::to_array<std::pair<DWORD, DWORD>>({{GENERIC_READ, OPEN_EXISTING},
                                              {GENERIC_WRITE, CREATE_ALWAYS},
                                              {GENERIC_WRITE, CREATE_NEW},
                                              {FILE_APPEND_DATA, OPEN_EXISTING}});
  const auto [access, disposition] = kWays.at(static_cast<size_t>(use));
  return openFile(path, access, disposition);
}

}  // namespace

File openFile(const std::string& path, DWORD access, DWORD disposition) {
  constexpr DWORD kSharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  const std::wstring name = toSystemPath(path);
  File file = owning(CreateFileW(name.c_str(), access, kSharing, nullptr, disposition, 0, nullptr));
  if (noteErrno(static_cast<bool>(file)) || errno != EACCES) return file;
  const DWORD attributes = GetFileAttributesW(name.c_str());
  if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0)
    errno = EISDIR;
  return file;
}

File::File(const std::string& path, Use use) : File(openFor(path, use)) {}

File::~File() {
  if (descriptor_ >= 0) CloseHandle(handleOf(*this));
}

uint64_t File::size() const {
  LARGE_INTEGER bytes{};
  GetFileSizeEx(handleOf(*this), &bytes);
  return bytes.QuadPart;
}

std::string File::readUpTo(size_t limit) const {
  std::string bytes;
  bool succeeded = true;
  for (DWORD count = 1; count > 0 && bytes.size() < limit;) {
    const size_t used = bytes.size();
    bytes.resize(std::min(limit, used + kMostBytesAtOnce));
    succeeded =
        noteErrno(ReadFile(handleOf(*this), &bytes[used], bytes.size() - used, &count, nullptr));
    bytes.resize(used + count);
  }
  if (succeeded || errno == EPIPE) errno = 0;  // A pipe ends with a failure.
  return bytes;
}

bool File::rewind() const {
  return noteErrno(SetFilePointerEx(handleOf(*this), {}, nullptr, FILE_BEGIN));
}

bool File::resize(uint64_t bytes) const {
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(bytes);
  return noteErrno(
      SetFileInformationByHandle(handleOf(*this), FileEndOfFileInfo, &end, sizeof end));
}

bool File::writeAll(int descriptor, std::string_view bytes) {
  for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    const DWORD size = std::min(bytes.size(), kMostBytesAtOnce);
    if (!noteErrno(WriteFile(LongToHandle(descriptor), bytes.data(), size, &count, nullptr)))
      return false;
  }
  return true;
}

bool File::appendStartOf(const File& source, uint64_t bytes) const {
  return source.rewind() && writeAll(source.readUpTo(bytes));
}

void* File::mapShared(const std::string& path, size_t bytes) {
  const File file = openFile(path, GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING);
  if (!file || file.size() < bytes) return nullptr;
  const File section =
      owning(CreateFileMappingW(handleOf(file), nullptr, PAGE_READWRITE, 0, 0, nullptr));
  return section ? MapViewOfFile(handleOf(section), FILE_MAP_WRITE, 0, 0, bytes) : nullptr;
}

bool File::rename(const std::string& from, const std::string& to) {
  const std::wstring source = toSystemPath(from);
  const std::wstring target = toSystemPath(to);
  // A file cannot be replaced while a reader has it open, as a virus scanner briefly does.
  for (int attempt = 0;; ++attempt) {
    if (noteErrno(MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING)))
      return true;
    if (errno != EACCES || attempt == 100) return false;
    Sleep(10);
  }
}

}  // namespace hostfence
