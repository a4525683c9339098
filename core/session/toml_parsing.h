#pragma once

#include <toml++/toml.h>

#include <string_view>

#include "core/session/source_text.h"

/// Only the readers of sessions and tutorials include this header, since it brings in toml++.
namespace hookscope {

constexpr const char* kBackslashHint =
    "Inside double quotes a backslash starts an escape. Write a path with forward slashes, or in single quotes: "
    "'data\\x.npy'.";

/// Within the limits on size and nesting. A syntax error marks its place, and hints at the usual cause.
toml::table parseToml(const SourceText& source);

/// The position after the string or comment that starts at `start`.
size_t endOfStringOrComment(std::string_view text, size_t start);

}  // namespace hookscope
