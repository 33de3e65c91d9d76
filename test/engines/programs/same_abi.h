#pragma once

#include <type_traits>

// Whether our stand-in for a vendor's type is passed and returned as the real one is.
template <typename Ours, typename Theirs>
inline constexpr bool kSameAbi =
    sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
    std::is_scalar_v<Theirs>;

// Takes the vendor's type under our name for it, and checks that the two are alike.
// NOLINTBEGIN(bugprone-macro-parentheses): the name of a type cannot have them.
#define ADOPT(name, theirs) \
  using name = theirs;      \
  static_assert(kSameAbi<ours::name, name>)
// NOLINTEND(bugprone-macro-parentheses)

// With the adopted types, a row of our list must be the vendor's prototype exactly.
#define CHECK_PROTOTYPE(name, ...) \
  [[maybe_unused]] Result (*const name##Checked)(__VA_ARGS__) = &name;
