#include "core/tensor/stored_tensor.h"

#include <gmock/gmock.h>

namespace hookscope {
namespace {

using ::testing::ElementsAre;
using namespace std::string_literals;

TEST(StoredTensor, ReadsLittleEndianElementsAtTheirStrides) {
  const Bytes bytes = Bytes::from("\x00\x3c\x00\xc0\x01\x00\xff\xff"s);
  EXPECT_THAT((StoredTensor{DType::Float16, {3}, bytes}.decode().toValues()), ElementsAre(1, -2, 0x1p-24));
  EXPECT_THAT((StoredTensor{DType::Int16, {2}, bytes, {2}, 1}.decode().toInts()), ElementsAre(-16384, -1));
  EXPECT_THAT((StoredTensor{DType::Bool, {2}, bytes}.decode().toInts()), ElementsAre(0, 1));
}

TEST(StoredTensor, EveryDTypeComesBackAsItWasWritten) {
  for (int code = 0; code <= static_cast<int>(DType::Float64); ++code) {
    const auto dtype = static_cast<DType>(code);
    const Tensor x = Tensor::fromInts({0, 1, 100, 7}, {4}, dtype).viewAs({2, 2}, {1, 2}, 0);
    EXPECT_EQ((StoredTensor{dtype, {2, 2}, Bytes::from(encodeElements(x))}.decode().toValues()), x.toValues());
  }
}

TEST(StoredTensor, OnlyAlignedFloat32IsLeftInPlace) {
  const Bytes bytes = Bytes::from(std::string(64, '\0') + "\x00\x00\x00\x80\x3f"s);
  const StoredTensor aligned{DType::Float32, {2}, bytes};
  const StoredTensor shifted{DType::Float32, {}, bytes.slice(65, 4)};

  EXPECT_EQ(aligned.decode().storage()->data(), bytes.data);
  EXPECT_FALSE(shifted.decodesInPlace());
  EXPECT_EQ(shifted.decode().item(), 1);
}

TEST(StoredTensor, ShapesThatTheBytesDoNotHoldAreRefused) {
  const Bytes bytes = Bytes::from(std::string(8, '\0'));
  EXPECT_THROW((StoredTensor{DType::Float32, {3}, bytes}.check()), Error);
  EXPECT_THROW((StoredTensor{DType::Float32, {2}, bytes, {1}, 1}.check()), Error);
  EXPECT_THROW((StoredTensor{DType::Float32, {2}, bytes, {-1}, 1}.check()), Error);
  EXPECT_THROW((StoredTensor{DType::Float32, {5}, bytes, {int64_t{1} << 62}}.check()), Error);
  EXPECT_NO_THROW((StoredTensor{DType::Float32, {0, 9}, {}}.decode()));
}

}  // namespace
}  // namespace hookscope
