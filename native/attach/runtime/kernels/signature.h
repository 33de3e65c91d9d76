#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hostfence::runtime {

// The little that is known of a kernel's arguments. No source tells how far a pointer is followed.
struct Signature {
  enum class Use : uint8_t { Unknown, OnlyRead, Written };

  struct Pointer {
    size_t index;
    std::optional<size_t> offset;  // Only a code object says where packed arguments lie.
    Use use;
  };

  std::vector<Pointer> pointers;
  // A struct may have pointers in it, and a kernel with a C name may take anything.
  bool mayHidePointers = true;
};

// Reads the parameters of a demangled C++ name, such as `void f<int>(int const*, int)`.
Signature signatureOfName(const std::string& name);
// The same name without its result, template arguments and parameters.
std::string shortName(const std::string& name);

// Reads each kernel's metadata from an AMD GPU's code object, or from a bundle of them. An image of
// any other kind, a compressed bundle among them, gives none. The keys are mangled names.
std::map<std::string, Signature> signaturesInImage(const void* image);

}  // namespace hostfence::runtime
