#include "platform/fault_routes.h"

#include <atomic>

namespace hostfence {
namespace {

// A foreign fault can interrupt anything, malloc included, so the handler must tell ours from
// theirs without a lock. Routes are therefore reused but never unlinked or freed.
struct Route {
  std::atomic<uintptr_t> begin{0};  // 0 while the route is unused.
  std::atomic<uintptr_t> end{0};
  std::atomic<Mapping*> mapping{nullptr};
  Route* next = nullptr;
};

constinit std::atomic<Route*> routes{nullptr};
constinit Mutex routesMutex;

}  // namespace

Mapping* mappingAt(uintptr_t address) {
  for (const Route* route = routes; route; route = route->next) {
    const uintptr_t begin = route->begin;
    if (begin != 0 && begin <= address && address < route->end && route->begin == begin) {
      return route->mapping;
    }
  }
  return nullptr;
}

void routeFaults(Mapping& mapping) {
  const std::lock_guard lock(routesMutex);
  Route* route = routes;
  while (route && route->begin != 0) route = route->next;
  if (!route) {
    route = new Route;
    route->next = routes;
    routes = route;
  }
  const auto begin = reinterpret_cast<uintptr_t>(mapping.host());
  route->mapping = &mapping;
  route->end = begin + mapping.pages().end;
  route->begin = begin;
}

void unrouteFaults(const Mapping& mapping) {
  const std::lock_guard lock(routesMutex);
  for (Route* route = routes; route; route = route->next) {
    if (route->mapping == &mapping) route->begin = 0;
  }
}

}  // namespace hostfence
