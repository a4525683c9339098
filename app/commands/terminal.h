#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <string>
#include <string_view>
#include <utility>

/// Names from a file or a job must not steer the terminal, so the commands print through these.
namespace hookscope::commands {

/// With `?` for each control character, line ends too.
std::string oneLine(std::string_view text);
/// The same, but line ends and tabs stay.
void show(std::FILE* stream, std::string_view text);

template <class... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  show(stdout, fmt::format(format, std::forward<Args>(args)...));
}

/// A line on stderr, after all that was said.
template <class... Args>
void sayAside(fmt::format_string<Args...> format, Args&&... args) {
  std::fflush(stdout);
  show(stderr, fmt::format(format, std::forward<Args>(args)...) + "\n");
}

/// Fails if any of what was said could not be written, as when it goes to a file on a full disk.
void finishOutput();

}  // namespace hookscope::commands
