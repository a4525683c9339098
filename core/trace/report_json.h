#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/files.h"

/// What all the commands' reports share. For sources only: it brings the JSON library with it.
namespace hookscope::report {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

/// JSON has no such numbers. Python's float() and JavaScript's Number() both read these strings.
inline Json number(double value) {
  if (std::isfinite(value)) return value;
  if (std::isnan(value)) return "NaN";
  return value > 0 ? "Infinity" : "-Infinity";
}

inline void save(const Json& report, const Path& folder) {
  writeFileAtomically(folder / "report.json", report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace hookscope::report
