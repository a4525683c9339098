#include "core/base/threads.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>

namespace hookscope {
namespace {
std::atomic<int> chosenCount{0};
}

void setThreadCount(int count) {
  chosenCount = count;
  adoptThreadCount();
}

int threadCount() {
  static const int usual = omp_get_max_threads();
  return chosenCount > 0 ? chosenCount.load() : usual;
}

void adoptThreadCount() { omp_set_num_threads(threadCount()); }

void parallelFor(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  grain = std::max<int64_t>(grain, 1);
  const int64_t chunks = (count + grain - 1) / grain;
  const auto runChunk = [&](int64_t chunk) { body(chunk * grain, std::min(count, (chunk + 1) * grain)); };
  if (chunks <= 1 || threadCount() == 1 || omp_in_parallel() != 0) {
    for (int64_t chunk = 0; chunk < chunks; ++chunk) runChunk(chunk);
    return;
  }
  std::exception_ptr failure;
#pragma omp parallel for schedule(static) num_threads(threadCount())
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    try {
      runChunk(chunk);
    } catch (...) {
#pragma omp critical(hookscope_parallel_failure)
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace hookscope
