#include "platform/kept_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

namespace hostfence {

std::string KeptFile::absolutePathOf(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return realpath(path.c_str(), resolved.data()) ? resolved.data() : path;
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

}  // namespace hostfence
