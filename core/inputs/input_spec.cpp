#include "core/inputs/input_spec.h"

#include <algorithm>
#include <cmath>

namespace hookscope {

void checkImageSettings(const ImageSettings& settings) {
  for (const auto& [key, sides] : {std::pair{"resize", &settings.resize}, {"crop", &settings.crop}}) {
    if (sides->size() > 2 ||
        std::ranges::any_of(*sides, [](int64_t side) { return side < 1 || side > kLongestImageSide; })) {
      fail("\"{}\" takes one side, or height and width, each from 1 to {}", key, kLongestImageSide);
    }
  }
  for (const auto& [key, numbers] : {std::pair{"mean", &settings.mean}, {"std", &settings.deviation}}) {
    const bool areFinite = std::ranges::all_of(*numbers, [](double number) { return std::isfinite(number); });
    if (numbers->size() == 2 || numbers->size() > 3 || !areFinite) fail("\"{}\" takes 1 or 3 finite numbers", key);
  }
  if (std::ranges::count(settings.deviation, 0.0) > 0) fail("\"std\" must not be 0");
}

}  // namespace hookscope
