#pragma once

#include <string>
#include <vector>

#include "core/hooks/expression/functions.h"

/// Python's strings, for hooks that rename or pick weights by their key.
namespace hookscope::expression {

/// Null if the value is no string.
inline const std::string* stringIn(const Object& value) { return std::get_if<std::string>(&value.constant); }
/// What Python's positions count: characters, not bytes.
std::vector<std::string> charactersOf(const std::string& text);
Object concatenated(const std::string& a, const std::string& b);

/// `startswith`, `replace` and the like, each with its string as the first parameter.
std::vector<Function> stringMethods();

}  // namespace hookscope::expression
