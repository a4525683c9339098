#include "core/formats/arrays.h"

#include <gmock/gmock.h>

#include <numeric>

#include "tests/support/error_of.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

Path fixture(const std::string& name) { return Path("tests/fixtures/arrays") / name; }
Tensor load(const std::string& name, const std::string& key = "") { return readArray(fixture(name), key).decode(); }
std::string errorOf(const std::string& name, const std::string& key = "") {
  return errorText([&] { load(name, key); });
}

Tensor grid(DType dtype) { return Tensor::fromValues({0, 1, 2, 3, 4, 5}, {2, 3}, dtype); }

void expectGrid(const Tensor& tensor, DType dtype) {
  EXPECT_EQ(nameOf(tensor.dtype()), nameOf(dtype));
  EXPECT_THAT(tensor.shape(), ElementsAre(2, 3));
  EXPECT_THAT(tensor.toValues(), ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST(Npy, ReadsEveryVersionAndByteOrder) {
  for (const char* name : {"float32.npy", "version-2.npy", "version-3.npy"}) expectGrid(load(name), DType::Float32);
  expectGrid(load("big-endian.npy"), DType::Float64);
}

TEST(Npy, ReadsColumnOrder) {
  Ints counting(24);
  std::iota(counting.begin(), counting.end(), 0);
  EXPECT_EQ(load("fortran.npy").toInts(), counting);
}

TEST(Npy, WritesTheBytesThatNumPyDoes) {
  const ScratchFolder folder;
  writeArrays(folder / "a.npy", {{"", [] { return grid(DType::BFloat16); }}});
  EXPECT_EQ(readFile(folder / "a.npy"), readFile(fixture("float32.npy")));
}

TEST(Npz, ReadsEveryDtypeCompressed) {
  const std::vector<NamedArray> arrays = readArrays(fixture("dtypes.npz"));
  EXPECT_EQ(arrays.size(), 11);
  for (const NamedArray& named : arrays) expectGrid(named.array.decode(), parseDType(named.name).value());
}

TEST(Npz, ArraysThatCannotBeReadDoNotHideTheOthers) {
  EXPECT_EQ(load("mixed.npz", "scalar").item(), 2.5);
  EXPECT_THAT(load("mixed.npz", "empty").shape(), ElementsAre(0, 3));
  EXPECT_THAT(load("mixed.npz", "flags").toInts(), ElementsAre(1, 0));
  EXPECT_THAT(errorOf("mixed.npz", "objects"), HasSubstr("mixed.npz: array \"objects\": it is an object array"));
  EXPECT_THAT(errorOf("mixed.npz", "words"), HasSubstr("text"));
  EXPECT_THAT(errorOf("mixed.npz", "records"), HasSubstr("structured"));
}

TEST(Npz, MissingKeyListsOrSuggestsNames) {
  EXPECT_THAT(errorOf("mixed.npz"), HasSubstr("Set `key` to one of: scalar, empty"));
  EXPECT_THAT(errorOf("mixed.npz", "flag"), HasSubstr("Did you mean \"flags\"?"));
}

TEST(Safetensors, ReadsPastMetadataAndUnsupportedDtypes) {
  expectGrid(load("mixed.safetensors", "ids"), DType::Int64);
  expectGrid(load("mixed.safetensors", "brain"), DType::BFloat16);
  EXPECT_THAT(errorOf("mixed.safetensors", "eight"), HasSubstr("F8_E4M3"));
}

TEST(TorchSave, ReadsArgsAndKwargs) {
  const Tree<StoredTensor> call = readTorchSave(Bytes::from(readFile(fixture("call.pt"))));
  expectGrid(call.items.at(0).items.at(0).leaf.decode(), DType::Float32);
  EXPECT_EQ(call.items[0].items.at(1).constant, Constant(int64_t{7}));
  const Tree<StoredTensor>& kwargs = call.items.at(1);
  ASSERT_THAT(kwargs.keys, ElementsAre("view", "half", "wide", "options"));
  EXPECT_THAT(kwargs.find("view")->leaf.decode().toValues(), ElementsAre(1, 4, 2, 5));
  expectGrid(kwargs.find("half")->leaf.decode(), DType::Float16);
  expectGrid(kwargs.find("wide")->leaf.decode(), DType::UInt16);
  EXPECT_EQ(kwargs.find("options")->find("dtype")->constant, Constant(DType::BFloat16));
  EXPECT_TRUE(kwargs.find("options")->find("cache")->isNone());
}

TEST(TorchSave, NamesTensorsByTheirPlace) {
  expectGrid(load("call.pt", "1.half"), DType::Float16);
  expectGrid(load("protocol-5.pt"), DType::Float32);
}

TEST(TorchSave, RefusesOtherObjectsByName) {
  EXPECT_THAT(errorOf("object.pt"), AllOf(HasSubstr("object.pt"), HasSubstr("fractions.Fraction")));
}

TEST(Arrays, WrittenFilesReadBack) {
  const ScratchFolder folder;
  for (const char* name : {"a.npz", "a.SAFETENSORS"}) {
    int loads = 0;
    const auto counted = [&] {
      ++loads;
      return grid(DType::Float16);
    };
    const auto transposed = [] { return grid(DType::Int32).viewAs({3, 2}, {1, 3}, 0); };
    writeArrays(folder / name, {{"hook/./0/args.0", counted}, {"é", transposed}});
    EXPECT_EQ(loads, 1);
    expectGrid(readArray(folder / name, "hook/./0/args.0").decode(), DType::Float16);
    EXPECT_THAT(readArray(folder / name, "é").decode().toInts(), ElementsAre(0, 3, 1, 4, 2, 5));
  }
}

TEST(Arrays, FailedWriteKeepsTheOldFile) {
  const ScratchFolder folder;
  const Path path = folder.write("a.npz", "old");
  const ArrayToWrite failing{"x", []() -> Tensor { fail("lost"); }};
  EXPECT_THAT(errorText([&] { writeArrays(path, {failing}); }), HasSubstr("a.npz: lost"));
  EXPECT_EQ(readFile(path), "old");
}

TEST(Arrays, EveryCutOfAFileIsAnErrorThatNamesIt) {
  const ScratchFolder folder;
  for (const std::string name : {"float32.npy", "protocol-5.pt"}) {
    const std::string whole = readFile(fixture(name));
    for (size_t size = 0; size < whole.size(); size += 3) {
      EXPECT_THAT(errorText([&] { readArrays(folder.write(name, whole.substr(0, size))); }), HasSubstr(name));
    }
  }
}

TEST(Arrays, DamagedByteGivesValuesOrAnErrorButNoOtherException) {
  const ScratchFolder folder;
  for (const auto& [name, key] : {std::pair("float32.npy", ""), {"mixed.safetensors", "ids"}, {"protocol-5.pt", ""}}) {
    const std::string whole = readFile(fixture(name));
    for (size_t at = 0; at < whole.size(); ++at) {
      std::string damaged = whole;
      damaged[at] = static_cast<char>(damaged[at] ^ (at % 2 == 0 ? 0x09 : 0xf0));
      const Path path = folder.write(name, damaged);
      try {
        readArray(path, key).decode();
      } catch (const Error& refusal) {
        EXPECT_STRNE(refusal.what(), "") << name << " at " << at;
      }
    }
  }
}

}  // namespace
}  // namespace hookscope
