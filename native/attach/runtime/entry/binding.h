#pragma once

#include <string>
#include <string_view>

#include "attach/runtime/front/export.h"

namespace hostfence::runtime {

// One row of a vendor's table.
struct Row {
  std::string_view name;
  void* (*handler)();  // A constant cannot hold the cast address itself.
  // A followed function changes memory or order, and is checked on a real runtime too. Any other is
  // one that only the virtual runtime has to answer.
  bool isFollowed;
};

// Returns null for a function that is not implemented. api/tables.cpp defines this.
const Row* findRow(const Front& front, std::string_view name);

// All that is known of one function of one front. A binding is never destroyed.
struct Binding {
  const Front* front;
  std::string name;  // The name has no suffix for the per-thread default stream.
  bool isPerThread;  // The null stream stands for the calling thread's own.
  void* handler;     // There is none if the call goes straight to `real`, or cannot be made.
  void* real;
  bool isMissed;  // The real function changes memory or order, and no handler follows it.
};

const Binding& bind(const Front& front, std::string_view name);

}  // namespace hostfence::runtime
