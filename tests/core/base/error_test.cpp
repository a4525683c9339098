#include "core/base/error.h"

#include <gtest/gtest.h>

namespace hookscope {
namespace {

TEST(Error, PrintsPlaceContextMarkedLineAndHint) {
  Error failure = error("no module matches \"{}\"", "enc");
  failure.within("hook \"h\"").withHint("Try another.").at({"s.toml", 14, 7, 3, "at = \"enc\""});
  EXPECT_STREQ(failure.what(),
               "s.toml:14:7: hook \"h\": no module matches \"enc\"\n"
               "  14 | at = \"enc\"\n"
               "     |       ^^^\n"
               "  Try another.");
  EXPECT_EQ(failure.message(), "hook \"h\": no module matches \"enc\"");
}

TEST(Error, TheDeepestPlaceFieldAndSpanWin) {
  Error failure("cause");
  failure.inFile("inner").inField("edit").over({1, 2});
  failure.inFile("outer").inField("at").over({3, 4});
  EXPECT_STREQ(failure.what(), "inner: cause");
  EXPECT_EQ(failure.field(), "edit");
  EXPECT_EQ(failure.span(), (TextSpan{1, 2}));
}

}  // namespace
}  // namespace hookscope
