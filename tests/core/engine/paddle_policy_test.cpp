#include <cmath>

#include "core/formats/load_model.h"
#include "core/session/session_file.h"
#include "tests/core/engine/toy_model.h"

// tests/fixtures/paddle_layers and tests/frameworks compare the policy with Paddle's own AMP pass.
namespace hookscope {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string policy(const std::string& options) { return "[precision]\npolicy = 'paddle'\n" + options + "\n"; }

/// The dtype that a module answers in.
DType dtypeAt(const std::string& module, const std::string& options,
              const Path& file = "tests/fixtures/models/files/bert.pt2") {
  const Trace trace =
      runSession(loadModel(file), policy(options) + "[[hook]]\nname = 'h'\nkind = 'forward'\nat = '" + module + "'");
  EXPECT_NE(trace.result(), nullptr) << failureOf(trace);
  return trace.all().hooks.at(0)->captures.at(0).handed.dtype;
}

TEST(PaddlePolicy, KnowsPyTorchsOpsByPaddlesNames) {
  const std::string linear = "encoder.layer.0.intermediate.dense";
  const std::string gelu = "encoder.layer.0.intermediate";
  EXPECT_EQ(dtypeAt(linear, "level = 'OD'"), DType::Float16);
  EXPECT_EQ(dtypeAt(gelu, "level = 'OD'"), DType::Float32);
  EXPECT_EQ(dtypeAt(gelu, "level = 'O1'"), DType::Float16);
  EXPECT_EQ(dtypeAt(linear, "custom_black_list = ['matmul_v2']"), DType::Float32);
  EXPECT_EQ(dtypeAt("embeddings.LayerNorm", "custom_white_list = ['layer_norm']"), DType::Float16);
  EXPECT_EQ(dtypeAt("embeddings.word_embeddings", "level = 'O2'\nuse_promote = false"), DType::Float32);
  EXPECT_EQ(dtypeAt("embeddings", "level = 'O2'\nuse_promote = false"), DType::Float16);
}

TEST(PaddlePolicy, KnowsOnnxOpsByPaddlesNames) {
  const Path tower = "tests/fixtures/onnx/files/tower-legacy.onnx";
  EXPECT_EQ(dtypeAt("stem.0", "level = 'O1'", tower), DType::Float16);
  EXPECT_EQ(dtypeAt("stem.0", "custom_black_list = ['matmul_v2']", tower), DType::Float32);
  EXPECT_EQ(dtypeAt("embed", "level = 'O2'", tower), DType::Float32);
  EXPECT_EQ(dtypeAt("blocks.0.ln", "level = 'O1'", tower), DType::Float32);
  // The GELU before it is spelt out with float32 constants, which must not promote.
  EXPECT_EQ(dtypeAt("blocks.0.ln", "level = 'O2'", tower), DType::Float16);
}

TEST(PaddlePolicy, RefusesANameOnBothCustomLists) {
  const Trace trace = runSession(fixtureModel("bert.pt2"),
                                 policy("custom_white_list = ['gelu', 'tanh']\ncustom_black_list = ['tanh']"));
  EXPECT_THAT(failureOf(trace), AllOf(HasSubstr("toy.hooks.toml:4:"), HasSubstr("\"tanh\" is on both")));
}

TEST(PaddlePolicy, WarnsOfListedNamesThatLookLikeSlips) {
  const Trace trace =
      runSession(fixtureModel("bert.pt2"), policy("custom_black_list = ['add', 'layer_nrom', 'conv2d', 'gelu']"));
  ASSERT_NE(trace.result(), nullptr) << failureOf(trace);
  EXPECT_THAT(trace.result()->warnings,
              ElementsAre(HasSubstr("Did you mean \"elementwise_add\""), HasSubstr("Did you mean \"layer_norm\"")));
}

TEST(PaddlePolicy, O2EntersAWeightsCastOnlyIfItDoesNotFit) {
  const std::string start = "inputs.x = { values = [1.0] }\n" + policy("level = 'O2'");
  const Trace fitting = runSession(toy::chain(), start);
  for (const CastEvent* cast : fitting.all().casts) EXPECT_EQ(cast->from, DType::Float16) << cast->reason;

  const auto model = std::make_shared<Model>(*toy::chain());
  for (ValueId id = 0; id < model->graph.values.size(); ++id) {
    if (model->graph.values[id].name == "layers.1.weight") model->weights.set(id, Tensor::fromValues({1e5}, {1}));
  }
  const Trace overflowing = runSession(model, start);
  EXPECT_THAT(outputOf(overflowing), ElementsAre(INFINITY));
  std::vector<std::string> blamed;
  for (const CastEvent* cast : overflowing.all().casts) {
    if (cast->loss.overflowed > 0) blamed.push_back(cast->value);
  }
  EXPECT_THAT(blamed, ElementsAre("layers.1.weight"));
}

class PaddleExample : public testing::TestWithParam<const char*> {};

TEST_P(PaddleExample, RunsAndMeetsItsExpectations) {
  const Session session = openSession(fmt::format("resources/examples/paddle-{}.hooks.toml", GetParam()));
  const Trace trace = Engine(loadModelOf(session)).run(session);
  ASSERT_NE(trace.result(), nullptr) << failureOf(trace);
  EXPECT_THAT(trace.result()->warnings, IsEmpty());
  for (const auto& expectation : trace.result()->expectations) EXPECT_TRUE(expectation.passed) << expectation.that;
}

INSTANTIATE_TEST_SUITE_P(Bundled, PaddleExample,
                         testing::Values("kwargs", "gradient-hooks", "recurrent", "state-dict", "bert-amp"));

}  // namespace
}  // namespace hookscope
