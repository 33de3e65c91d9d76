#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "base/text.h"
#include "platform/kept_file.h"
#include "platform/process.h"

namespace hostfence {

// A file of lines that no other checker writes to. Each line is written at once, so that a crash
// loses none. Not thread-safe.
class TraceFile {
 public:
  // Takes `path`, or, if another checker has that, one with this process's id before the extension.
  // With `sparesOld`, a file with content counts as another's even after that one has ended.
  // Throws std::invalid_argument if it cannot be written.
  TraceFile(const std::string& path, bool sparesOld) : wanted_(path), sparesOld_(sparesOld) {
    claim();
  }

  // After a failure, which it tells the user of, it writes nothing more.
  void append(std::string line) {
    ++lines_;
    if (!file_) return;
    line += '\n';
    try {
      const bool isOwn = processId() == owner_ || continueInChild();
      if (!isOwn || !file_->file().writeAll(line)) throw std::invalid_argument(cannotWrite(path_));
      bytes_ += line.size();
    } catch (const std::invalid_argument& error) {
      tell(printable(error.what()) + "; the trace ends here, and checking goes on");
      file_ = nullptr;
    }
  }

  const std::string& path() const { return path_; }
  uint64_t lines() const { return lines_; }

 private:
  void claim() {
    // A forked child leaves the wanted name to its parent, even one that has ended.
    const bool mayReplace = !sparesOld_ && owner_ == 0;
    owner_ = processId();
    file_ =
        std::make_unique<KeptFile>(wanted_, [&](const auto&, const auto&) { return mayReplace; });
    path_ = file_->path();
  }
  // A forked child has inherited its parent's pending work, so its trace starts as a copy.
  bool continueInChild() {
    const std::unique_ptr<KeptFile> parents = std::move(file_);
    claim();
    return file_->file().appendStartOf(parents->file(), bytes_);
  }

  std::string wanted_;
  bool sparesOld_;
  std::string path_;
  std::unique_ptr<KeptFile> file_;  // After a failure there is no file.
  uint64_t owner_ = 0;
  uint64_t lines_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace hostfence
