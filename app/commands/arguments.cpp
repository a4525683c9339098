#include "app/commands/arguments.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <optional>

#include "core/base/error.h"
#include "core/base/text.h"

namespace hookscope::commands {
namespace {

/// The finite number that the text starts with, which is taken off it.
std::optional<double> takeNumber(std::string_view& text) {
  double number = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return problem == std::errc() && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::optional<double> bytesIn(std::string unit) {
  if (unit.ends_with('b')) unit.pop_back();
  if (unit.empty()) return 1;
  const size_t power = std::string_view("kmgt").find(unit[0]);
  if (power == std::string_view::npos || (unit.size() > 1 && unit.substr(1) != "i")) return std::nullopt;
  return std::pow(unit.size() > 1 ? 1024 : 1000, power + 1);
}

}  // namespace

size_t parseMemorySize(const std::string& text) {
  constexpr double kLeast = 100e6;
  constexpr double kMost = 1e18;
  std::string_view rest = trimmed(text);
  const std::optional<double> count = takeNumber(rest);
  const std::optional<double> unit = bytesIn(lowerCase(trimmed(rest)));
  if (!count || !unit || *count * *unit < kLeast)
    throw error("--memory: \"{}\" is no size of at least 100MB", text).withHint("Give one such as 1.5GB or 512MiB.");
  return static_cast<size_t>(std::min(*count * *unit, kMost));
}

double parseTolerance(const std::string& text) {
  std::string_view rest = trimmed(text);
  const std::optional<double> tolerance = takeNumber(rest);
  if (!tolerance || !rest.empty() || *tolerance < 0) {
    throw error("--tolerance: \"{}\" is no finite number of at least 0", text)
        .withHint("Give a share of each tensor's largest value, such as 0.01 for 1%.");
  }
  return *tolerance;
}

void checkFirstArgument(const std::string& word, const std::vector<std::string>& commands) {
  std::error_code ignored;
  if (word.starts_with('-') || word.find_first_of("./") != std::string::npos ||
      std::ranges::count(commands, word) > 0 || std::filesystem::exists(word, ignored))
    return;
  throw error("\"{}\" is no command, and no file", word)
      .withHint(nearestNames(word, commands).empty() ? "Run with --help for the commands."
                                                     : suggestion(word, commands));
}

}  // namespace hookscope::commands
