// The exported functions for contexts, buffers and order.

#include <bit>

#include "attach/capi/context.h"
#include "attach/capi/host_memory.h"
#include "base/text.h"
#include "core/report/report.h"
#include "platform/process.h"

namespace hostfence::capi {
namespace {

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

void* deviceAddress(const void* address) noexcept {
  return HostMemory::get().locate(address).get();
}

// Runs `body(context, call)` as a function that only checks, and so does nothing with checking off.
// The first of `arguments` is the context. A body may leave out the call.
template <typename Arguments, typename Body>
[[gnu::always_inline]] inline hostfence_status ifChecking(Text function, Arguments arguments,
                                                          Body body) {
  hostfence_context* const handle = std::get<0>(arguments);
  if (!handle) [[likely]]
    return HOSTFENCE_OK;
  return enter(function, arguments, [=](Text name) {
    const auto context = Contexts::at(handle);
    if constexpr (std::is_invocable_v<Body, Context&>) {
      return context->run(name, [&] { body(*context); });
    } else {
      return context->run(name, [&](const CallRef& call) { body(*context, call); });
    }
  });
}

hostfence_range rangeOf(const void* address, size_t size, unsigned flags, Text label) {
  return {address, 0, size, flags, label, 0, {}, {}};
}

}  // namespace
}  // namespace hostfence::capi

using namespace hostfence;
using namespace hostfence::capi;

int hostfence_version() { return HOSTFENCE_API_VERSION; }

const char* hostfence_last_error() { return enterInfallible<lastError>(__func__); }

hostfence_context* hostfence_default() { return enterInfallible<defaultContext>(__func__); }

void* hostfence_device_address(const void* address) {
  return enterInfallible<deviceAddress>(__func__, address);
}

hostfence_status hostfence_create(const char* options, hostfence_on_finding callback, void* user,
                                  hostfence_context** context) {
  return enter(__func__, std::tuple(options, callback, user, context), [=](Text) {
    hostfence_context*& created = cleared(context);
    Options parsed = optionsWith(options);
    if (parsed.sanitize.value_or(false)) {
      created = Contexts::add(std::make_shared<Context>(std::move(parsed), callback, user));
      return;
    }
    static constinit std::atomic<bool> told{false};
    if (!parsed.notice.empty() && !parsed.sanitize && !told.exchange(true)) {
      tell(printable(parsed.notice));
    }
  });
}

hostfence_status hostfence_destroy(hostfence_context* context) {
  if (!context) return HOSTFENCE_OK;
  return enter(__func__, std::tuple(context), [=](Text name) {
    require(!Contexts::at(context)->isDefault(), "the default context cannot be destroyed");
    const auto self = Contexts::take(context);
    return self->run(name, [&](const CallRef& call) { self->reporter().finish(call); });
  });
}

hostfence_status hostfence_report(hostfence_context* context,
                                  void (*receive)(void* user, const char* json), void* user) {
  if (!context) return HOSTFENCE_OK;
  return enter(__func__, std::tuple(context, receive, user), [=](Text name) {
    require(receive != nullptr, "the receiver is NULL");
    const auto self = Contexts::at(context);
    const hostfence_status status =
        self->run(name, [&](const CallRef& call) { self->sanitizer().lookEverywhere(call); });
    receive(user, toJson(self->reporter().report()).str().c_str());
    return status;
  });
}

hostfence_status hostfence_host_alloc(hostfence_context* context, size_t size, const char* name,
                                      void** memory) {
  return enter(__func__, std::tuple(context, size, name, memory), [=](Text function) {
    void*& allocated = cleared(memory);
    const auto self = context ? Contexts::at(context) : nullptr;
    const bool trappable = self && self->reporter().options().guard == GuardKind::Trap;
    const std::shared_ptr<Mapping> mapping = HostMemory::get().allocate(size, trappable);
    try {
      if (self) {
        self->run(function, [&] {
          self->declareBuffer(mapping->host(), size, HOSTFENCE_MEMORY_HOST, textOf(name), mapping);
        });
      }
    } catch (...) {
      HostMemory::get().free(mapping->host());
      throw;
    }
    allocated = mapping->host();
  });
}

hostfence_status hostfence_host_free(hostfence_context* context, void* memory) {
  return enter(__func__, std::tuple(context, memory), [=](Text name) {
    if (!memory) return HOSTFENCE_OK;
    HostMemory::get().require(memory);
    hostfence_status status = HOSTFENCE_OK;
    if (context) {
      const auto self = Contexts::at(context);
      status = self->run(name, [&](const CallRef& call) { self->free(memory, call); });
    }
    HostMemory::get().free(memory);
    return status;
  });
}

hostfence_status hostfence_check(hostfence_context* context) {
  return ifChecking(__func__, std::tuple(context), [=](Context& self, const CallRef& call) {
    self.sanitizer().lookEverywhere(call);
  });
}

hostfence_status hostfence_declare_buffer(hostfence_context* context, const void* base, size_t size,
                                          hostfence_memory memory, const char* name) {
  const unsigned kind = valueOf(memory);
  return ifChecking(__func__, std::tuple(context, base, size, kind, name), [=](Context& self) {
    require(kind <= HOSTFENCE_MEMORY_HANDLE, "the kind of memory is unknown");
    self.declareBuffer(base, size, static_cast<hostfence_memory>(kind), textOf(name));
  });
}

hostfence_status hostfence_guard_buffer(hostfence_context* context, const void* base,
                                        hostfence_guard guard) {
  const unsigned kind = valueOf(guard);
  return ifChecking(
      __func__, std::tuple(context, base, kind), [=](Context& self, const CallRef& call) {
        constexpr std::array kGuards{GuardKind::None, GuardKind::Compare, GuardKind::Trap};
        require(kind < kGuards.size(), "the guard is unknown");
        self.guardBuffer(base, kGuards[kind], call);
      });
}

hostfence_status hostfence_declare_free(hostfence_context* context, const void* base) {
  return ifChecking(__func__, std::tuple(context, base), [=](Context& self, const CallRef& call) {
    if (base) self.free(base, call);
  });
}

hostfence_status hostfence_declare_stream(hostfence_context* context, const void* stream,
                                          const char* name) {
  return ifChecking(__func__, std::tuple(context, stream, name),
                    [=](Context& self) { self.declareStream(stream, textOf(name)); });
}

hostfence_status hostfence_close_stream(hostfence_context* context, const void* stream) {
  return ifChecking(__func__, std::tuple(context, stream),
                    [=](Context& self) { self.closeStream(stream); });
}

hostfence_status hostfence_read(hostfence_context* context, const void* on, const void* address,
                                size_t size, const char* label) {
  return ifChecking(__func__, std::tuple(context, on, address, size, label),
                    [=](Context& self, const CallRef& call) {
                      self.access(on, std::array{rangeOf(address, size, HOSTFENCE_READ, label)}, {},
                                  call);
                    });
}

hostfence_status hostfence_write(hostfence_context* context, const void* on, const void* address,
                                 size_t size, const char* label) {
  return ifChecking(__func__, std::tuple(context, on, address, size, label),
                    [=](Context& self, const CallRef& call) {
                      self.access(on, std::array{rangeOf(address, size, HOSTFENCE_WRITE, label)},
                                  {}, call);
                    });
}

hostfence_status hostfence_access(hostfence_context* context, const void* on,
                                  const hostfence_range* ranges, size_t count, const char* op) {
  return ifChecking(__func__, std::tuple(context, on, ranges, count, op),
                    [=](Context& self, const CallRef& call) {
                      require(ranges || count == 0, "the ranges are NULL");
                      self.access(on, {ranges, count}, op ? op : "", call);
                    });
}

hostfence_status hostfence_record(hostfence_context* context, const void* event,
                                  const void* stream) {
  return ifChecking(__func__, std::tuple(context, event, stream),
                    [=](Context& self) { self.record(event, stream); });
}

hostfence_status hostfence_wait(hostfence_context* context, const void* on, const void* event) {
  return ifChecking(__func__, std::tuple(context, on, event),
                    [=](Context& self, const CallRef& call) { self.wait(on, event, call); });
}

hostfence_status hostfence_forget_event(hostfence_context* context, const void* event) {
  return ifChecking(__func__, std::tuple(context, event),
                    [=](Context& self) { self.forgetEvent(event); });
}

hostfence_status hostfence_sync(hostfence_context* context, const void* stream) {
  return ifChecking(__func__, std::tuple(context, stream), [=](Context& self, const CallRef& call) {
    TrackedStream::waitedOnHost(self.record(stream), call);
  });
}

hostfence_status hostfence_sync_all(hostfence_context* context) {
  return ifChecking(__func__, std::tuple(context),
                    [=](Context& self, const CallRef& call) { self.syncAll(call); });
}
