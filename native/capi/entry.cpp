#include "capi/entry.h"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <new>

#include "core/text.h"
#include "core/verdict.h"

namespace hostfence::capi {
namespace {

// Not a string: it must be there for an allocation's failure, and in a thread's last destructors.
constinit thread_local std::array<char, 1024> error{};

void* preloadedLibrary() {
  Dl_info theirs{};
  Dl_info ours{};
  const void* marker = dlsym(RTLD_DEFAULT, "hostfence_preloaded");
  if (!marker) {
    dlerror();  // The program must not find our failed lookup there.
    return nullptr;
  }
  dladdr(marker, &theirs);
  dladdr(reinterpret_cast<void*>(&preloadedLibrary), &ours);
  return theirs.dli_fbase == ours.dli_fbase ? nullptr
                                            : dlopen(theirs.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

}  // namespace

void* preloadedFunction(const char* name) noexcept {
  static void* const library = preloadedLibrary();
  if (!library) return nullptr;
  if (void* function = dlsym(library, name)) return function;
  tell(std::string("the preloaded hostfence has no ") + name +
       "; use one at least as new as the one that the program links");
  _exit(kExitNothingChecked);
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
