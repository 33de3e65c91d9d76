// The formats are those of LLVM's guides to the offload bundler and to the AMDGPU backend. An image
// comes with no size, so like the real runtime this trusts the offsets in its headers.
#include <cstring>
#include <string_view>

#include "attach/runtime/kernels/message_pack.h"
#include "attach/runtime/kernels/signature.h"
#include "base/range_set.h"

namespace hostfence::runtime {
namespace {

using Signatures = std::map<std::string, Signature>;

template <typename Number>
uint64_t numberAt(const char* address) {
  Number number = 0;
  std::memcpy(&number, address, sizeof number);
  return number;
}

// The image may be a shorter text, so no byte after a mismatch is read.
bool hasMagic(const char* image, const char* magic) {
  return std::strncmp(image, magic, std::strlen(magic)) == 0;
}

void readArgument(MessagePack& pack, size_t index, Signature& signature) {
  std::string_view kind;
  std::string_view access;
  uint64_t offset = 0;
  uint64_t size = 0;
  pack.forEachKey([&](std::string_view key) {
    if (key == ".value_kind" || key == ".actual_access") {
      (key == ".value_kind" ? kind : access) = pack.text();
    } else if (key == ".offset" || key == ".size") {
      (key == ".offset" ? offset : size) = pack.number();
    } else {
      return false;
    }
    return true;
  });
  // A value of a pointer's size is nearly always a count.
  if (kind == "by_value" && size > sizeof(void*)) signature.mayHidePointers = true;
  if (kind != "global_buffer") return;
  using Use = Signature::Use;
  const Use use = access.empty()          ? Use::Unknown
                  : access == "read_only" ? Use::OnlyRead
                                          : Use::Written;
  signature.pointers.push_back({index, offset, use});
}

void readKernel(MessagePack& pack, Signatures& signatures) {
  std::string name;
  Signature signature{{}, false};
  pack.forEachKey([&](std::string_view key) {
    size_t index = 0;
    if (key == ".name") name = pack.text();
    if (key == ".args") pack.forEachElement([&] { readArgument(pack, index++, signature); });
    return key == ".name" || key == ".args";
  });
  signatures.try_emplace(std::move(name), std::move(signature));
}

void readNotes(const char* note, const char* end, Signatures& signatures) {
  constexpr uint64_t kHeaderSize = 12;
  constexpr uint64_t kMetadata = 32;
  while (note + kHeaderSize <= end) {
    const char* content = note + kHeaderSize + roundUp(numberAt<uint32_t>(note), 4);
    const uint64_t size = numberAt<uint32_t>(note + 4);
    if (content + size > end) return;
    if (numberAt<uint32_t>(note + 8) == kMetadata && hasMagic(note + kHeaderSize, "AMDGPU")) {
      MessagePack pack({content, size});
      pack.forEachKey([&](std::string_view key) {
        if (key == "amdhsa.kernels") pack.forEachElement([&] { readKernel(pack, signatures); });
        return key == "amdhsa.kernels";
      });
    }
    note = content + roundUp(size, 4);
  }
}

Signatures readCodeObject(const char* file) {
  constexpr uint64_t kAmdGpu = 224;
  constexpr uint64_t kNoteSegment = 4;
  Signatures signatures;
  if (!hasMagic(file, "\177ELF\2\1") || numberAt<uint16_t>(file + 18) != kAmdGpu) return {};
  const char* segment = file + numberAt<uint64_t>(file + 32);
  for (uint64_t left = numberAt<uint16_t>(file + 56); left > 0; --left) {
    if (numberAt<uint32_t>(segment) == kNoteSegment) {
      const char* notes = file + numberAt<uint64_t>(segment + 8);
      readNotes(notes, notes + numberAt<uint64_t>(segment + 32), signatures);
    }
    segment += numberAt<uint16_t>(file + 54);
  }
  return signatures;
}

// A kernel has the same arguments on every GPU, so the first code object serves.
Signatures readBundle(const char* bundle) {
  const char* entry = bundle + 32;
  for (uint64_t left = numberAt<uint64_t>(bundle + 24); left > 0; --left) {
    if (numberAt<uint64_t>(entry + 8) > 0) {
      Signatures signatures = readCodeObject(bundle + numberAt<uint64_t>(entry));
      if (!signatures.empty()) return signatures;
    }
    entry += 24 + numberAt<uint64_t>(entry + 16);
  }
  return {};
}

}  // namespace

Signatures signaturesInImage(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  try {
    return hasMagic(bytes, "__CLANG_OFFLOAD_BUNDLE__") ? readBundle(bytes) : readCodeObject(bytes);
  } catch (const std::invalid_argument&) {
    return {};
  }
}

}  // namespace hostfence::runtime
