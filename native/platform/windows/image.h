#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "platform/windows/system.h"

namespace hostfence {

// The executable or a DLL, as it is loaded. It stays loaded for as long as this lives.
class Image {
 public:
  // The result is false if the address is in no image.
  explicit Image(const void* address);
  ~Image();
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;

  // The executable comes first. Any of the others may be unloaded before an Image is made of it.
  static std::vector<HMODULE> all();
  // Keeps the file that has this copy of hostfence loaded for good.
  static void pinOwn();

  explicit operator bool() const { return module_ != nullptr; }
  HMODULE module() const { return module_; }
  std::string path() const;
  bool isOwn() const;

  template <typename Item>
  Item* at(uintptr_t offset) const {
    return reinterpret_cast<Item*>(reinterpret_cast<uintptr_t>(module_) + offset);
  }

  // Gives one of the header's tables, which is empty if the image has none.
  template <typename Item>
  std::span<const Item> table(int index) const {
    const IMAGE_DATA_DIRECTORY& entry = header().OptionalHeader.DataDirectory[index];
    // A program of .NET can have a 32-bit header in a 64-bit process.
    if (header().OptionalHeader.Magic != IMAGE_NT_OPTIONAL_HDR64_MAGIC) return {};
    return {at<const Item>(entry.VirtualAddress),
            entry.VirtualAddress ? entry.Size / sizeof(Item) : 0};
  }

  // The sections that can be read, and neither written nor run.
  std::vector<std::string_view> constants() const;

 private:
  const IMAGE_NT_HEADERS64& header() const {
    return *at<const IMAGE_NT_HEADERS64>(at<const IMAGE_DOS_HEADER>(0)->e_lfanew);
  }

  HMODULE module_ = nullptr;
};

}  // namespace hostfence
