#pragma once

#include <cstddef>

namespace hookscope {

/// The machine's memory, or less if a container limits this process to less.
size_t memoryLimitBytes();

/// How much more the process can take before the system would kill it, or refuse it even the little that a window
/// needs to go on. `heldBytes` have been handed out already, touched or not. It reads files under /proc.
size_t memoryLeftBytes(size_t heldBytes);

}  // namespace hookscope
