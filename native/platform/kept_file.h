#pragma once

#include <functional>
#include <string>

#include "platform/file.h"

namespace hostfence {

// An output that stays open, so that it can still be written once the program has used up its
// descriptors or dropped its privileges. No other checker writes to it meanwhile. Not thread-safe.
class KeptFile {
 public:
  // Takes `wanted`, or, if another checker has that, the same name with this process's id before
  // the extension. If `wanted` is free and has content, `mayTake` says whether that may be dropped.
  // Throws std::invalid_argument if none can be written.
  KeptFile(const std::string& wanted,
           const std::function<bool(const std::string& path, const File& old)>& mayTake);
  ~KeptFile();
  KeptFile(const KeptFile&) = delete;
  KeptFile& operator=(const KeptFile&) = delete;

  const std::string& path() const { return path_; }
  bool isRegular() const { return isRegular_; }
  // A daemon closes every descriptor, and its next file gets our number. So this makes sure that
  // the descriptor is still the file's, and otherwise opens the file again, at its end. The result
  // is false if that fails.
  const File& file();

 private:
  static std::string absolutePathOf(const std::string& path);
  bool isStillOurs() const;
  // Returns false if another checker has the file.
  bool openAndLock(const std::string& path);

  std::string path_;
  std::string absolutePath_;  // The program may change its folder.
  File file_;
  std::pair<uint64_t, uint64_t> identity_;  // The numbers of its volume, and of it there.
  bool isRegular_ = false;
};

// `report.json` and `7` give `report.7.json`.
std::string withTag(const std::string& path, const std::string& tag);
// Makes a message that has errno's reason.
std::string cannotWrite(const std::string& path);

}  // namespace hostfence
