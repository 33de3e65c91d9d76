#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "platform/kept_file.h"

namespace hostfence {

// A file of lines that no other checker writes to. Each line is written at once, so that a crash
// loses none. Not thread-safe.
class TraceFile {
 public:
  // Takes `path`, or, if another checker has that, one with this process's id before the extension.
  // With `sparesOld`, a file with content counts as another's even after that one has ended.
  // Throws std::invalid_argument if it cannot be written.
  TraceFile(const std::string& path, bool sparesOld);

  // After a failure, which it tells the user of, it writes nothing more.
  void append(std::string line);

  const std::string& path() const { return path_; }
  uint64_t lines() const { return lines_; }

 private:
  void claim();
  bool continueInChild();

  std::string wanted_;
  bool sparesOld_;
  std::string path_;
  std::unique_ptr<KeptFile> file_;  // After a failure there is no file.
  uint64_t owner_ = 0;
  uint64_t lines_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace hostfence
