#pragma once

#include <cstdint>
#include <vector>

#include "platform/file.h"

namespace hostfence {

// A process, with all that it starts from now on. Windows ends them all once this is destroyed, or
// once the process that made it has ended in any way.
class Job {
 public:
  // The job stays empty if the process has already gone.
  explicit Job(uint64_t process);

  std::vector<uint64_t> processes() const;
  void end() const;

 private:
  File job_;
};

}  // namespace hostfence
