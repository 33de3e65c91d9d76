#include "attach/capi/entry.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <new>

#include "base/text.h"
#include "platform/libraries.h"
#include "platform/process.h"
#include "process/verdict.h"

namespace hostfence::capi {
namespace {

// Not a string: it must be there for an allocation's failure, and in a thread's last destructors.
constinit thread_local std::array<char, 1024> error{};

LibraryHandle preloadedLibrary() {
  const void* marker = globalSymbol("hostfence_preloaded");
  const bool isAnother =
      marker && !areInOneFile(marker, reinterpret_cast<void*>(&preloadedLibrary));
  return isAnother ? holdLibrary(pathOfFileAt(marker)) : nullptr;
}

}  // namespace

void* preloadedFunction(const char* name) noexcept {
  static void* const library = preloadedLibrary();
  if (!library) return nullptr;
  if (void* function = symbolIn(library, name)) return function;
  tell(std::string("the preloaded hostfence has no ") + name +
       "; use one at least as new as the one that the program links");
  exitAtOnce(kExitNothingChecked);
}

hostfence_status statusOfException(const char* function) noexcept {
  const auto fail = [&](hostfence_status status, const char* cause) {
    std::snprintf(error.data(), error.size(), "%s: %s", function, cause);
    return status;
  };
  try {
    throw;
  } catch (const std::invalid_argument& misuse) {
    return fail(HOSTFENCE_MISUSE, misuse.what());
  } catch (const std::bad_alloc&) {
    return fail(HOSTFENCE_NO_MEMORY, "out of memory");
  } catch (const std::exception& failure) {
    return fail(HOSTFENCE_FAILED, failure.what());
  } catch (...) {
    return fail(HOSTFENCE_FAILED, "a callback threw");
  }
}

const char* lastError() noexcept { return error.data(); }

Options optionsWith(const char* list) {
  Options options = parseOptions(Environment::ofProcess());
  options.report.clear();
  options.trace.clear();
  setOptions(options, textOf(list));
  return options;
}

uintptr_t nextHandle() {
  // Aligned, and clear of the small numbers that drivers use as handles of their own.
  static constinit std::atomic<uintptr_t> last{uintptr_t{1} << 12};
  return last += alignof(std::max_align_t);
}

}  // namespace hostfence::capi
