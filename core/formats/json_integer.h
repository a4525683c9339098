#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>

#include "core/base/error.h"

namespace hookscope {

/// The JSON library's own conversion would also take 1.5, and 1e300 with undefined behaviour.
inline int64_t integerIn(const nlohmann::json& number) {
  if (number.is_number_float()) fail("{} stands where a whole number belongs", number.get<double>());
  return number.get<int64_t>();
}

}  // namespace hookscope
