// Small files that once filled the stack or the memory, or reached out of their folder.
#include <gmock/gmock.h>

#include "core/formats/arrays.h"
#include "core/formats/little_endian.h"
#include "core/formats/load_model.h"
#include "core/formats/zip.h"
#include "core/formats/zip_writer.h"
#include "tests/support/error_of.h"
#include "tests/support/hub_cache.h"
#include "tests/support/repeated.h"

namespace hookscope {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const Path kPaddle = "resources/examples/paddle";

class OddFile : public testing::Test {
 protected:
  /// A copy of an archive, with text put in after the first `marker` of each entry that has one.
  Path withInserted(const Path& archive, const std::string& marker, const std::string& text) const {
    const ZipReader zip(MappedFile::open(archive)->bytes());
    std::vector<ZipEntryToWrite> entries;
    for (const std::string& name : zip.names()) {
      std::string contents(zip.read(name).view());
      if (const size_t at = contents.find(marker); at != std::string::npos) contents.insert(at + marker.size(), text);
      entries.push_back({name, [contents] { return contents; }});
    }
    AtomicFile file(folder / archive.filename());
    writeZip(file, entries);
    file.commit();
    return folder / archive.filename();
  }

  void copyEcho() const {
    for (const char* name : {"echo.json", "echo.pdiparams", "echo.hookscope.zip"})
      folder.write(name, readFile(kPaddle / name));
  }

  static std::string refusalOf(const Path& model) {
    return errorText([&] { loadModel(model); });
  }
  std::string refusalOfArray(const std::string& name, const std::string& contents) const {
    return errorText([&] { readArray(folder.write(name, contents), "").decode(); });
  }

  ScratchFolder folder;
  const std::string deepList = repeated("[", 300'000) + repeated("]", 300'000);
  const Path program = "tests/fixtures/models/files/cond.pt2";
};

TEST_F(OddFile, WithDeepJsonIsRefusedInEveryFormat) {
  const auto isTooDeep = HasSubstr("nested more than 200 deep");
  EXPECT_THAT(refusalOf(withInserted(program, "\"graph_module\":", deepList + ", \"rest\":")), isTooDeep);
  EXPECT_THAT(refusalOf(folder.write("deep.json", deepList)), isTooDeep);
  copyEcho();
  EXPECT_THAT(refusalOf(withInserted(kPaddle / "echo.hookscope.zip", "\"calls\":", deepList + ", \"rest\":")),
              isTooDeep);
  const std::string header = "{\"__metadata__\":" + deepList + "}";
  EXPECT_THAT(refusalOfArray("a.safetensors", toLittleEndian(header.size(), 8) + header), isTooDeep);
}

TEST_F(OddFile, WithDeepJsonInsideASignatureOpensWithoutThatSignature) {
  const std::string spec =
      R"("[1, {\"type\": \"dict\", \"children_spec\": [], \"context\": \")" + deepList + R"(\"}]")";
  EXPECT_TRUE(loadModel(program)->graph.calls[0].hasSignature);
  EXPECT_FALSE(loadModel(withInserted(program, "\"in_spec\":", spec + ", \"rest\":"))->graph.calls[0].hasSignature);
}

TEST_F(OddFile, WithASyntaxErrorNamesItsLine) {
  EXPECT_THAT(refusalOf(folder.write("comma.json", "{\n\"a\": 1,\n}")),
              AllOf(HasSubstr("line 3"), HasSubstr("no comma after")));
  EXPECT_THAT(refusalOf(folder.write("short.json", "{\n\"a\": 1,")), HasSubstr("cut short"));
}

TEST_F(OddFile, WithPaddleListsThatDoubleIsRefused) {
  std::string ops = R"({"#": "1.full", "O": [{"%": 1, "TT": {"#": "other"}}]})";
  for (int i = 1; i < 50; ++i) {
    ops += fmt::format(R"(, {{"#": "0.combine", "I": [{{"%": {0}}}, {{"%": {0}}}], "O": [{{"%": {1}}}]}})", i, i + 1);
  }
  const std::string json = R"({"base_code": {"magic": "pir"}, "program": {"regions": [{"blocks": [{"ops": [)" + ops;
  EXPECT_THAT(refusalOf(folder.write("lists.json", json + "]}]}]}}")), HasSubstr("a list into a list"));
}

TEST_F(OddFile, WithAnEndlessChainOfPaddleCallsIsRefused) {
  std::string calls = R"([{"ops": []})";
  for (int i = 0; i < 1000; ++i) calls += fmt::format(R"(, {{"parent": {}, "path": "a", "ops": []}})", i);
  copyEcho();
  EXPECT_THAT(refusalOf(withInserted(kPaddle / "echo.hookscope.zip", "\"calls\":", calls + "], \"rest\":")),
              HasSubstr("more than 128 deep"));
}

TEST_F(OddFile, WithAnEndlessArrayNameIsRefused) {
  writeArrays(folder / "long.pdparams", {{repeated("k", 2000), [] { return Tensor::fromValues({1}, {1}); }}});
  EXPECT_THAT(errorText([&] { readArrays(folder / "long.pdparams"); }), HasSubstr("1024 bytes or more"));
}

TEST_F(OddFile, WithEndlesslyNestedModulesIsRefused) {
  const std::string entry = R"([{"fqn": ")" + repeated("a.", 100'000) + R"(a"}], "rest":)";
  EXPECT_THAT(refusalOf(withInserted(program, "\"module_call_graph\":", entry)), HasSubstr("more than 128 deep"));
}

TEST_F(OddFile, WithEndlessAxesIsRefused) {
  const std::string header = "{'descr': '|u1', 'fortran_order': False, 'shape': (" + repeated("1,", 1000) + ")}";
  EXPECT_THAT(
      refusalOfArray("a.npy", "\x93NUMPY" + toLittleEndian(1, 2) + toLittleEndian(header.size(), 2) + header + "x"),
      HasSubstr("more than 64 axes"));
}

TEST_F(OddFile, ThatRepeatsOneElementEndlesslyIsRefused) {
  const StoredTensor stored{DType::UInt8, {int64_t{1} << 50}, Bytes::from("x"), {0}};
  EXPECT_THAT(errorText([&] { stored.check(); }), HasSubstr("too often"));
}

TEST_F(OddFile, BesideAPaddleProgramCannotBeALinkOutOfItsFolder) {
  for (const char* name : {"echo.pdiparams", "echo.hookscope.zip"}) {
    copyEcho();
    std::filesystem::remove(folder / name);
    const ScratchFolder other;
    std::filesystem::create_symlink(other.write(name, readFile(kPaddle / name)), folder / name);
    EXPECT_THAT(refusalOf(folder / "echo.json"), AllOf(HasSubstr(name), HasSubstr("outside the model's folder")));
    std::filesystem::remove(folder / name);
  }
}

TEST(PaddleModel, OpensInTheHuggingFaceCache) {
  const HubCache cache;
  for (const char* name : {"echo.pdiparams", "echo.hookscope.zip"}) cache.add(name, readFile(kPaddle / name));
  EXPECT_EQ(loadModel(cache.add("echo.json", readFile(kPaddle / "echo.json")))->sites().size(),
            loadModel(kPaddle / "echo.json")->sites().size());
}

TEST(Npy, ThatIsWrittenInPiecesReadsBackWhole) {
  std::vector<double> values(1'100'000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i);
  const Tensor whole = Tensor::fromValues(values, {std::ssize(values)});
  Tensor tail = whole.viewAs({whole.count() - 3}, {1}, 3);
  const ScratchFolder folder;
  writeArrays(folder / "a.npy", {{"", [&] { return tail; }}});
  EXPECT_TRUE(readArray(folder / "a.npy", "").decode().toValues() == tail.toValues());
}

}  // namespace
}  // namespace hookscope
