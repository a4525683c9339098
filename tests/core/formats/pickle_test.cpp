#include "core/formats/pickle.h"

#include <gmock/gmock.h>

#include "core/base/files.h"
#include "tests/support/error_of.h"

namespace hookscope {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

bool isOrderedDict(std::string_view global) { return global == "collections.OrderedDict"; }

std::string errorOf(const std::string& opcodes) {
  return errorText([&] { Pickle(Bytes::from("\x80\x02" + opcodes + "."), isOrderedDict); });
}

TEST(Pickle, ReadsEveryBinaryProtocol) {
  for (int protocol = 2; protocol <= 5; ++protocol) {
    const std::string bytes = readFile(fmt::format("tests/fixtures/arrays/protocol-{}.pickle", protocol));
    const Pickle pickle(Bytes::from(bytes), isOrderedDict);
    const auto& entries = pickle.root().entries;
    ASSERT_EQ(entries.size(), 3);
    EXPECT_EQ(entries[0].first->asText(), "integers");
    EXPECT_THAT(entries[0].second->asIntegers(), ElementsAre(0, 255, 65535, -1, int64_t{1} << 31, INT64_MIN));
    EXPECT_EQ(entries[1].second->item(2).real, -1.5);
    EXPECT_EQ(entries[1].second->item(4).item(0).asText(), "é");
    EXPECT_TRUE(entries[2].second->isCallOf("collections.OrderedDict"));
    EXPECT_EQ(entries[2].second->entries.at(0).second->asInteger(), 1);
  }
}

TEST(Pickle, RefusesAnUnknownGlobalByName) {
  EXPECT_THAT(errorOf("cfractions\nFraction\n)R"), HasSubstr("\"fractions.Fraction\""));
}

TEST(Pickle, RefusesCyclesAndDeepNesting) {
  EXPECT_THAT(errorOf("]q\0h\0a"s), HasSubstr("holds itself"));
  EXPECT_THAT(errorOf("N" + std::string(100'000, '\x85')), HasSubstr("deep"));
}

TEST(Pickle, RefusesSharingThatUnfoldsWithoutBound) {
  std::string doubling = "N";
  for (int level = 0; level < 60; ++level) doubling += "2\x86";
  EXPECT_THAT(errorOf(doubling), HasSubstr("too often"));
}

TEST(Pickle, ReportsDamage) {
  EXPECT_THAT(errorOf("X\xff\xff\xff\x7f"), HasSubstr("cut short"));
  EXPECT_THAT(errorOf("h\x09"), HasSubstr("does not hold"));
  EXPECT_THAT(errorOf("Nt"), HasSubstr("mark is missing"));
  EXPECT_THAT(errorOf("\x86"), HasSubstr("value is missing"));
}

}  // namespace
}  // namespace hookscope
