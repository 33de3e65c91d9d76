// Names come from a file's exports. Its other names and its source lines are in a PDB file, which
// releases do not ship.
#include <algorithm>
#include <array>
#include <cstring>

#include "base/range_set.h"
#include "base/text.h"
#include "platform/frames.h"
#include "platform/libraries.h"
#include "platform/windows/image.h"

namespace hostfence {
namespace {

// Microsoft's compiler splits a function into parts, whose entries each end with their parent's.
DWORD startOfWhole(const Image& image, const RUNTIME_FUNCTION* part) {
  for (;;) {
    const auto* unwinding = image.at<const uint8_t>(part->UnwindData);
    if (((unwinding[0] >> 3) & UNW_FLAG_CHAININFO) == 0) return part->BeginAddress;
    const uint64_t codeBytes = 2 * roundUp(unwinding[2], 2);
    part = reinterpret_cast<const RUNTIME_FUNCTION*>(unwinding + 4 + codeBytes);
  }
}

std::span<const RUNTIME_FUNCTION> partsIn(const Image& image) {
  return image.table<RUNTIME_FUNCTION>(IMAGE_DIRECTORY_ENTRY_EXCEPTION);
}

struct Function {
  DWORD start = 0;  // A function that calls none may have no entry, and so no known start.
  const char* symbol = nullptr;
};

Function functionAt(const Image& image, uintptr_t offset) {
  const auto parts = partsIn(image);
  const auto part = std::ranges::upper_bound(parts, offset, {}, &RUNTIME_FUNCTION::EndAddress);
  Function found;
  if (part != parts.end() && part->BeginAddress <= offset)
    found.start = startOfWhole(image, &*part);
  const auto exports = image.table<IMAGE_EXPORT_DIRECTORY>(IMAGE_DIRECTORY_ENTRY_EXPORT);
  if (exports.empty()) return found;

  // The nearest export is often another function's. With no entry, it must at least come after the
  // last function that has one.
  DWORD least = found.start;
  if (least == 0 && part != parts.begin()) least = std::prev(part)->EndAddress;
  const uintptr_t most = found.start != 0 ? found.start : offset;
  const auto* starts = image.at<const DWORD>(exports[0].AddressOfFunctions);
  const auto* indices = image.at<const WORD>(exports[0].AddressOfNameOrdinals);
  const auto* names = image.at<const DWORD>(exports[0].AddressOfNames);
  for (DWORD i = 0; i < exports[0].NumberOfNames; ++i) {
    const DWORD start = starts[indices[i]];
    if (start < least || start > most) continue;
    found.symbol = image.at<const char>(names[i]);
    least = start + 1;
  }
  return found;
}

std::string readableNameOf(const char* symbol) {
  if (*symbol != '?') return demangled(symbol);
  using Undecorate = DWORD WINAPI(const char*, char*, DWORD, DWORD);
  static auto* const undecorate =
      functionIn<Undecorate>(systemLibrary(L"dbghelp.dll"), "UnDecorateSymbolName");
  constexpr DWORD kNameOnly = 0x1000;
  std::array<char, 2048> name{};
  return undecorate && undecorate(symbol, name.data(), name.size(), kNameOnly) ? name.data()
                                                                               : symbol;
}

// Looks for `lea REGISTER, [rip + DISTANCE]`, which is how code takes the address of a constant.
bool takesAddressOf(const Image& image, const RUNTIME_FUNCTION& part, std::string_view text) {
  const std::vector<std::string_view> sections = image.constants();
  constexpr DWORD kLength = 7;
  for (DWORD offset = part.BeginAddress; offset + kLength <= part.EndAddress; ++offset) {
    const auto* code = image.at<const uint8_t>(offset);
    if ((code[0] & 0xfb) != 0x48 || code[1] != 0x8d || (code[2] & 0xc7) != 0x05) continue;
    int32_t distance = 0;
    std::memcpy(&distance, code + 3, sizeof distance);
    const auto target = reinterpret_cast<uintptr_t>(code) + kLength + distance;
    for (const std::string_view section : sections) {
      const uintptr_t position = target - reinterpret_cast<uintptr_t>(section.data());
      if (position < section.size() && section.substr(position).starts_with(text)) return true;
    }
  }
  return false;
}

}  // namespace

CodeFile codeFileAt(uintptr_t address) {
  const Image image(reinterpret_cast<const void*>(address));
  return image ? CodeFile{image.path(), reinterpret_cast<uintptr_t>(image.module())} : CodeFile{};
}

std::vector<Frames> framesIn(const std::string& path, std::span<const uintptr_t> offsets,
                             Stack::Detail /*detail*/) {
  std::vector<Frames> frames(offsets.size());
  const Image image(path.empty() ? nullptr : GetModuleHandleW(toWide(path).c_str()));
  // Each of hostfence's DLLs has the C API.
  if (image && symbolIn(image.module(), "hostfence_version")) return frames;
  const std::string name = path.substr(path.rfind('\\') + 1);
  for (size_t i = 0; i < offsets.size(); ++i) {
    const std::string site = (name.empty() ? "" : name + "+") + hex(offsets[i]);
    const char* symbol = image ? functionAt(image, offsets[i]).symbol : nullptr;
    frames[i] = {symbol ? readableNameOf(symbol) + " (" + site + ")" : site};
  }
  return frames;
}

std::vector<std::string> Stack::describe(Detail /*detail*/) const {
  // One cache has them all, so its lock also serves dbghelp, which is not thread-safe.
  return addresses_.empty() ? frames_ : framesAt(addresses_, Detail::Names);
}

bool Stack::hasUnnamedFunctionThatMentions(std::string_view text) const {
  const std::string whole = std::string(text) + '\0';
  return std::ranges::any_of(addresses_, [&](uintptr_t address) {
    const Image image(reinterpret_cast<const void*>(address));
    if (!image || symbolIn(image.module(), "hostfence_version")) return false;
    const Function function =
        functionAt(image, address - reinterpret_cast<uintptr_t>(image.module()));
    if (function.symbol || function.start == 0) return false;
    return std::ranges::any_of(partsIn(image), [&](const RUNTIME_FUNCTION& part) {
      return startOfWhole(image, &part) == function.start && takesAddressOf(image, part, whole);
    });
  });
}

}  // namespace hostfence
