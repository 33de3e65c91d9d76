#pragma once

#include <cstdint>
#include <string>

#include "base/json.h"
#include "platform/kept_file.h"

// The files that take a process's JSON report. Neither class is thread-safe.
namespace hostfence {

// The file of the option `report`, which no other process overwrites.
class OwnReportFile {
 public:
  // An earlier report that has findings is first copied to a name of its own, such as
  // `report.old1.json`. A forked child always takes a new name. Throws std::invalid_argument if it
  // cannot be written.
  OwnReportFile(const std::string& path, bool isForkedChild);

  // `text` ends in a line break. Throws std::invalid_argument on a failure.
  void replaceWith(std::string text);
  // Says in the file that `replaceWith` has failed. This allocates nothing, and its text fits in
  // the block that the file has.
  void admitLoss(uint64_t findings) noexcept;

 private:
  bool overwrite(std::string_view text);

  KeptFile kept_;
  size_t longest_ = 0;
};

// One reporter's file in the folder of `hostfence run`.
class RunReportFile {
 public:
  explicit RunReportFile(const std::string& folder);

  // Throws std::invalid_argument on a failure, unless the run is over and its folder gone.
  void replaceWith(json::Object report) const;

 private:
  std::string path_;
};

}  // namespace hostfence
