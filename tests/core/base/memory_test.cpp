#include "core/base/memory.h"

#include <gmock/gmock.h>

#include "tests/support/error_of.h"
#include "tests/support/sanitizers.h"

namespace hookscope {
namespace {

TEST(Memory, RefusesWhatTheSystemWouldGrantAndThenKillFor) {
  if (kIsSanitized)
    GTEST_SKIP() << "A sanitizer's build takes its blocks from malloc, and cannot count untouched ones.";
  // The pages are never touched, so the system would hand out many times what it has.
  const size_t piece = memoryBudget() / 16;
  std::vector<std::shared_ptr<void>> held;
  const auto takeFarTooMuch = [&] {
    while (held.size() < 256) held.push_back(allocateBlock(piece));
  };
  EXPECT_THAT(errorText(takeFarTooMuch), testing::HasSubstr("out of memory"));
  held.clear();
  EXPECT_NE(allocateBlock(piece), nullptr);
}

}  // namespace
}  // namespace hookscope
