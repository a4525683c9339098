#include "core/session/spelling.h"

#include <array>

namespace hookscope {

std::string_view nameOf(PrecisionSpec::Level level) {
  constexpr std::array<std::string_view, 3> kNames{"OD", "O1", "O2"};
  return kNames[static_cast<size_t>(level)];
}

DType defaultDTypeOf(Policy policy) { return policy == Policy::TorchCpu ? DType::BFloat16 : DType::Float16; }

Path folderOf(const Path& file) {
  std::error_code failure;
  const Path folder = absolute(file.has_parent_path() ? file.parent_path() : Path("."), failure);
  Path real = weakly_canonical(folder, failure);
  return failure ? folder.lexically_normal() : std::move(real);
}

}  // namespace hookscope
