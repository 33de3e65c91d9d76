// The exported functions for contexts, buffers and order.

#include <bit>

#include "attach/capi/context.h"
#include "attach/capi/host_memory.h"
#include "base/text.h"
#include "core/report/report.h"
#include "platform/process.h"

namespace hostfence::capi {
namespace {

using Pointer = const void*;
using Text = const char*;

// C lets any int into an enum, and C++ may assume that it has none but its own values.
template <typename Enum>
unsigned valueOf(const Enum& value) {
  return std::bit_cast<unsigned>(value);
}

hostfence_context* defaultContext() noexcept {
  static hostfence_context* const context =
      Reporter::ofProcess().sanitizer() ? Contexts::add(std::make_shared<Context>()) : nullptr;
  return context;
}

void createContext(Text /*name*/, Text list, hostfence_on_finding callback, void* user,
                   hostfence_context** output) {
  hostfence_context*& context = cleared(output);
  Options options = optionsWith(list);
  if (options.sanitize.value_or(false)) {
    context = Contexts::add(std::make_shared<Context>(std::move(options), callback, user));
    return;
  }
  static constinit std::atomic<bool> told{false};
  if (!options.notice.empty() && !options.sanitize && !told.exchange(true)) {
    tell(printable(options.notice));
  }
}

hostfence_status destroyContext(Text name, hostfence_context* handle) {
  require(!Contexts::at(handle)->isDefault(), "the default context cannot be destroyed");
  const auto context = Contexts::take(handle);
  return context->run(name, [&](const CallRef& call) { context->reporter().finish(call); });
}

hostfence_status report(Text name, hostfence_context* handle, void (*receive)(void*, Text),
                        void* user) {
  require(receive != nullptr, "the receiver is NULL");
  const auto context = Contexts::at(handle);
  const hostfence_status status =
      context->run(name, [&](const CallRef& call) { context->sanitizer().lookEverywhere(call); });
  receive(user, toJson(context->reporter().report()).str().c_str());
  return status;
}

void hostAlloc(Text name, hostfence_context* handle, size_t size, Text label, void** output) {
  void*& memory = cleared(output);
  const auto context = handle ? Contexts::at(handle) : nullptr;
  const bool trappable = context && context->reporter().options().guard == GuardKind::Trap;
  const std::shared_ptr<Mapping> mapping = HostMemory::get().allocate(size, trappable);
  try {
    if (context) {
      context->run(name, [&](const CallRef&) {
        context->declareBuffer(mapping->host(), size, HOSTFENCE_MEMORY_HOST, textOf(label),
                               mapping);
      });
    }
  } catch (...) {
    HostMemory::get().free(mapping->host());
    throw;
  }
  memory = mapping->host();
}

hostfence_status hostFree(Text name, hostfence_context* handle, void* memory) {
  if (!memory) return HOSTFENCE_OK;
  HostMemory::get().require(memory);
  hostfence_status status = HOSTFENCE_OK;
  if (handle) {
    const auto context = Contexts::at(handle);
    status = context->run(name, [&](const CallRef& call) { context->free(memory, call); });
  }
  HostMemory::get().free(memory);
  return status;
}

void* deviceAddress(Pointer address) noexcept { return HostMemory::get().locate(address).get(); }

// The functions below only check, and so do nothing with checking off.

void check(Context& context, const CallRef& call) { context.sanitizer().lookEverywhere(call); }

void declareBuffer(Context& context, const CallRef& /*call*/, Pointer base, size_t size,
                   unsigned memory, Text name) {
  require(memory <= HOSTFENCE_MEMORY_HANDLE, "the kind of memory is unknown");
  context.declareBuffer(base, size, static_cast<hostfence_memory>(memory), textOf(name));
}

void declareFree(Context& context, const CallRef& call, Pointer base) {
  if (base) context.free(base, call);
}

void guardBuffer(Context& context, const CallRef& call, Pointer base, unsigned guard) {
  constexpr std::array kGuards{GuardKind::None, GuardKind::Compare, GuardKind::Trap};
  require(guard < kGuards.size(), "the guard is unknown");
  context.guardBuffer(base, kGuards[guard], call);
}

void declareStream(Context& context, const CallRef& /*call*/, Pointer stream, Text name) {
  context.declareStream(stream, textOf(name));
}

void closeStream(Context& context, const CallRef& /*call*/, Pointer stream) {
  context.closeStream(stream);
}

void access(Context& context, const CallRef& call, Pointer on, const hostfence_range* ranges,
            size_t count, Text op) {
  require(ranges || count == 0, "the ranges are NULL");
  context.access(on, {ranges, count}, textOf(op), call);
}

template <unsigned kFlags>
void accessOne(Context& context, const CallRef& call, Pointer on, Pointer address, size_t size,
               Text label) {
  const hostfence_range range{address, 0, size, kFlags, label, 0, {}, {}};
  access(context, call, on, &range, 1, nullptr);
}

void record(Context& context, const CallRef& /*call*/, Pointer event, Pointer stream) {
  context.record(event, stream);
}

void wait(Context& context, const CallRef& call, Pointer on, Pointer event) {
  context.wait(on, event, call);
}

void forgetEvent(Context& context, const CallRef& /*call*/, Pointer event) {
  context.forgetEvent(event);
}

void sync(Context& context, const CallRef& call, Pointer stream) {
  TrackedStream::waitedOnHost(context.record(stream), call);
}

void syncAll(Context& context, const CallRef& call) { context.syncAll(call); }

template <auto kBody, typename... Arguments>
hostfence_status onContext(Text name, hostfence_context* handle, Arguments... arguments) {
  const auto context = Contexts::at(handle);
  return context->run(name, [&](const CallRef& call) { kBody(*context, call, arguments...); });
}

template <auto kBody, typename... Arguments>
[[gnu::always_inline]] inline hostfence_status ifChecking(Text name, hostfence_context* context,
                                                          Arguments... arguments) {
  if (!context) [[likely]]
    return HOSTFENCE_OK;
  return enter<onContext<kBody, Arguments...>>(name, context, arguments...);
}

}  // namespace
}  // namespace hostfence::capi

namespace capi = hostfence::capi;

int hostfence_version() { return HOSTFENCE_API_VERSION; }

const char* hostfence_last_error() { return capi::enterInfallible<capi::lastError>(__func__); }

hostfence_context* hostfence_default() {
  return capi::enterInfallible<capi::defaultContext>(__func__);
}

hostfence_status hostfence_create(const char* options, hostfence_on_finding callback, void* user,
                                  hostfence_context** context) {
  return capi::enter<capi::createContext>(__func__, options, callback, user, context);
}

hostfence_status hostfence_destroy(hostfence_context* context) {
  return context ? capi::enter<capi::destroyContext>(__func__, context) : HOSTFENCE_OK;
}

hostfence_status hostfence_check(hostfence_context* context) {
  return capi::ifChecking<capi::check>(__func__, context);
}

hostfence_status hostfence_report(hostfence_context* context,
                                  void (*receive)(void* user, const char* json), void* user) {
  return context ? capi::enter<capi::report>(__func__, context, receive, user) : HOSTFENCE_OK;
}

hostfence_status hostfence_declare_buffer(hostfence_context* context, const void* base, size_t size,
                                          hostfence_memory memory, const char* name) {
  return capi::ifChecking<capi::declareBuffer>(__func__, context, base, size, capi::valueOf(memory),
                                               name);
}

hostfence_status hostfence_declare_free(hostfence_context* context, const void* base) {
  return capi::ifChecking<capi::declareFree>(__func__, context, base);
}

hostfence_status hostfence_guard_buffer(hostfence_context* context, const void* base,
                                        hostfence_guard guard) {
  return capi::ifChecking<capi::guardBuffer>(__func__, context, base, capi::valueOf(guard));
}

hostfence_status hostfence_host_alloc(hostfence_context* context, size_t size, const char* name,
                                      void** memory) {
  return capi::enter<capi::hostAlloc>(__func__, context, size, name, memory);
}

hostfence_status hostfence_host_free(hostfence_context* context, void* memory) {
  return capi::enter<capi::hostFree>(__func__, context, memory);
}

void* hostfence_device_address(const void* address) {
  return capi::enterInfallible<capi::deviceAddress>(__func__, address);
}

hostfence_status hostfence_declare_stream(hostfence_context* context, const void* stream,
                                          const char* name) {
  return capi::ifChecking<capi::declareStream>(__func__, context, stream, name);
}

hostfence_status hostfence_close_stream(hostfence_context* context, const void* stream) {
  return capi::ifChecking<capi::closeStream>(__func__, context, stream);
}

hostfence_status hostfence_read(hostfence_context* context, const void* on, const void* address,
                                size_t size, const char* label) {
  return capi::ifChecking<capi::accessOne<HOSTFENCE_READ>>(__func__, context, on, address, size,
                                                           label);
}

hostfence_status hostfence_write(hostfence_context* context, const void* on, const void* address,
                                 size_t size, const char* label) {
  return capi::ifChecking<capi::accessOne<HOSTFENCE_WRITE>>(__func__, context, on, address, size,
                                                            label);
}

hostfence_status hostfence_access(hostfence_context* context, const void* on,
                                  const hostfence_range* ranges, size_t count, const char* op) {
  return capi::ifChecking<capi::access>(__func__, context, on, ranges, count, op);
}

hostfence_status hostfence_record(hostfence_context* context, const void* event,
                                  const void* stream) {
  return capi::ifChecking<capi::record>(__func__, context, event, stream);
}

hostfence_status hostfence_wait(hostfence_context* context, const void* on, const void* event) {
  return capi::ifChecking<capi::wait>(__func__, context, on, event);
}

hostfence_status hostfence_forget_event(hostfence_context* context, const void* event) {
  return capi::ifChecking<capi::forgetEvent>(__func__, context, event);
}

hostfence_status hostfence_sync(hostfence_context* context, const void* stream) {
  return capi::ifChecking<capi::sync>(__func__, context, stream);
}

hostfence_status hostfence_sync_all(hostfence_context* context) {
  return capi::ifChecking<capi::syncAll>(__func__, context);
}
