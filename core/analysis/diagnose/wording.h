#pragma once

#include <string>
#include <string_view>

#include "core/tensor/statistics.h"

/// How findings spell their numbers.
namespace hookscope::diagnosis {

/// With three digits, or as the whole number that it is.
std::string number(double value);
/// `0.031` is `3.1%`.
std::string percent(double share);
/// `1 op`, `3 ops`
std::string counted(int64_t count, std::string_view noun);
/// `12 NaN and 3 infinities among its 64 values`
std::string nonFinite(const Statistics& statistics);

}  // namespace hookscope::diagnosis
