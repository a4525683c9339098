#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"

namespace hookscope {

/// The few patterns closest to `pattern` that match one of `names`, with its wildcards kept. None if all are far.
std::vector<std::string> nearestPatterns(std::string_view pattern, const std::vector<std::string>& names);

/// The whole segments of `pattern` in which it differs from `repaired`.
TextSpan differingSegments(std::string_view pattern, std::string_view repaired);

}  // namespace hookscope
