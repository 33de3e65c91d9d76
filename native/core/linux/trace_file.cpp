#include "core/linux/trace_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>

#include <cstring>
#include <stdexcept>

#include "core/text.h"

namespace hostfence {
namespace {

std::string failureOn(const std::string& path) {
  return "cannot write " + path + ": " + std::strerror(errno);
}

}  // namespace

TraceFile::TraceFile(const std::string& path, bool sparesOld)
    : wanted_(path), sparesOld_(sparesOld) {
  claim();
}

void TraceFile::claim() {
  owner_ = getpid();
  if (tryClaim(wanted_)) return;
  const size_t name = wanted_.rfind('/') + 1;
  const size_t dot = wanted_.rfind('.');
  const size_t stemEnd = dot != std::string::npos && dot > name ? dot : wanted_.size();
  // A process may have several checkers, and its id can recur.
  for (int nth = 1;; ++nth) {
    const std::string id = std::to_string(owner_) + (nth == 1 ? "" : "-" + std::to_string(nth));
    if (tryClaim(wanted_.substr(0, stemEnd) + "." + id + wanted_.substr(stemEnd))) return;
  }
}

bool TraceFile::tryClaim(const std::string& path) {
  File file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) throw std::invalid_argument(failureOn(path));
  if (flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  if (file.size() > 0) {
    if (sparesOld_ || path != wanted_) return false;
    if (ftruncate(file.descriptor(), 0) != 0) throw std::invalid_argument(failureOn(path));
  }
  file_ = std::move(file);
  path_ = path;
  return true;
}

// A forked child has inherited its parent's pending work, so its trace starts as a copy.
bool TraceFile::continueInChild() {
  const File parents = std::move(file_);
  claim();
  for (off_t copied = 0; static_cast<uint64_t>(copied) < bytes_;) {
    const uint64_t rest = bytes_ - static_cast<uint64_t>(copied);
    if (sendfile(file_.descriptor(), parents.descriptor(), &copied, rest) <= 0) return false;
  }
  return true;
}

void TraceFile::append(std::string line) {
  ++lines_;
  if (!file_) return;
  line += '\n';
  try {
    const bool isOwn = getpid() == owner_ || continueInChild();
    if (!isOwn || !file_.writeAll(line)) throw std::invalid_argument(failureOn(path_));
    bytes_ += line.size();
  } catch (const std::invalid_argument& error) {
    tell(printable(error.what()) + "; the trace ends here, and checking goes on");
    file_ = File();
  }
}

}  // namespace hostfence
