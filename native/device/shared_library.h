#pragma once

#include <string>
#include <vector>

namespace hostfence {

// A library that is loaded at run time, and never unloaded: GPU runtimes do not survive that.
// Failures throw DeviceError of kind Absent.
class SharedLibrary {
 public:
  // Loads the first candidate that exists.
  explicit SharedLibrary(const std::vector<std::string>& candidates);

  const std::string& path() const { return path_; }
  void* symbol(const std::string& name) const;

  template <typename Function>
  void bind(Function*& function, const std::string& name) const {
    function = reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* handle_ = nullptr;
  std::string path_;
};

}  // namespace hostfence
