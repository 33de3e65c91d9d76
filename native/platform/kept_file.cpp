#include "platform/kept_file.h"

#include <cerrno>
#include <cstring>
#include <stdexcept>

#include "platform/process.h"

namespace hostfence {

KeptFile::KeptFile(const std::string& wanted,
                   const std::function<bool(const std::string& path, const File& old)>& mayTake) {
  const std::string id = std::to_string(processId());
  // A process may have several checkers, and its id can recur.
  for (int nth = 0;; ++nth) {
    path_ = nth == 0 ? wanted : withTag(wanted, nth == 1 ? id : id + "-" + std::to_string(nth));
    const bool isFree = openAndLock(path_);
    if (!file_) throw std::invalid_argument(cannotWrite(path_));
    if (!isFree) continue;
    if (!isRegular() || file_.size() == 0) break;
    if (nth > 0 || !mayTake(path_, file_)) continue;
    if (!file_.resize(0)) throw std::invalid_argument(cannotWrite(path_));
    file_.rewind();
    break;
  }
  absolutePath_ = absolutePathOf(path_);
}

std::string withTag(const std::string& path, const std::string& tag) {
  const size_t name = path.find_last_of("/\\") + 1;
  const size_t dot = path.rfind('.');
  const size_t stemEnd = dot != std::string::npos && dot > name ? dot : path.size();
  return path.substr(0, stemEnd) + "." + tag + path.substr(stemEnd);
}

std::string cannotWrite(const std::string& path) {
  const int failure = errno;
  return "cannot write " + path + ": " + std::strerror(failure);
}

}  // namespace hostfence
