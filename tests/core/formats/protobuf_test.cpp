#include "core/formats/protobuf.h"

#include <gmock/gmock.h>

namespace hookscope::protobuf {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

// Field 1 holds 150, field 3 a message of that, field 2 text, field 4 an empty message and field 5 the float 1.
constexpr std::string_view kMessage = "\x08\x96\x01\x1a\x03\x08\x96\x01\x12\x02hi\x22\x00\x2d\x00\x00\x80\x3f"sv;

TEST(Protobuf, WritesNestedMessagesWithTheirShortestLength) {
  std::string bytes;
  Writer message(bytes);
  message.addInteger(1, 150);
  Writer(message, 3).addInteger(1, 150);
  message.addBytes(2, "hi");
  {
    const Writer empty(message, 4);
  }
  message.addFloat(5, 1.0F);

  EXPECT_EQ(bytes, kMessage);
}

TEST(Protobuf, ReadsEachWireType) {
  EXPECT_EQ(fieldOf(fieldOf(kMessage, 3).bytes, 1).number, 150);
  EXPECT_EQ(fieldOf(kMessage, 2).text(), "hi");
  EXPECT_EQ(fieldOf(kMessage, 5).real(), 1.0);
  EXPECT_EQ(fieldOf(kMessage, 6).tag, 0);
  EXPECT_EQ(fieldOf("\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", 1).number, -1);
}

TEST(Protobuf, RepeatedIntegersMayBePacked) {
  std::vector<int64_t> numbers;
  for (const Field& field : fieldsOf("\x08\x01\x0a\x03\x96\x01\x02")) field.appendTo(numbers);

  EXPECT_THAT(numbers, ElementsAre(1, 150, 2));
}

TEST(Protobuf, TellsACutMessageFromADamagedOne) {
  const auto refusal = [](bool isCutShort) {
    return testing::Throws<Malformed>(testing::Field(&Malformed::isCutShort, isCutShort));
  };
  for (const std::string_view cut : {"\x08"sv, "\x08\x96"sv, "\x12\x03hi"sv, "\x2d\x00"sv}) {
    EXPECT_THAT([&] { fieldsOf(cut); }, refusal(true));
  }
  for (const std::string_view damaged :
       {"\x00\x01"sv, "\x0b"sv, "\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"sv}) {
    EXPECT_THAT([&] { fieldsOf(damaged); }, refusal(false));
  }
}

}  // namespace
}  // namespace hookscope::protobuf
