#include "platform/windows/image.h"

#include <psapi.h>

namespace hostfence {
namespace {

HMODULE moduleAt(const void* address, DWORD flags) {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flags,
                     static_cast<const wchar_t*>(address), &module);
  return module;
}

constexpr char kOwnByte = 0;

}  // namespace

// A null address would stand for the executable.
Image::Image(const void* address) : module_(address ? moduleAt(address, 0) : nullptr) {}

Image::~Image() {
  if (module_) FreeLibrary(module_);
}

std::vector<HMODULE> Image::all() {
  std::vector<HMODULE> modules(256);
  for (;;) {
    const DWORD room = modules.size() * sizeof(HMODULE);
    DWORD needed = 0;
    K32EnumProcessModules(GetCurrentProcess(), modules.data(), room, &needed);
    modules.resize(needed / sizeof(HMODULE));
    if (needed <= room) return modules;
  }
}

void Image::pinOwn() { moduleAt(&kOwnByte, GET_MODULE_HANDLE_EX_FLAG_PIN); }

std::string Image::path() const {
  return toUtf8(
      textFrom([&](wchar_t* text, DWORD room) { return GetModuleFileNameW(module_, text, room); }));
}

bool Image::isOwn() const {
  return module_ == moduleAt(&kOwnByte, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT);
}

std::vector<std::string_view> Image::constants() const {
  constexpr DWORD kRights = IMAGE_SCN_MEM_READ | IMAGE_SCN_MEM_WRITE | IMAGE_SCN_MEM_EXECUTE;
  std::vector<std::string_view> found;
  for (const IMAGE_SECTION_HEADER& section :
       std::span(IMAGE_FIRST_SECTION(&header()), header().FileHeader.NumberOfSections)) {
    if ((section.Characteristics & kRights) == IMAGE_SCN_MEM_READ)
      found.emplace_back(at<const char>(section.VirtualAddress), section.Misc.VirtualSize);
  }
  return found;
}

}  // namespace hostfence
