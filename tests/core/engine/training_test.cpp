#include "core/engine/state_dict.h"
#include "core/formats/arrays.h"
#include "core/formats/checkpoint.h"
#include "core/ops/reduce.h"
#include "tests/core/engine/toy_model.h"
#include "tests/support/error_of.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

std::vector<double> lossesOf(const Trace& trace) {
  EXPECT_NE(trace.result(), nullptr) << failureOf(trace);
  std::vector<double> losses;
  for (const StepEvent& step : trace.steps()) losses.push_back(step.loss);
  return losses;
}

TEST(Training, SgdStepsDownTheGradient) {
  // The weights 2, 3 and 4 have the gradients 12, 8 and 6.
  const Trace trace =
      runSession(toy::chain(),
                 "inputs.x = { values = [1.0] }\nbackward.loss = 'sum(outputs[0])'\ntrain = { steps = 2, lr = 0.125 }");
  EXPECT_THAT(lossesOf(trace), ElementsAre(24, 0.5 * 2 * 3.25));
}

TEST(Training, FirstAdamWStepMovesEachWeightByTheRate) {
  const Trace trace = runSession(toy::chain(),
                                 "inputs.x = { values = [1.0] }\nbackward.loss = 'sum(outputs[0])'\n"
                                 "train = { steps = 2, lr = 0.5, optimizer = 'adamw', weight_decay = 0 }");
  EXPECT_THAT(lossesOf(trace), ElementsAre(24, DoubleNear(1.5 * 2.5 * 3.5, 1e-5)));
}

TEST(Training, TakesTheNextRowsWithLabelsThatOnlyTheLossReads) {
  const Trace trace =
      runSession(toy::chain(),
                 "inputs = { x = { values = [1.0, 2.0, 3.0] }, target = { values = [4.0, 8.0, 2.0] } }\n"
                 "backward.loss = \"sum(outputs[0] - inputs['target'])\"\n"
                 "train = { steps = 3, batch_size = 2, lr = 0 }\n"
                 "[[hook]]\nname = 'h'\nkind = 'forward'\nat = 'layers.0'\nwhen = 'step > 0'\ncapture = 'tensor'");
  EXPECT_THAT(lossesOf(trace), ElementsAre(20 + 40, 70 + 20, 40 + 70));
  EXPECT_THAT(captureOf(trace, "h/layers.0/1/output.0"), ElementsAre(6, 2));
}

TEST(Training, CutsTheExampleWhenNoInputIsGiven) {
  const Trace trace = runSession(fixtureModel("cnn-train.pt2"), "backward.loss = 'outputs[0]'\ntrain.batch_size = 7");
  ASSERT_NE(trace.result(), nullptr) << failureOf(trace);
  EXPECT_THAT(trace.result()->outputs[1].shape, ElementsAre(7, 5));
}

TEST(Training, ReadsWholeInputsOnce) {
  const ScratchFolder folder;
  const Path file = folder / "x.csv";
  writeFileAtomically(file, "1\n");
  const Session session = sessionOf(
      fmt::format("inputs.x = {{ file = '{}' }}\nbackward.loss = 'sum(outputs[0])'\ntrain = {{ steps = 2, lr = 0 }}",
                  file.string()));
  const auto model = toy::chain();
  Trace trace(model->graph.sites);
  Engine(model).run(session, {}, [&](const EventPtr& event) {
    std::filesystem::remove(file);
    trace.add(event);
  });
  EXPECT_THAT(lossesOf(trace), ElementsAre(24, 24));
}

TEST(Training, NeedsNoGradientThatLeadsOnlyToFrozenParameters) {
  const Trace trace =
      runSession(toy::frozenBase(),
                 "inputs.x = { values = [1.0] }\nbackward.loss = 'sum(outputs[0])'\ntrain = { steps = 2, lr = 0.5 }");
  EXPECT_THAT(lossesOf(trace), ElementsAre(2 * 3, 2 * 2));
}

TEST(Training, MovesRunningStatisticsTowardsEachBatch) {
  for (const char* file : {"cnn-train.pt2", "cnn-train-decomposed.pt2"}) {
    const Trace trace = runSession(fixtureModel(file),
                                   "backward.loss = 'outputs[0]'\ntrain.steps = 2\n"
                                   "[[hook]]\nname = 'x'\nkind = 'pre'\nat = 'bn1'\ncapture = 'tensor'\n"
                                   "[[hook]]\nname = 'v'\nkind = 'forward'\nat = 'value:bn1.running_var'\n"
                                   "capture = 'tensor'");
    const std::vector<double> values = captureOf(trace, "x/bn1/0/args.0");
    const std::vector<double> before = captureOf(trace, "v/value:bn1.running_var/0/output.0");
    ASSERT_EQ(before.size(), 8);
    const Tensor images = Tensor::fromValues(values, {3, 8, static_cast<int64_t>(values.size()) / 24});
    std::vector<double> expected = ops::variance(images, {0, 2}, 1).toValues();
    for (size_t i = 0; i < 8; ++i) expected[i] = 0.9 * before[i] + 0.1 * expected[i];
    EXPECT_THAT(captureOf(trace, "v/value:bn1.running_var/1/output.0"), testing::Pointwise(DoubleNear(1e-6), expected))
        << file;
  }
}

TEST(Training, ScalerHalvesAndSkipsUntilTheGradientsFit) {
  // The gradient of x is 24 times the scale, and that of the first weight 12 times: it fits float16 from 4096 down.
  const Trace trace = runSession(toy::chain(),
                                 "inputs.x = { values = [1.0] }\nbackward.loss = 'sum(outputs[0])'\n"
                                 "precision.policy = 'cast-all'\ntrain = { steps = 6, lr = 0.125, scaler = true }",
                                 {.watch = true});
  std::vector<std::pair<double, bool>> steps;
  for (const StepEvent& step : trace.steps()) steps.emplace_back(step.scale, step.skipped);
  EXPECT_THAT(steps, ElementsAre(Pair(65536, true), Pair(32768, true), Pair(16384, true), Pair(8192, true),
                                 Pair(4096, false), Pair(4096, false)));
  EXPECT_THAT(lossesOf(trace), ElementsAre(24, 24, 24, 24, 24, 3.25));
  EXPECT_EQ(trace.at(kRootSite).calls.size(), 1) << "only the newest step's overview is kept";
}

std::map<std::string, double> savedBy(const Session& session, bool useHooks = true) {
  const auto model = toy::chain();
  std::map<std::string, double> saved;
  for (const SavedWeight& entry : stateDictOf(*model, session, weightsOf(*model, session), useHooks)) {
    if (entry.key) saved[*entry.key] = entry.saved.item();
  }
  return saved;
}

std::string stateHook(const std::string& name, const std::string& at, const std::string& edit) {
  return fmt::format("[[hook]]\nname = '{}'\nkind = 'state_dict'\nat = '{}'\nedit = \"{}\"\n", name, at, edit);
}

TEST(StateDict, HooksRunInnermostFirstAndMayRenameOrDrop) {
  const Session session =
      sessionOf(stateHook("outer", ".", "value += 1; key = 'net.' + key") +
                stateHook("inner", "layers.0", "value *= 10") + stateHook("drop", "layers.2", "key = None"));
  EXPECT_THAT(savedBy(session), ElementsAre(Pair("net.layers.0.weight", 21), Pair("net.layers.1.weight", 4)));
  EXPECT_THAT(savedBy(session, false),
              ElementsAre(Pair("layers.0.weight", 2), Pair("layers.1.weight", 3), Pair("layers.2.weight", 4)));
  EXPECT_THAT(errorText([] { savedBy(sessionOf(stateHook("same", ".", "key = 'w'"))); }), HasSubstr("two weights"));
}

class Checkpoint : public testing::TestWithParam<std::string> {
 protected:
  Path save(const std::map<std::string, Tensor>& tensors) {
    std::vector<ArrayToWrite> arrays;
    arrays.reserve(tensors.size());
    for (const auto& entry : tensors) arrays.push_back({entry.first, [&entry] { return entry.second; }});
    writeArrays(folder / ("weights" + GetParam()), arrays);
    return folder / ("weights" + GetParam());
  }

  ScratchFolder folder;
};

TEST_P(Checkpoint, ReachesTheRealParametersWhateverHooksThereAre) {
  Session session = sessionOf("inputs.x = { values = [1.0] }\n" + stateHook("double", ".", "value *= 2"));
  session.checkpoint = save({{"layers.0.weight", Tensor::fromValues({5}, {1}, DType::Float16)},
                             {"layers.1.weight", Tensor::fromValues({1, 1}, {2})},
                             {"head.weight", Tensor::fromValues({1}, {1})}});
  const Trace trace = Engine(toy::chain()).run(session);
  EXPECT_THAT(outputOf(trace), ElementsAre(5 * 3 * 4));
  EXPECT_THAT(trace.result()->warnings,
              ElementsAre(HasSubstr("layers.2.weight"), HasSubstr("[2] in the file"), HasSubstr("head.weight")));
  EXPECT_EQ(savedBy(session)["layers.0.weight"], 10);
  EXPECT_EQ(savedBy(session, false)["layers.0.weight"], 5);
}

TEST_P(Checkpoint, OfAnotherModelIsRefused) {
  const Path path = save({{"head.weight", Tensor::fromValues({1}, {1})}});
  EXPECT_THAT(errorText([&] { loadCheckpoint(*toy::chain(), path); }), HasSubstr("none of its arrays fits"));
}

INSTANTIATE_TEST_SUITE_P(Formats, Checkpoint, testing::Values(".pdparams", ".safetensors", ".npz"));

}  // namespace
}  // namespace hookscope
