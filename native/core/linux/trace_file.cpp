#include "core/linux/trace_file.h"

#include <sys/sendfile.h>

#include <stdexcept>

#include "core/text.h"

namespace hostfence {

TraceFile::TraceFile(const std::string& path, bool sparesOld)
    : wanted_(path), sparesOld_(sparesOld) {
  claim();
}

void TraceFile::claim() {
  // A forked child leaves the wanted name to its parent, even one that has ended.
  const bool mayReplace = !sparesOld_ && owner_ == 0;
  owner_ = getpid();
  file_ = std::make_unique<KeptFile>(wanted_, [&](const auto&, const auto&) { return mayReplace; });
  path_ = file_->path();
}

// A forked child has inherited its parent's pending work, so its trace starts as a copy.
bool TraceFile::continueInChild() {
  const std::unique_ptr<KeptFile> parents = std::move(file_);
  claim();
  for (off_t copied = 0; static_cast<uint64_t>(copied) < bytes_;) {
    const uint64_t rest = bytes_ - static_cast<uint64_t>(copied);
    if (sendfile(file_->file().descriptor(), parents->file().descriptor(), &copied, rest) <= 0)
      return false;
  }
  return true;
}

void TraceFile::append(std::string line) {
  ++lines_;
  if (!file_) return;
  line += '\n';
  try {
    const bool isOwn = getpid() == owner_ || continueInChild();
    if (!isOwn || !file_->file().writeAll(line)) throw std::invalid_argument(cannotWrite(path_));
    bytes_ += line.size();
  } catch (const std::invalid_argument& error) {
    tell(printable(error.what()) + "; the trace ends here, and checking goes on");
    file_ = nullptr;
  }
}

}  // namespace hostfence
