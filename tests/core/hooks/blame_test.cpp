#include "core/hooks/blame.h"

#include <gmock/gmock.h>

namespace hookscope {
namespace {

TEST(Blame, ComesOffAgainForTheOutermostHookOnly) {
  Error problem("no such name");
  blameOnHook(problem.inField("edit").over({2, 3}), "inner");
  const std::optional<Error> own = withoutBlame(problem, "inner");
  ASSERT_TRUE(own.has_value());
  EXPECT_EQ(own->message(), "no such name");
  EXPECT_EQ(own->field(), "edit");
  EXPECT_EQ(own->span(), (TextSpan{2, 3}));

  blameOnHook(problem.within("the other run failed"), "outer");
  EXPECT_FALSE(withoutBlame(problem, "inner").has_value());
  EXPECT_TRUE(withoutBlame(problem, "outer").has_value());
}

}  // namespace
}  // namespace hookscope
