#include "attach/ggml/entry/entry_points.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "attach/capi/entry.h"
#include "attach/ggml/graph/tensors.h"
#include "attach/ggml/hooks/hooks.h"

namespace hostfence::ggml {
namespace {

void lookAt(Attachment& attachment, Sight sight, std::span<const Word> arguments) {
  const auto adoptAll = [&](std::span<const Word> backends) {
    for (const Word backend : backends)
      adoptBackend(attachment, reinterpret_cast<Backend*>(backend));
  };
  switch (sight) {
    case Sight::Registry: return hookRegistry(attachment);
    case Sight::Scheduler: {
      const auto count = static_cast<size_t>(static_cast<int>(arguments[2]));
      adoptAll({reinterpret_cast<const Word*>(arguments[0]), count});
      return onNewScheduler(attachment);
    }
    case Sight::FirstBackend: return adoptAll(arguments.first(1));
    case Sight::SecondBackend: return adoptAll(arguments.subspan(1, 1));
    case Sight::BothBackends: return adoptAll(arguments.first(2));
    case Sight::Tensor:
      if (arguments[0] != 0)
        attachment.adopt(bufferOf(*reinterpret_cast<const Tensor*>(arguments[0])));
      return;
    case Sight::FreedBuffer: return attachment.onFree(reinterpret_cast<Buffer*>(arguments[0]));
    case Sight::EvalCallback:
      if (arguments[1] != 0) attachment.noteEvalCallback();
      return;
    case Sight::NewBuffer: return;
  }
}

bool link(LookUp lookUp) {
  Attachment& attachment = processAttachment();
  const Options& options = attachment.options();
  const bool isWanted = attachment.sanitizer() || attachment.addsWaits() || options.virtualIgpu ||
                        !options.report.empty() || !options.reportDir.empty();
  if (!isWanted) return false;
  addLinkedCopy(lookUp);
  const auto* linker = reinterpret_cast<const void*>(lookUp);
  const bool isPreloaded = !areInOneFile(linker, reinterpret_cast<const void*>(&link));
  if (!isPreloaded && !areInOneFile(linker, lookUp("ggml_backend_buffer_init"))) {
    // The calls that do come this way are still checked.
    attachment.noteNotAttached(
        "its ggml is a shared library, and hostfence::ggml misses the calls of other libraries; "
        "use hostfence run or hostfence env, or build it with -DBUILD_SHARED_LIBS=OFF");
  }
  return true;
}

Word call(void* function, const void* copy, int sight, const Word* words) {
  Arguments arguments{};
  std::copy_n(words, arguments.size(), arguments.begin());
  return forward({function, copy}, static_cast<Sight>(sight), arguments);
}

}  // namespace

Attachment& processAttachment() {
  static auto* const attachment = new Attachment(Reporter::ofProcess(), kBufferHooks);
  return *attachment;
}

Word forward(const Definition& real, Sight sight, const Arguments& arguments) {
  const char* call = "an entry point of ggml";
  Attachment& attachment = processAttachment();
  bool attached = false;
  attachment.attemptToHook(call, [&] {
    attached = attachTo(attachment, real.copy);
    if (attached && sight != Sight::FreedBuffer) lookAt(attachment, sight, arguments);
  });
  // A free may wait for a backend, whose exceptions are the program's.
  if (attached && sight == Sight::FreedBuffer) lookAt(attachment, sight, arguments);
  const Word result =
      std::apply(reinterpret_cast<Word (*)(HOSTFENCE_WORDS(Word))>(real.function), arguments);
  if (attached && sight == Sight::NewBuffer)
    attachment.attemptToHook(call, [&] { attachment.adopt(reinterpret_cast<Buffer*>(result)); });
  return result;
}

}  // namespace hostfence::ggml

bool hostfence_ggml_link(hostfence::ggml::LookUp lookUp) {
  return hostfence::capi::enterInfallible<hostfence::ggml::link>(__func__, lookUp);
}

uintptr_t hostfence_ggml_call(void* function, const void* copy, int sight,
                              const uintptr_t* arguments) {
  return hostfence::capi::enterInfallible<hostfence::ggml::call>(__func__, function, copy, sight,
                                                                 arguments);
}
