#pragma once

#include <cstddef>
#include <memory>

namespace hookscope {

size_t physicalMemoryBytes();

/// Uninitialised memory, aligned for SIMD. Freed blocks are reused, since fresh pages cost more than most kernels.
/// A size that the machine cannot hold is an Error.
std::shared_ptr<void> allocateBlock(size_t bytes);

}  // namespace hookscope
