#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "core/check/finding.h"

namespace hostfence {

// The keys are a contract: add to them, never change them.
json::Object toJson(const Finding& finding);
json::Object toJson(const Report& report);
json::Object& addCall(json::Object& object, const Call& call);

enum class Style : uint8_t { Plain, Colour };
// Colour if standard error is a terminal that wants it.
Style styleOfStandardError();

std::string toText(const Finding& finding, Style style = Style::Plain);
// The JSON report carries the words of the text, so that no other form has to write them again.
json::Object sentencesOf(const Finding& finding);
// Says how often a suppression was used. A built-in one has `line` 0.
std::string sentenceOf(std::string_view rule, uint64_t line, uint64_t hits);
std::string toText(const Dropped& dropped);
// The lines that close a process's output: repeated groups, and the use of each suppression.
std::vector<std::string> closingLines(const Report& report);

}  // namespace hostfence
