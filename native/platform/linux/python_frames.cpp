#include "platform/linux/python_frames.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <functional>
#include <numeric>
#include <optional>
#include <utility>

#include "base/text.h"
#include "platform/call.h"

// These are null unless the program is Python. None of the functions allocates or takes a lock.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {
[[gnu::weak]] extern const unsigned long Py_Version;
[[gnu::weak]] extern const uint64_t _PyRuntime[];  // NOLINT(modernize-avoid-c-arrays)
[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] const void* PyGILState_GetThisThreadState();
[[gnu::weak]] const void* PyInterpreterState_Main();
[[gnu::weak]] const void* PyInterpreterState_ThreadHead(const void* interpreter);
[[gnu::weak]] const void* PyThreadState_Next(const void* thread);
[[gnu::weak]] int PyCode_Addr2Location(const void* code, int offset, int* line, int* column,
                                       int* lastLine, int* lastColumn);
[[gnu::weak]] intptr_t PyUnicode_GetLength(const void* text);
[[gnu::weak]] uint32_t* PyUnicode_AsUCS4(const void* text, uint32_t* points, intptr_t room,
                                         int addsNull);
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace hostfence::python {
namespace {

constexpr size_t kMostFrames = 64;

// The offsets of fields. One that a build does not have is 0.
struct Layout {
  struct {
    uint64_t currentFrame, handle;
  } thread;
  struct {
    uint64_t previous, code, owner, instruction, copyNumber;
  } frame;
  struct {
    uint64_t file, name, instructions, copies;
  } code;
  // Up to 3.12 a thread's state points to a record that has the current frame at this offset.
  std::optional<uint64_t> frameInRecord{};
};

// From 3.13 on, the interpreter lists its offsets for debuggers. Only their places in that list
// depend on the version, and those are the same however the interpreter was built.
Layout listedAt(const Layout& places) {
  const auto at = [](uint64_t place) {
    return place == 0 ? 0 : _PyRuntime[place / sizeof(uint64_t)];
  };
  const auto& [thread, frame, code, none] = places;
  return {{at(thread.currentFrame), at(thread.handle)},
          {at(frame.previous), at(frame.code), at(frame.owner), at(frame.instruction),
           at(frame.copyNumber)},
          {at(code.file), at(code.name), at(code.instructions), at(code.copies)}};
}

std::optional<Layout> layout() {
  constexpr unsigned long kFinalRelease = 0xf0;
  if (!&Py_Version || Py_Version >> 24 != 3 || (Py_Version & 0xff) < kFinalRelease ||
      !Py_IsInitialized())
    return std::nullopt;
  switch (Py_Version >> 16 & 0xff) {
    case 11: return Layout{{56, 152}, {48, 32, 69, 56, 0}, {112, 120, 184, 0}, 8};
    case 12: return Layout{{56, 136}, {8, 0, 70, 56, 0}, {112, 120, 192, 0}, 0};
    case 13: return listedAt({{184, 192}, {232, 240, 264, 248, 0}, {280, 288, 344, 0}});
    case 14: return listedAt({{208, 216}, {256, 264, 288, 272, 304}, {320, 328, 384, 392}});
    case 15: return listedAt({{208, 240}, {320, 328, 352, 336, 368}, {384, 392, 448, 456}});
    default: return std::nullopt;
  }
}

template <typename Field = const char*>
Field fieldOf(const void* object, uint64_t offset) {
  Field field{};
  std::memcpy(static_cast<void*>(&field), static_cast<const char*>(object) + offset, sizeof field);
  return field;
}

// Python's function for a frame's line takes a lock in some free-threaded releases.
int lineOf(const char* frame, const char* code, const Layout& at) {
  const char* first = code + at.code.instructions;
  // There each thread also runs a copy of the instructions. Their list begins with its length.
  if (at.code.copies != 0) {
    const auto number = fieldOf<uint32_t>(frame, at.frame.copyNumber);
    first = fieldOf(fieldOf(code, at.code.copies), (1 + uint64_t{number}) * sizeof(void*));
  }
  int line = 0;
  int unused = 0;
  const auto offset = static_cast<int>(fieldOf(frame, at.frame.instruction) - first);
  PyCode_Addr2Location(code, offset, &line, &unused, &unused, &unused);
  return line;
}

// Python's own conversion allocates, and the C library's depends on the locale.
void appendAsUtf8(std::string& bytes, const void* text) {
  const intptr_t length = PyUnicode_GetLength(text);
  if (length <= 0) return;
  std::vector<uint32_t> points(length);
  PyUnicode_AsUCS4(text, points.data(), length, 0);
  points.resize(std::min<size_t>(length, PATH_MAX));
  if (std::reduce(points.begin(), points.end(), 0U, std::bit_or()) < 0x80) {
    const size_t before = bytes.size();
    bytes.resize(before + points.size());
    std::ranges::copy(points, &bytes[before]);
    return;
  }
  for (uint32_t point : points) {
    if (point >= 0xd800 && point < 0xe000) point = 0xfffd;  // A lone surrogate has no UTF-8.
    int following = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    const uint32_t mark = following == 0 ? 0 : 0xff80 >> following;
    bytes += static_cast<char>(mark | point >> 6 * following);
    while (following-- > 0) bytes += static_cast<char>(0x80 | (point >> 6 * following & 0x3f));
  }
}

bool hasAny(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool isLibraryFrame(const std::string& frame) {
  if (!hasAny(frame, {"-packages/"})) return hasAny(frame, {"/lib/python3", "/lib64/python3"});
  return hasAny(frame, {"-packages/torch/", "-packages/numpy/"});
}

bool isTestRunnersFrame(const std::string& frame) {
  return hasAny(frame, {"-packages/_pytest/", "-packages/pluggy/"});
}

bool isOurFrame(const std::string& frame) { return hasAny(frame, {"/hostfence-runtime/python/"}); }

// Returns null for a frame that has no code.
const char* codeOf(const char* frame, const Layout& at) {
  constexpr char kFirstOwnerWithNoCode = 3;
  if (fieldOf<char>(frame, at.frame.owner) >= kFirstOwnerWithNoCode) return nullptr;
  // From 3.14 on, the pointer's low bits say how it is counted.
  return reinterpret_cast<const char*>(fieldOf<uintptr_t>(frame, at.frame.code) & ~uintptr_t{7});
}

// Most frames lie above the user's innermost one, and no report shows them. Their files are enough
// to pass them by, which saves finding their lines. Returns `top` if the user has no frame.
const char* usersInnermost(const char* top, const Layout& at) {
  const char* passedFile = nullptr;
  std::string file;
  for (const char* frame = top; frame; frame = fieldOf(frame, at.frame.previous)) {
    const char* code = codeOf(frame, at);
    if (!code || fieldOf(code, at.code.file) == passedFile) continue;
    file.clear();
    appendAsUtf8(file, fieldOf(code, at.code.file));
    if (isOurFrame(file) || isLibraryFrame(file))
      passedFile = fieldOf(code, at.code.file);
    else if (lineOf(frame, code, at) > 0)
      return frame;
  }
  return top;
}

// The text has frames that end in line breaks. It is never freed, because few threads have one.
constinit thread_local std::string* lent = nullptr;

std::vector<std::string> framesOf(const void* state, const Layout& at, std::string_view outer) {
  std::vector<std::string> frames;
  // Returns whether the next frame is wanted too.
  const auto take = [&](std::string frame) {
    if (isTestRunnersFrame(frame) && !std::ranges::all_of(frames, isLibraryFrame)) return false;
    if (!isOurFrame(frame)) frames.push_back(std::move(frame));
    return frames.size() < kMostFrames;
  };

  const char* frame = state ? fieldOf(state, at.thread.currentFrame) : nullptr;
  if (frame && at.frameInRecord) frame = fieldOf(frame, *at.frameInRecord);
  for (frame = usersInnermost(frame, at); frame; frame = fieldOf(frame, at.frame.previous)) {
    const char* code = codeOf(frame, at);
    if (!code) continue;
    const int line = lineOf(frame, code, at);
    if (line <= 0) continue;  // The interpreter puts frames of its own between the program's.
    std::string text;
    appendAsUtf8(text, fieldOf(code, at.code.name));
    appendAsUtf8(text += " at ", fieldOf(code, at.code.file));
    if (!take(text + ":" + std::to_string(line))) break;
  }
  while (!outer.empty() && take(std::string(takeLine(outer)))) {
  }

  // `usersInnermost` has done this for the thread's own frames, unless the user's are all lent
  // ones.
  const auto users = std::ranges::find_if_not(frames, isLibraryFrame);
  if (users != frames.end()) frames.erase(frames.begin(), users);
  return frames;
}

}  // namespace

std::vector<std::string> framesOfThisThread() {
  const std::optional<Layout> at = layout();
  if (!at) return {};
  return framesOf(PyGILState_GetThisThreadState(), *at, lent ? *lent : std::string_view());
}

std::vector<Thread> threads() {
  const std::optional<Layout> at = layout();
  std::vector<Thread> all;
  if (!at) return all;
  for (const void* state = PyInterpreterState_ThreadHead(PyInterpreterState_Main()); state;
       state = PyThreadState_Next(state))
    all.push_back({fieldOf<uintptr_t>(state, at->thread.handle), state});
  return all;
}

std::vector<std::string> framesOf(const Thread& thread) {
  const std::optional<Layout> at = layout();
  return at ? framesOf(thread.state, *at, {}) : std::vector<std::string>();
}

bool isInterpreter(const CodeFile& file) {
  return Py_IsInitialized &&
         file.path == codeFileAt(reinterpret_cast<uintptr_t>(Py_IsInitialized)).path;
}

bool isPlumbing(std::string_view path) {
  return hasAny(path, {"/libtorch", "/libc10", "/numpy/", "/lib-dynload/", "/libffi", "/libmkl",
                       "/libopenblas", "/libc.so", "/libm.so", "/libstdc++.so"}) ||
         isOpenMp(path);
}

bool isOpenMp(std::string_view path) { return hasAny(path, {"/libgomp", "/libomp", "/libiomp"}); }

}  // namespace hostfence::python

void hostfence::lendFramesToThisThread(std::string_view frames) {
  delete std::exchange(python::lent, new std::string(frames));
}
