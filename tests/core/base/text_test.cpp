#include "core/base/text.h"

#include <gmock/gmock.h>

namespace hookscope {
namespace {

using testing::ElementsAre;

TEST(Text, LowerCaseLeavesOtherAlphabetsAlone) { EXPECT_EQ(lowerCase("FP16 É"), "fp16 É"); }

TEST(Text, TrimsOnlyTheEnds) {
  EXPECT_EQ(trimmed("\t a b\r\n"), "a b");
  EXPECT_EQ(trimmed("  "), "");
}

TEST(Text, SplitKeepsEmptyPartsAndJoinUndoesIt) {
  EXPECT_THAT(split("a..b.", '.'), ElementsAre("a", "", "b", ""));
  EXPECT_EQ(join({"a", "", "b", ""}, "."), "a..b.");
}

TEST(Text, SwappedNeighboursAreOneEdit) {
  EXPECT_EQ(editDistance("captuer", "Capture"), 1);
  EXPECT_EQ(editDistance("kitten", "sitting"), 3);
}

TEST(Text, SuggestsNearNamesOrElseListsThem) {
  EXPECT_EQ(suggestion("captuer", {"edit", "capture"}), "Did you mean \"capture\"?");
  EXPECT_EQ(suggestion("zzzzzz", {"edit", "capture"}), "Choose from: edit, capture.");
  EXPECT_THAT(nearestNames("layer1", {"layer22", "layer2", "head"}), ElementsAre("layer2", "layer22"));
}

}  // namespace
}  // namespace hookscope
