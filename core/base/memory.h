#pragma once

#include <cstddef>
#include <memory>

namespace hookscope {

/// What the process should stay within; by default the machine's memory. The cache, kept tensors and the resident
/// pages of model files get a quarter each. Set it before a model is opened.
size_t memoryBudget();
void setMemoryBudget(size_t bytes);

/// Uninitialised memory, aligned for SIMD. Freed blocks are reused, since fresh pages cost more than most kernels.
/// A size that the machine cannot hold is an Error.
std::shared_ptr<void> allocateBlock(size_t bytes);
/// The same for what is kept for long, and goes back to the system when it is freed.
std::shared_ptr<void> allocateLasting(size_t bytes);

}  // namespace hookscope
