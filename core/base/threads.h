#pragma once

#include <cstdint>
#include <functional>

namespace hookscope {

/// Sets how many threads kernels use, in the whole process. 0 means one for each core.
void setThreadCount(int count);
int threadCount();
/// OpenMP keeps its thread count per thread, so a thread calls this before it runs kernels.
void adoptThreadCount();

/// Calls `body(begin, end)` over [0, count) in chunks of `grain`. The chunks do not depend on the number of
/// threads, so a reduction over them repeats bit for bit. The first exception is rethrown.
void parallelFor(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body);

}  // namespace hookscope
