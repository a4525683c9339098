#include <gmock/gmock.h>

#include <algorithm>

#include "core/formats/load_model.h"
#include "tests/support/error_of.h"
#include "tests/support/scratch_folder.h"

// How Paddle's files open. What they compute is tested by the sessions in tests/fixtures/paddle.
namespace hookscope {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Key;

Path fixture(const std::string& name) { return Path("tests/fixtures/paddle") / name; }

const Site& siteCalled(const Model& model, const std::string& label) {
  const auto found = std::ranges::find(model.sites(), label, &Site::label);
  if (found == model.sites().end()) fail("there is no {}", label);
  return *found;
}

std::string holderOf(const Model& model, const std::string& label) {
  return model.sites()[siteCalled(model, label).parent].name;
}

const Node& nodeCalled(const Model& model, const std::string& name) {
  const auto found = std::ranges::find(model.graph.nodes, name, &Node::name);
  if (found == model.graph.nodes.end()) fail("there is no {}", name);
  return *found;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const size_t place = text.find(from);
  if (place == std::string::npos) fail("there is no {}", from);
  return text.replace(place, from.size(), to);
}

/// A copy of a fixture's model files, to be damaged.
class PaddleCopy : public testing::Test {
 protected:
  void copy(const std::string& name) const {
    for (const auto& entry : std::filesystem::directory_iterator(fixture(name))) {
      const std::string file = entry.path().filename().string();
      if (file.starts_with("model.")) folder.write(file, readFile(entry.path()));
    }
  }
  std::string failure(const std::string& name) const {
    return errorText([&] { loadModel(folder / name); });
  }

  ScratchFolder folder;
};

TEST(PaddleFiles, OpenByEitherFileTheirFolderOrTheirPrefix) {
  for (const char* name : {"", "model", "model.json", "model.pdiparams"}) {
    EXPECT_EQ(loadModel(fixture("pir/cnn") / name)->path, fixture("pir/cnn/model.json")) << name;
  }
  for (const char* name : {"", "model", "model.pdmodel", "model.pdiparams", "model.pdiparams.info"}) {
    EXPECT_EQ(loadModel(fixture("legacy/cnn") / name)->path, fixture("legacy/cnn/model.pdmodel")) << name;
  }
}

TEST(PaddleFiles, KeepTheirOwnSpellingOfAnOp) {
  const auto pir = loadModel(fixture("pir/cnn"));
  const auto legacy = loadModel(fixture("legacy/cnn"));
  EXPECT_EQ(nodeCalled(*pir, "add_0").type, "pd_op.add");
  EXPECT_EQ(nodeCalled(*legacy, "matmul_v2_1").type, "matmul_v2");
  EXPECT_EQ(nodeCalled(*legacy, "matmul_v2_1").op->canonical, "matmul");
  EXPECT_EQ(siteCalled(*pir, "op:batch_norm_0").plainType, "batch_norm");
  EXPECT_THAT(legacy->format, HasSubstr("Paddle 2.6.2"));
}

TEST(PaddleFiles, HaveTheSameKwargsInBothFormats) {
  for (const char* name : {"pir/gradient-hook-in-order", "legacy/gradient-hook-in-order"}) {
    const auto model = loadModel(fixture(name));
    const Node& scale = nodeCalled(*model, "scale_0");
    EXPECT_THAT(scale.args.keys, ElementsAre("x")) << name;
    ASSERT_NE(scale.kwargs.find("scale"), nullptr) << name;
    EXPECT_EQ(scale.kwargs.find("scale")->constant, Constant(3.0)) << name;
  }
}

TEST(PirLayers, GoByTheirClasses) {
  const auto model = loadModel(fixture("pir/cnn"));
  EXPECT_EQ(siteCalled(*model, holderOf(*model, "op:matmul_1")).type, "Linear");
  EXPECT_EQ(holderOf(*model, "op:conv2d_0"), "Sequential.Conv2D");
  EXPECT_EQ(holderOf(*model, "value:conv2d_0.w_0"), "Sequential.Conv2D");
  EXPECT_THAT(model->notes, Contains(Field(&ModelNote::kind, "plain-export")));
}

TEST(LegacyLayers, AreTheOpsThatReadTheirWeights) {
  const auto model = loadModel(fixture("legacy/cnn"));
  EXPECT_EQ(holderOf(*model, "op:elementwise_add_0"), "stem.0");
  EXPECT_EQ(holderOf(*model, "value:stem.1.weight"), "stem.1");
  // Nothing shows that the activation is still part of it, so its output would be a guess.
  EXPECT_FALSE(siteCalled(*model, "stem").isCalled);
  const auto isMix = [&](const ModuleCall& call) { return model->sites()[call.site].name == "mix"; };
  EXPECT_EQ(std::ranges::count_if(model->graph.calls, isMix), 2);
}

TEST(LegacyOps, ShowTheirSourceLine) {
  const auto model = loadModel(fixture("recurrent-doubling"));
  const std::vector<SourceLine>& source = siteCalled(*model, "op:scale_0").source;
  ASSERT_FALSE(source.empty());
  EXPECT_EQ(source.back().file, "make_paddle_recurrent.py");
  EXPECT_THAT(source.back().code, HasSubstr("scale(before, 2.0)"));
}

TEST(PaddleWeights, CountStoredStatisticsAsBuffers) {
  EXPECT_EQ(siteCalled(*loadModel(fixture("legacy/cnn")), "value:stem.1._mean").role, ValueRole::Buffer);
  const auto pir = loadModel(fixture("pir/cnn"));
  EXPECT_EQ(siteCalled(*pir, "value:batch_norm2d_0.w_1").role, ValueRole::Buffer);
  EXPECT_EQ(siteCalled(*pir, "value:batch_norm2d_0.w_0").role, ValueRole::Parameter);
}

TEST(PaddleWeights, AreInTheOrderOfTheStateDict) {
  const auto model = loadModel(fixture("legacy/cnn"));
  EXPECT_LT(&siteCalled(*model, "value:stem.0.weight"), &siteCalled(*model, "value:stem.0.bias"));
}

TEST(RecurrentOp, BecomesALoopAndSaysSo) {
  const auto model = loadModel(fixture("recurrent-elman"));
  const Node& node = nodeCalled(*model, "recurrent_0");
  EXPECT_EQ(node.kind, Node::Kind::Loop);
  EXPECT_THAT(model->notes,
              Contains(AllOf(Field(&ModelNote::text, HasSubstr("Loop")), Field(&ModelNote::site, node.site))));
}

TEST(FusedOps, ShowWhatIsInside) {
  const auto model = loadModel(fixture("pir/fused"));
  std::vector<std::string> labels;
  for (const Site& site : model->sites()) labels.push_back(site.label());
  EXPECT_THAT(labels, IsSupersetOf({"op:fused_attention_0/qkv", "op:fused_attention_0/softmax",
                                    "op:fused_attention_1/layer_norm", "op:fused_feedforward_0/activation"}));
  EXPECT_THAT(opsWithoutGradient(model->graph), IsEmpty());
}

TEST_F(PaddleCopy, OpensWithAnUnknownOpAndNamesIt) {
  copy("pir/cnn");
  folder.write("model.json", replaced(readFile(folder / "model.json"), "\"1.relu\"", "\"3.my_relu\""));
  EXPECT_THAT(unknownOps(loadModel(folder.path())->graph), ElementsAre(Key("custom_op.my_relu")));
}

TEST_F(PaddleCopy, CountsAnOpWithAnUnknownOperandAsUnknown) {
  copy("legacy/cnn");
  folder.write("model.pdmodel", replaced(readFile(folder / "model.pdmodel"), "Filter", "Folder"));
  EXPECT_THAT(unknownOps(loadModel(folder.path())->graph), ElementsAre(Key("conv2d")));
}

TEST_F(PaddleCopy, NamesTheMissingFileOfAPair) {
  copy("pir/cnn");
  std::filesystem::rename(folder / "model.pdiparams", folder / "other.pdiparams");
  EXPECT_THAT(failure("model.json"), HasSubstr("there is no model.pdiparams"));
  EXPECT_THAT(failure("other.pdiparams"), HasSubstr("no other.json or other.pdmodel"));
}

TEST_F(PaddleCopy, RefusesWeightsThatAreCutShortOrAnotherModels) {
  copy("pir/cnn");
  const std::string weights = readFile(folder / "model.pdiparams");
  folder.write("model.pdiparams", weights.substr(0, weights.size() - 1));
  EXPECT_THAT(failure("model.json"),
              AllOf(HasSubstr("model.pdiparams"), HasSubstr("linear_0.w_0"), HasSubstr("ends too early")));
  folder.write("model.pdiparams", weights + weights);
  EXPECT_THAT(failure("model.json"), HasSubstr("bytes are left"));
  folder.write("model.pdiparams", readFile(fixture("pir/bert/model.pdiparams")));
  EXPECT_THAT(failure("model.json"), HasSubstr("the program expects [4]"));
}

TEST_F(PaddleCopy, RefusesAProgramThatIsCutShortAnywhere) {
  for (const char* name : {"pir/nested/model.json", "legacy/nested/model.pdmodel"}) {
    copy(Path(name).parent_path().string());
    const std::string file = Path(name).filename().string();
    const std::string program = readFile(fixture(name));
    // The end of a legacy file holds only versions.
    for (size_t size = 1; size < program.size() * 9 / 10; size += 97) {
      folder.write(file, program.substr(0, size));
      ASSERT_THAT(failure(file), HasSubstr(file)) << size;
    }
  }
}

TEST_F(PaddleCopy, OpensWithoutNamesThatCannotBeRead) {
  copy("legacy/cnn");
  folder.write("model.pdiparams.info",
               "\x80\x02"
               "cos\nsystem\n.");
  const auto model = loadModel(folder.path());
  EXPECT_EQ(siteCalled(*model, "value:linear_0.w_0").role, ValueRole::Parameter);
  EXPECT_THAT(model->notes, Contains(Field(&ModelNote::text, HasSubstr("os.system"))));
}

TEST_F(PaddleCopy, TellsOtherJsonFromAProgram) {
  folder.write("config.json", R"({"layers": 2})");
  EXPECT_THAT(failure("config.json"), HasSubstr("not a Paddle program"));
  EXPECT_THAT(failure(""), HasSubstr("holds no Paddle program"));
  copy("pir/cnn");
  EXPECT_EQ(loadModel(folder.path())->path, folder / "model.json");
  folder.write("second.json", readFile(folder / "model.json"));
  EXPECT_THAT(failure(""), HasSubstr("model.json, second.json"));
}

}  // namespace
}  // namespace hookscope
