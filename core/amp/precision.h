#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/hooks/hook.h"
#include "core/tensor/dtype.h"

namespace hookscope {

enum class Policy : uint8_t { None, TorchCuda, TorchCpu, Paddle, CastAll };
/// As a session file spells it.
std::string_view nameOf(Policy policy);

/// The ops at these sites compute and answer in this dtype.
struct PrecisionOverride {
  std::string at;
  DType dtype = DType::Float32;
  KeyPlaces places;

  bool operator==(const PrecisionOverride&) const = default;
};

/// The `[precision]` table.
struct PrecisionSpec {
  enum class Level : uint8_t { OD, O1, O2 };

  Policy policy = Policy::None;
  /// A file that leaves it out gets the framework's default: bfloat16 for torch-cpu, else float16.
  DType dtype = DType::Float16;
  std::vector<PrecisionOverride> overrides;  ///< The last match wins.

  // Paddle's options.
  Level level = Level::O1;
  std::vector<std::string> customWhiteList;
  std::vector<std::string> customBlackList;
  bool usePromote = true;
  bool masterWeights = true;
  std::optional<DType> saveDtype;

  KeyPlaces places;

  bool operator==(const PrecisionSpec&) const = default;
};

}  // namespace hookscope
