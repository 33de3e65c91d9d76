#include "platform/kept_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace hostfence {

KeptFile::KeptFile(const std::string& wanted,
                   const std::function<bool(const std::string& path, const File& old)>& mayTake) {
  const std::string id = std::to_string(getpid());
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
  std::array<char, PATH_MAX> resolved{};
  absolutePath_ = realpath(path_.c_str(), resolved.data()) ? resolved.data() : path_;
}

KeptFile::~KeptFile() {
  if (!isStillOurs()) file_.abandon();
}

bool KeptFile::openAndLock(const std::string& path) {
  file_ = File(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file_) return false;
  // The low numbers stay the program's, as they would be without hostfence.
  constexpr int kLeastNumber = 200;
  if (File high(fcntl(file_.descriptor(), F_DUPFD_CLOEXEC, kLeastNumber)); high)
    file_ = std::move(high);
  struct stat status{};
  fstat(file_.descriptor(), &status);
  identity_ = {status.st_dev, status.st_ino};
  isRegular_ = S_ISREG(status.st_mode);
  return !isRegular() || flock(file_.descriptor(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool KeptFile::isStillOurs() const {
  struct stat now{};
  return fstat(file_.descriptor(), &now) == 0 && now.st_dev == identity_.first &&
         now.st_ino == identity_.second;
}

const File& KeptFile::file() {
  if (isStillOurs()) return file_;
  file_.abandon();
  openAndLock(absolutePath_);
  if (file_) lseek(file_.descriptor(), 0, SEEK_END);
  return file_;
}

std::string withTag(const std::string& path, const std::string& tag) {
  const size_t name = path.rfind('/') + 1;
  const size_t dot = path.rfind('.');
  const size_t stemEnd = dot != std::string::npos && dot > name ? dot : path.size();
  return path.substr(0, stemEnd) + "." + tag + path.substr(stemEnd);
}

std::string cannotWrite(const std::string& path) {
  const int failure = errno;
  return "cannot write " + path + ": " + std::strerror(failure);
}

}  // namespace hostfence
