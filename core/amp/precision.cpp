#include "core/amp/precision.h"

#include <array>

namespace hookscope {

std::string_view nameOf(Policy policy) {
  constexpr std::array<std::string_view, 5> kNames{"none", "torch-cuda", "torch-cpu", "paddle", "cast-all"};
  return kNames[static_cast<size_t>(policy)];
}

}  // namespace hookscope
