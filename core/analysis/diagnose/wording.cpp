#include "core/analysis/diagnose/wording.h"

#include <fmt/format.h>

#include <cmath>

namespace hookscope::diagnosis {

std::string number(double value) {
  if (std::isnan(value)) return "NaN";
  if (value == 0) return "0";
  if (std::abs(value) >= 100 && std::abs(value) < 1e6) return fmt::format("{:.0f}", value);
  return fmt::format("{:.3g}", value);
}

std::string percent(double share) {
  return share >= 0.095 ? number(std::round(share * 100)) + "%" : fmt::format("{:.2g}%", share * 100);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string nonFinite(const Statistics& statistics) {
  if (statistics.count == 1) return statistics.nan > 0 ? "a NaN" : "an infinity";
  std::string text = statistics.nan > 0 ? fmt::format("{} NaN", statistics.nan) : "";
  if (statistics.nan > 0 && statistics.inf > 0) text += " and ";
  if (statistics.inf > 0) text += fmt::format("{} {}", statistics.inf, statistics.inf == 1 ? "infinity" : "infinities");
  return fmt::format("{} among its {}", text, counted(statistics.count, "value"));
}

}  // namespace hookscope::diagnosis
