// The library that `hostfence run` preloads: ggml's entry points, in front of the program's own.

#include <atomic>
#include <cstdlib>

#include "attach/ggml/abi/refusals.h"
#include "attach/ggml/entry/entry_points.h"
#include "attach/ggml/hooks/side_table.h"
#include "attach/ggml/tracking/attachment.h"

namespace hostfence::ggml {
namespace {

class Interposed {
 public:
  constexpr explicit Interposed(const char* name) : name_(name) {}

  Definition definitionFor(const void* caller) {
    if (void* function = global_) return {function, globalCopy_};
    // With private copies of ggml, it depends on who calls.
    auto& bySite = SideTable<void, Site>::get();
    if (const auto site = bySite.find(caller); site && site->callee == this) return site->real;

    Definition real = globalDefinition(name_);
    if (real.function) {
      globalCopy_ = real.copy;
      global_ = real.function;
      return real;
    }
    real = privateDefinition(name_, caller);
    // Somebody found this symbol with dlsym and called it, in a process that has no ggml.
    if (!real.function) std::abort();
    processAttachment().attempt(
        name_, [&] { bySite.put(caller, std::make_shared<Site>(Site{this, real})); });
    return real;
  }

 private:
  struct Site {
    const Interposed* callee;
    Definition real;
  };

  const char* name_;
  std::atomic<void*> global_{nullptr};
  std::atomic<Copy> globalCopy_{nullptr};
};

[[gnu::constructor]] void refuseStaticGgml() {
  if (!linksGgmlStatically()) return;
  processAttachment().noteNotAttached(describeStatic(processAttachment().options()));
}

}  // namespace

#define HOSTFENCE_INTERPOSE(name, sight)                                                \
  extern "C" [[gnu::visibility("default")]] Word name(HOSTFENCE_WORDS(Word)) {          \
    static constinit Interposed interposed(#name);                                      \
    return forward(interposed.definitionFor(__builtin_return_address(0)), Sight::sight, \
                   {a, b, c, d, e, f, g, h, i, j});                                     \
  }
HOSTFENCE_ENTRY_POINTS(HOSTFENCE_INTERPOSE)  // NOLINT(readability-identifier-naming)

// By this a copy of hostfence that the program links knows to pass its calls on to this one.
extern "C" [[gnu::visibility("default")]] void hostfence_preloaded() {}

}  // namespace hostfence::ggml
