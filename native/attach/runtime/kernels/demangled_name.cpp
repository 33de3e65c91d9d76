#include <algorithm>
#include <array>
#include <string_view>

#include "attach/runtime/kernels/signature.h"
#include "base/text.h"

namespace hostfence::runtime {
namespace {

int nestingOf(char letter) {
  if (std::string_view("(<[{").find(letter) != std::string_view::npos) return 1;
  return std::string_view(")>]}").find(letter) != std::string_view::npos ? -1 : 0;
}

// Finds the bracket that the text's last letter closes, or gives npos.
size_t openingOfLast(std::string_view text, char open) {
  int depth = 0;
  for (size_t at = text.size(); at-- > 0;) {
    if (text[at] == text.back()) ++depth;
    if (text[at] == open && --depth == 0) return at;
  }
  return std::string_view::npos;
}

// An operator in a dependent type, such as `<`, unbalances the brackets. Such a list gives nothing,
// because a miscount would read an argument that is not there.
std::optional<std::vector<std::string_view>> splitParameters(std::string_view list) {
  std::vector<std::string_view> parameters;
  int depth = 0;
  size_t start = 0;
  for (size_t at = 0; at < list.size(); ++at) {
    depth += nestingOf(list[at]);
    if (depth < 0) return std::nullopt;
    if (depth > 0 || list[at] != ',') continue;
    parameters.push_back(trimmed(list.substr(start, at - start)));
    start = at + 1;
  }
  if (depth != 0) return std::nullopt;
  parameters.push_back(trimmed(list.substr(start)));
  // The demangler leaves a comma for an empty parameter pack.
  std::erase(parameters, std::string_view());
  return parameters;
}

std::string_view withoutQualifiers(std::string_view type) {
  for (const std::string_view qualifier : {" restrict", " volatile", " const"}) {
    if (type.ends_with(qualifier)) type.remove_suffix(qualifier.size());
  }
  return type;
}

bool isScalar(std::string_view type) {
  constexpr auto kEndings = std::to_array<std::string_view>(
      {"bool", "char", "short", "int", "long", "float", "double", "__half", "uint3", "dim3"});
  return std::ranges::find(kEndings, type.substr(type.rfind(' ') + 1)) != kEndings.end();
}

}  // namespace

Signature signatureOfName(const std::string& name) {
  const size_t open = name.ends_with(')') ? openingOfLast(name, '(') : std::string::npos;
  if (open == std::string::npos) return {};
  const auto parameters =
      splitParameters(std::string_view(name).substr(open + 1, name.size() - open - 2));
  if (!parameters) return {};
  Signature signature{{}, false};
  for (size_t index = 0; index < parameters->size(); ++index) {
    const std::string_view type = withoutQualifiers((*parameters)[index]);
    if (type.ends_with('*')) {
      const bool isConst = type.ends_with(" const*") || type.ends_with(" const volatile*");
      signature.pointers.push_back(
          {index, std::nullopt, isConst ? Signature::Use::OnlyRead : Signature::Use::Unknown});
    } else if (!isScalar(type)) {
      signature.mayHidePointers = true;
    }
  }
  return signature;
}

std::string shortName(const std::string& name) {
  std::string_view rest = name;
  if (rest.ends_with(')')) rest = rest.substr(0, openingOfLast(rest, '('));
  if (rest.ends_with('>')) rest = rest.substr(0, openingOfLast(rest, '<'));
  if (rest.starts_with("void ")) rest.remove_prefix(5);
  return std::string(rest);
}

}  // namespace hostfence::runtime
