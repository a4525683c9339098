#include <gmock/gmock.h>

#include "core/formats/load_model.h"
#include "tests/support/error_of.h"
#include "tests/support/hub_cache.h"
#include "tests/support/repeated.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}
std::string field(int tag, uint64_t number) { return varint(tag << 3) + varint(number); }
std::string field(int tag, const std::string& bytes) { return varint(tag << 3 | 2) + varint(bytes.size()) + bytes; }

std::string node(const std::string& type, const std::string& input, const std::string& output,
                 const std::string& name = "") {
  return field(1, field(1, input) + field(2, output) + field(3, name) + field(4, type));
}

/// An initializer called `w`.
std::string weight(uint64_t dtype, uint64_t count, const std::string& data) {
  return field(5, field(1, count) + field(2, dtype) + field(8, "w") + data);
}

std::string external(const std::string& location, const std::string& offset = "0") {
  return field(13, field(1, "location") + field(2, location)) + field(13, field(1, "offset") + field(2, offset)) +
         field(14, 1);
}

/// From the input `x` to the output `y`.
std::string modelOf(const std::string& graph) {
  return field(7, graph + field(11, field(1, "x")) + field(12, field(1, "y"))) + field(8, field(2, 17));
}

class OnnxFile : public testing::Test {
 protected:
  std::shared_ptr<const Model> load(const std::string& graph) {
    return loadModel(folder.write("net.onnx", modelOf(graph)));
  }
  std::string refusalOf(const std::string& graph) {
    return errorOf([&] { load(graph); }).what();
  }

  ScratchFolder folder;
  const std::string readsWeight = node("Relu", "w", "y");
  const std::string twoFloats{"\0\0\x80\x3f\0\0\0\x40", 8};
};

std::vector<std::string> callsOf(const Model& model) {
  std::vector<std::string> names;
  names.reserve(model.graph.calls.size());
  for (const ModuleCall& call : model.graph.calls) names.push_back(model.sites()[call.site].name);
  return names;
}

TEST_F(OnnxFile, ThatIsCutShortOrDamagedAnywhereFailsOrOpensButNeverCrashes) {
  const std::string whole = readFile("tests/fixtures/onnx/files/control-flow.onnx");
  int refused = 0;
  for (size_t at = 1; at < whole.size(); at += 5) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ 0x0B);
    for (const std::string& bytes : {whole.substr(0, at), damaged}) {
      try {
        loadModel(folder.write("net.onnx", bytes));
      } catch (const Error& problem) {
        EXPECT_THAT(problem.what(), HasSubstr("net.onnx"));
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, whole.size() / 5);
}

TEST_F(OnnxFile, WithTooFewBytesForATensorNamesIt) {
  EXPECT_THAT(refusalOf(readsWeight + weight(1, 1ULL << 40, field(9, twoFloats))),
              AllOf(HasSubstr("\"w\""), HasSubstr("too few")));
}

TEST_F(OnnxFile, ReadsExternalDataAtItsOffset) {
  folder.write("net.data", "skip" + twoFloats);
  const auto model = load(readsWeight + weight(1, 2, external("net.data", "4")));
  EXPECT_THAT(model->weights.get(model->graph.nodes[0].args.items[0].leaf).toValues(), ElementsAre(1, 2));
}

TEST_F(OnnxFile, NamesExternalDataThatIsMissing) {
  EXPECT_THAT(refusalOf(readsWeight + weight(1, 2, external("gone.data"))), HasSubstr("gone.data"));
}

TEST_F(OnnxFile, RefusesExternalDataOutsideItsFolder) {
  const ScratchFolder other;
  const Path outside = other.write("private.data", twoFloats);
  std::filesystem::create_symlink(outside, folder / "link.data");
  for (const Path& location : {outside, outside.lexically_relative(folder.path()), Path("link.data")}) {
    EXPECT_THAT(refusalOf(readsWeight + weight(1, 2, external(location.string()))),
                HasSubstr("outside the model's folder"));
  }
}

TEST_F(OnnxFile, RefusesExternalDataInALinkedFolder) {
  const ScratchFolder other;
  other.write("private.data", twoFloats);
  std::filesystem::create_directory_symlink(other.path(), folder / "data");
  for (const char* location : {"data/private.data", "data\\private.data", "data/../../private.data"}) {
    EXPECT_THAT(refusalOf(readsWeight + weight(1, 2, external(location))), HasSubstr("outside the model's folder"));
  }
}

TEST_F(OnnxFile, OpensInTheHuggingFaceCache) {
  const HubCache cache;
  cache.add("onnx/net.data", twoFloats);
  const auto model = loadModel(cache.add("onnx/net.onnx", modelOf(readsWeight + weight(1, 2, external("net.data")))));
  EXPECT_THAT(model->weights.get(model->graph.nodes[0].args.items[0].leaf).toValues(), ElementsAre(1, 2));
}

/// A node without its tag, which differs between a graph and a function.
std::string call(const std::string& type, const std::string& input, const std::string& output,
                 const std::string& attributes = "") {
  return field(1, input) + field(2, output) + field(4, type) + attributes;
}

/// `F0` has the nodes `body("F1")`, and so on; the last has the one node `innermost`.
std::string modelOfFunctions(int count, const std::function<std::string(const std::string&)>& body,
                             const std::string& innermost, const std::string& attributes = "") {
  std::string model = modelOf(field(1, call("F0", "x", "y", attributes)));
  for (int i = 0; i <= count; ++i) {
    model += field(25, field(1, fmt::format("F{}", i)) + field(4, "x") + field(5, "y") +
                           (i < count ? body(fmt::format("F{}", i + 1)) : field(7, innermost)));
  }
  return model;
}

TEST_F(OnnxFile, RefusesFunctionsThatUnfoldWithoutBounds) {
  const auto refusal = [&](const std::string& model) {
    return errorOf([&] { loadModel(folder.write("net.onnx", model)); }).message();
  };
  const auto twice = [](const std::string& next) {
    return field(7, call(next, "x", "t")) + field(7, call(next, "t", "y"));
  };
  const std::string relu = call("Relu", "x", "y");
  EXPECT_EQ(loadModel(folder.write("small.onnx", modelOfFunctions(3, twice, relu)))->graph.nodes.size(), 8);
  EXPECT_THAT(refusal(modelOfFunctions(40, twice, relu)), HasSubstr("to more than"));
  EXPECT_THAT(refusal(modelOfFunctions(1, twice, call("F0", "x", "y"))), HasSubstr("more than 64 deep"));
  const std::string longList = field(5, field(1, "k") + field(8, std::string(20'000, '\1')));
  EXPECT_THAT(refusal(modelOfFunctions(16, twice, relu + longList)), HasSubstr("more than 1 GiB"));

  const std::string documented = field(5, field(1, "k") + field(13, std::string(1 << 20, 'a')));
  const auto graphAttribute = [](const std::string& graph) { return field(5, field(1, "g") + field(6, graph)); };
  const auto doubling = [&](const std::string& next) {
    const std::string holder = field(1, call("Hold", "x", "y", field(5, field(1, "g") + field(21, "g"))));
    return field(7, call(next, "x", "y", graphAttribute(holder + holder)));
  };
  EXPECT_THAT(refusal(modelOfFunctions(40, doubling, relu, graphAttribute(field(1, relu + documented)))),
              HasSubstr("more than 1 GiB"));
}

TEST_F(OnnxFile, RefusesANameOfEndlessParts) {
  EXPECT_THAT(refusalOf(node("Relu", "x", "y", repeated("/a", 100'000))), HasSubstr("more than 512 parts"));
}

TEST_F(OnnxFile, WithAForeignDTypeOpensAndNamesIt) {
  const auto model = load(readsWeight + weight(17, 2, field(9, "ab")));
  EXPECT_THAT(model->notes, Contains(Field(&ModelNote::text, HasSubstr("float8e4m3fn"))));
}

TEST_F(OnnxFile, WidensFourBitIntegers) {
  const auto model = load(node("DequantizeLinear", "w", "y") + weight(22, 3, field(9, "\x7F\x08")));
  EXPECT_THAT(model->weights.get(model->graph.nodes[0].args.items[0].leaf).toInts(), ElementsAre(-1, 7, -8));
}

TEST_F(OnnxFile, WithAnUnknownOpOpensAndListsIt) {
  const auto model = load(node("FancyGate", "x", "y"));
  EXPECT_EQ(model->sites()[unknownOps(model->graph).at("FancyGate").at(0)].name, "FancyGate_0");
  EXPECT_THAT(model->notes, Contains(Field(&ModelNote::kind, "no-kwargs")));
}

TEST_F(OnnxFile, WithACycleOrAMissingValueSaysSo) {
  EXPECT_THAT(refusalOf(node("Relu", "y", "h") + node("Relu", "h", "y")), HasSubstr("cycle"));
  EXPECT_THAT(refusalOf(node("Relu", "lost", "y")), HasSubstr("\"lost\""));
}

TEST_F(OnnxFile, GathersTheScatteredNodesOfACall) {
  const auto model = load(node("Relu", "x", "a", "/left/Relu") + node("Relu", "x", "b", "/right/Relu") +
                          node("Neg", "a", "y", "/left/Neg"));
  EXPECT_THAT(callsOf(*model), ElementsAre(".", "left", "right"));
  EXPECT_EQ(model->graph.nodes[1].name, "/left/Neg");
}

TEST_F(OnnxFile, SplitsACallWhoseResultComesBackToIt) {
  const auto model =
      load(node("Relu", "x", "a", "/m/Relu") + node("Abs", "a", "b", "/Abs") + node("Neg", "b", "y", "/m/Neg"));
  EXPECT_THAT(callsOf(*model), ElementsAre(".", "m", "m"));
}

TEST_F(OnnxFile, KeepsTheNodesThatOptimizersAddInTheirModules) {
  const auto model = load(node("Relu", "x", "a", "/norm/Mul/LayerNormFusion/") +
                          node("DynamicQuantizeLinear", "a", "b", "/norm/Add_output_0_QuantizeLinear") +
                          node("Neg", "b", "y", "/fc/MatMul_quant"));
  EXPECT_THAT(callsOf(*model), ElementsAre(".", "norm", "fc"));
  EXPECT_EQ(model->sites()[model->sites()[model->graph.nodes[1].site].parent].name, "fc");
}

TEST_F(OnnxFile, GivesAModuleNoResultThatTheExporterOnlyShares) {
  const auto model = load(node("Identity", "x", "same", "/first/Identity") + node("Relu", "same", "a", "/first/Relu") +
                          node("Neg", "same", "b", "/second/Neg") + node("Abs", "a", "y", "/Abs"));
  ASSERT_THAT(callsOf(*model), ElementsAre(".", "first", "second"));
  const std::vector<ValueId> results = model->graph.calls[1].result.leaves();
  ASSERT_EQ(results.size(), 1);
  EXPECT_EQ(model->graph.values[results[0]].name, "a");
}

TEST(OnnxExport, PutsAWeightThatLostItsNameUnderTheModuleThatReadsIt) {
  const auto model = loadModel("tests/fixtures/onnx/files/tower-legacy.onnx");
  std::vector<std::string> owners;
  for (const Site& site : model->sites()) {
    if (site.name.starts_with("onnx::MatMul")) owners.push_back(model->sites()[site.parent].name);
  }
  EXPECT_THAT(owners, testing::IsSupersetOf({"stem.0", "twice.fc", "head"}));
}

}  // namespace
}  // namespace hookscope
