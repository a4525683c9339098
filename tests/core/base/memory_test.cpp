#include "core/base/memory.h"

#include <gmock/gmock.h>

#include "tests/support/error_text.h"

namespace hookscope {
namespace {

TEST(Memory, RefusesWhatTheSystemWouldGrantAndThenKillFor) {
  // The pages are never touched, so the system would hand out many times what it has.
  const size_t piece = physicalMemoryBytes() / 16;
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
