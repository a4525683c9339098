#pragma once

#include <cstdint>
#include <string_view>

namespace hookscope {

/// What PyTorch's autocast does with an op's float inputs.
enum class AutocastList : uint8_t { Unlisted, Low, Float32, Float32UnlessTyped, Widest, Refused };

/// `op` is an Op::canonical name.
AutocastList autocastListOf(std::string_view op, bool onCpu);

}  // namespace hookscope
