#include <gmock/gmock.h>

#include <cmath>

#include "core/analysis/compare/comparison.h"
#include "core/analysis/compare/sweep.h"
#include "core/engine/engine.h"
#include "core/formats/load_model.h"
#include "core/session/session_file.h"
#include "tests/support/error_of.h"
#include "tests/support/scratch_folder.h"

namespace hookscope::compare {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

double errorBetween(const std::vector<double>& a, const std::vector<double>& b) {
  return differenceBetween(Tensor::fromValues(a, {std::ssize(a)}), Tensor::fromValues(b, {std::ssize(b)})).error;
}

TEST(Difference, CountsNanInfinityAndMasksRightly) {
  EXPECT_EQ(errorBetween({4, NAN, -INFINITY}, {3, NAN, -INFINITY}), 0.25);
  EXPECT_EQ(errorBetween({4, -3e38}, {3, -65504}), 0.25);
  EXPECT_EQ(errorBetween({4, -65504}, {3, -65504}), 0.25);
  EXPECT_EQ(errorBetween({4, -1e9}, {3, -INFINITY}), 0.25);
  EXPECT_EQ(errorBetween({4, -1e5}, {4, -INFINITY}), INFINITY);
  EXPECT_EQ(errorBetween({4, INFINITY}, {4, NAN}), INFINITY);
  EXPECT_EQ(errorBetween({0, 0}, {0, 1e-9}), 1);
  EXPECT_EQ(differenceBetween(Tensor::fromInts({30000}, {1}), Tensor::fromInts({30001}, {1})).error, 1);
}

std::string hook(const std::string& kind, const std::string& at, const std::string& edit,
                 const std::string& name = "h") {
  return fmt::format("[[hook]]\nname = '{}'\nkind = '{}'\nat = '{}'\nedit = '{}'\n", name, kind, at, edit);
}

const std::string kLoss = "backward = { loss = 'sum(outputs[0] ** 2)', keep = ['**'] }\n";
const std::string kOtherDigits = "inputs.digits = { values = [[9, 9, 3, 0, 0, 7, 1, 1], [5, 5, 5, 6, 6, 6, 0, 0]] }\n";

class TwoRuns : public testing::Test {
 protected:
  Session session(const std::string& text, const std::string& name = "own.hooks.toml") const {
    return openSession(folder.write(name, fmt::format("model = '{}'\n{}", model->path.string(), text)));
  }

  Comparison between(const std::string& a, const std::string& b) const {
    return compareRuns(recordRun(model, session(a)), recordRun(model, session(b)));
  }

  std::string firstDivergence(const std::string& a, const std::string& b) const {
    const Comparison comparison = between(a, b);
    if (!comparison.first) return "none";
    const ComparedTensor& row = comparison.tensors[comparison.first->tensor];
    return (comparison.first->phase == Phase::Backward ? "gradient of " : "") +
           (row.kind == SiteKind::Op ? row.module : row.label);
  }

  std::string failureOf(const Session& failing) const {
    const Trace trace = Engine(model).run(failing);
    return trace.failure() != nullptr ? trace.failure()->error.what() : "(no failure)";
  }

  static std::vector<double> outputOf(const Trace& trace) {
    if (trace.failure() != nullptr) throw Error(trace.failure()->error);
    return trace.result()->outputs[0].values->load().toValues();
  }

  ScratchFolder folder;
  std::shared_ptr<const Model> model = loadModel(absolute(Path("resources/examples/tiny-transformer.pt2")));
};

TEST_F(TwoRuns, RoundingIsNoDivergence) {
  EXPECT_EQ(firstDivergence("", "precision = { policy = 'torch-cuda', dtype = 'float16' }"), "none");
  EXPECT_EQ(firstDivergence(kLoss, kLoss + hook("forward", "embedding", "output = output * 3 / 3")), "none");
  EXPECT_EQ(firstDivergence(kLoss, "backward = { loss = 'sum(outputs[0] ** 2)', loss_scale = 1024 }"), "none");
}

TEST_F(TwoRuns, TheChangeIsBlamedAndNotWhatInheritsIt) {
  EXPECT_EQ(firstDivergence("", kOtherDigits), "value:digits");
  EXPECT_EQ(firstDivergence("", hook("forward", "blocks.1.mlp", "output = 0")), "blocks.1.mlp");
  EXPECT_EQ(firstDivergence("", hook("forward", "value:blocks.0.mlp.2.weight", "output *= 2")), "blocks.0.mlp.2");
  EXPECT_EQ(firstDivergence(kLoss, kLoss + hook("gradient", "blocks.1.mlp", "grad *= 2")), "gradient of blocks.1.mlp");
  EXPECT_THAT(between("", hook("forward", "blocks.0.mlp.1", "output[0, 0, 0] = nan")).summary(),
              AllOf(HasSubstr("blocks.0.mlp.1: 1 value is NaN"), HasSubstr("Hook \"h\"")));
}

TEST_F(TwoRuns, AGradientThatReachesATensorInOnlyOneRunDiverges) {
  const std::string loss = "backward.loss = 'sum(outputs[0] ** 2)'\n";
  const std::string cut = hook("forward", "blocks.0", "output = detach(output)");
  EXPECT_THAT(firstDivergence(loss, loss + cut), StartsWith("gradient of blocks.0"));
  EXPECT_THAT(firstDivergence(loss + cut, loss), StartsWith("gradient of blocks.0"));
  EXPECT_EQ(firstDivergence(loss + cut, loss + cut), "none");
}

TEST_F(TwoRuns, ADifferenceThatHealsIsNotBlamedEvenBeforeARealOne) {
  const std::string healing =
      hook("forward", "blocks.0.mlp.0", "output *= 4", "up") + hook("pre", "blocks.0.mlp.1", "args[0] /= 4", "down");
  EXPECT_THAT(between("", healing).summary(), AllOf(HasSubstr("No divergence"), HasSubstr("1 module has")));
  EXPECT_EQ(firstDivergence("", healing + hook("forward", "blocks.1.attention", "output = 0")), "blocks.1.attention");
}

TEST(TwoFiles, BothOnnxExportsOfAModelAgree) {
  Session a = openSession("tests/fixtures/onnx/files/tower-dynamo.onnx");
  Session b = openSession("tests/fixtures/onnx/files/tower-legacy.onnx");
  const auto modelA = loadModelOf(a);
  const auto modelB = loadModelOf(b);
  shareInputs(*modelA, a, *modelB, b);
  EXPECT_THAT(compareRuns(recordRun(modelA, a), recordRun(modelB, b)).summary(), HasSubstr("No divergence"));
}

TEST_F(TwoRuns, AReusedRunFollowsTheOtherSessionsFile) {
  const Session patched =
      session("compare.with = 'other.hooks.toml'\n" + hook("forward", "blocks.1", "output = other"));
  Engine engine(model);
  for (const std::string& text : {kOtherDigits, hook("forward", "embedding", "output *= 2")}) {
    const Session other = session(text, "other.hooks.toml");
    EXPECT_EQ(outputOf(engine.run(patched, {.reuse = true})), outputOf(Engine(model).run(other)));
  }
  EXPECT_EQ(engine.run(patched, {.reuse = true}).result()->opsRun, 0);
}

TEST_F(TwoRuns, PatchingSaysWhatIsMissing) {
  const std::string patch = hook("forward", "blocks.0", "output = other");
  EXPECT_THAT(failureOf(session(patch)), AllOf(HasSubstr("own.hooks.toml:6"), HasSubstr("[compare]")));
  EXPECT_THAT(failureOf(session("compare.with = 'own.hooks.toml'\n" + patch)), HasSubstr("names this session itself"));
  session("compare.with = 'own.hooks.toml'", "back.hooks.toml");
  EXPECT_THAT(failureOf(session("compare.with = 'back.hooks.toml'\n" + patch)),
              HasSubstr("own.hooks.toml → back.hooks.toml → own.hooks.toml"));
  EXPECT_THAT(failureOf(session("compare.with = 'gone.hooks.toml'\n" + patch)), HasSubstr("gone.hooks.toml"));
  session("", "plain.hooks.toml");
  EXPECT_THAT(failureOf(session(kLoss + "compare.with = 'plain.hooks.toml'\n" + hook("gradient", ".", "grad = other"))),
              HasSubstr("has no loss"));
}

TEST_F(TwoRuns, ASweepKeepsWhatItHasWhenCancelledAndNotesSitesThatFail) {
  const Session ablate = session(kLoss + hook("forward", "blocks.0.mlp.*", "output[..., 60] = 0"));
  const Sweep whole = sweepHook(model, ablate, "h", "");
  ASSERT_EQ(whole.points.size(), 3);
  EXPECT_NE(whole.points[0].value.value_or(whole.baseline), whole.baseline);
  EXPECT_THAT(whole.points[2].failure, HasSubstr("60"));

  Cancellation cancellation;
  const auto cancelAfterOne = [&](const Sweep& sweep) {
    if (!sweep.points.empty()) cancellation.cancel();
  };
  EXPECT_EQ(sweepHook(model, ablate, "h", "", cancellation, cancelAfterOne).points.size(), 1);
  EXPECT_THAT(errorText([&] { sweepHook(model, ablate, "h", "outputs[0]"); }), HasSubstr("must be one number"));
  EXPECT_THAT(errorText([&] { sweepHook(model, ablate, "g", ""); }), HasSubstr("no hook \"g\""));
}

TEST_F(TwoRuns, ASweepOfAGradientHookMeasuresAGradient) {
  const Sweep sweep = sweepHook(model, session(kLoss + hook("gradient", "blocks.*", "grad *= 2")), "h",
                                "norm(grads['blocks.1.mlp.0.weight'])");
  EXPECT_EQ(sweep.points[0].value, sweep.baseline);
  EXPECT_EQ(sweep.points[1].value, 2 * sweep.baseline);
}

}  // namespace
}  // namespace hookscope::compare
