#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace hostfence {

class DeviceError : public std::runtime_error {
 public:
  enum class Kind : uint8_t {
    Failed,  // The device, or work on it.
    Absent,
    OutOfMemory,
    TimedOut,  // Unlike the others, this leaves work running.
  };

  // `call` is the runtime's function that returned `code`, if one did, and must be a literal.
  explicit DeviceError(const std::string& message, Kind kind = Kind::Failed,
                       const char* call = nullptr, int code = 0)
      : std::runtime_error(message), kind_(kind), call_(call), code_(code) {}

  Kind kind() const { return kind_; }
  const char* call() const { return call_; }
  int code() const { return code_; }

 private:
  Kind kind_;
  const char* call_;
  int code_;
};

}  // namespace hostfence
