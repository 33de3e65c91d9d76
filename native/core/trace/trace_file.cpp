#include "core/trace/trace_file.h"

#include <stdexcept>

#include "base/text.h"
#include "platform/process.h"

namespace hostfence {

TraceFile::TraceFile(const std::string& path, bool sparesOld)
    : wanted_(path), sparesOld_(sparesOld) {
  claim();
}

void TraceFile::claim() {
  // A forked child leaves the wanted name to its parent, even one that has ended.
  const bool mayReplace = !sparesOld_ && owner_ == 0;
  owner_ = processId();
  file_ = std::make_unique<KeptFile>(wanted_, [&](const auto&, const auto&) { return mayReplace; });
  path_ = file_->path();
}

// A forked child has inherited its parent's pending work, so its trace starts as a copy.
bool TraceFile::continueInChild() {
  const std::unique_ptr<KeptFile> parents = std::move(file_);
  claim();
  return file_->file().appendStartOf(parents->file(), bytes_);
}

void TraceFile::append(std::string line) {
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

}  // namespace hostfence
