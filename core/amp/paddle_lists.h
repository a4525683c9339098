#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/amp/precision.h"

namespace hookscope {

/// Paddle's AMP lists name ops as its legacy programs do.
using LegacyNames = std::vector<std::string>;

/// `type` is a PIR op's, without its dialect.
std::string legacyNameOfPirOp(std::string_view type);
/// For an op of another framework, by Op::canonical: the Paddle ops that do its work, the deciding one first.
LegacyNames legacyNamesOfCanonicalOp(std::string_view canonical);

enum class PaddleList : uint8_t { Neither, White, Black };

PaddleList defaultPaddleList(std::string_view name, PrecisionSpec::Level level, DType low);
/// Paddle has no GPU kernel of this dtype for the op, and so runs it in float32.
bool lacksPaddleKernel(std::string_view name, DType low);
/// The names on the default lists, and those that PIR has since changed.
LegacyNames wellKnownLegacyNames();

}  // namespace hookscope
