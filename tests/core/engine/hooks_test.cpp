#include "tests/core/engine/toy_model.h"

namespace hookscope {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const std::string kMixerInputs = "inputs = { x = { values = [1.0] }, y = { values = [10.0] } }\n";
const std::string kChainInput = "inputs.x = { values = [1.0, 2.0] }\n";
const std::string kSumLoss = "backward = { loss = 'sum(outputs[0])', keep = ['x', 'layers.**'] }\n";

std::string hook(const std::string& kind, const std::string& at, const std::string& rest,
                 const std::string& name = "h") {
  return fmt::format("[[hook]]\nname = '{}'\nkind = '{}'\nat = '{}'\n{}\n", name, kind, at, rest);
}

TEST(PreHook, EditOfAKwargReachesOnlyThatCall) {
  const Trace trace =
      runSession(toy::mixer(), kMixerInputs + hook("pre", "mix", "with_kwargs = true\nedit = \"kwargs['y'] *= 2\""));
  EXPECT_THAT(outputOf(trace, 0), ElementsAre(21));
  EXPECT_THAT(outputOf(trace, 1), ElementsAre(-9));
}

TEST(PreHook, CapturesWhatItWasHandedAndPassesItsEditOn) {
  const Trace trace =
      runSession(toy::mixer(), kMixerInputs + hook("pre", "mix", "edit = 'args[0] *= 2'\ncapture = 'tensor'", "a") +
                                   hook("pre", "mix", "capture = 'tensor'", "b"));
  EXPECT_THAT(captureOf(trace, "a/mix/0/args.0"), ElementsAre(1));
  EXPECT_THAT(captureOf(trace, "b/mix/0/args.0"), ElementsAre(2));
  EXPECT_EQ(trace.all().hooks[0]->captures.size(), 1) << "without with_kwargs it sees no kwargs";
}

TEST(PreHook, NumberFillsTheTensorThatItReplaces) {
  EXPECT_THAT(outputOf(runSession(toy::chain(), kChainInput + hook("pre", "layers.2", "edit = 'args[0] = 5'"))),
              ElementsAre(20, 20));
}

TEST(PreHook, RefusesWhatTheFileCannotHonour) {
  const auto refusal = [](const std::string& rest) {
    return failureOf(runSession(toy::mixer(), kMixerInputs + hook("pre", "mix", rest)));
  };
  EXPECT_THAT(refusal("edit = \"kwargs['y'] *= 2\""), AllOf(HasSubstr("toy.hooks.toml:6"), HasSubstr("with_kwargs")));
  EXPECT_THAT(refusal("with_kwargs = true\nedit = \"kwargs['bias'] = 4\""), HasSubstr("baked into the file"));
  EXPECT_THAT(refusal("with_kwargs = true\nedit = \"k = 'bias'; kwargs[k] = 4\""), HasSubstr("baked into the file"));
  EXPECT_THAT(refusal("with_kwargs = true\nedit = \"kwargs['y'] = None\""), HasSubstr("must stay a tensor"));
  EXPECT_THAT(refusal("with_kwargs = true\nedit = \"kwargs['bais'] = 0\""), HasSubstr("Did you mean \"bias\""));
  EXPECT_THAT(refusal("edit = 'args[0] = outptu'"), HasSubstr("there is no \"outptu\""));
}

TEST(ForwardHook, LatestPrependedRunsFirst) {
  const Trace trace =
      runSession(toy::mixer(), kMixerInputs + hook("forward", "mix", "edit = 'output += 1'\nprepend = true", "a") +
                                   hook("forward", "mix", "edit = 'output *= 2'\nprepend = true", "b"));
  EXPECT_THAT(outputOf(trace), ElementsAre(23));
}

TEST(ForwardHook, MayNotAssignTheArguments) {
  EXPECT_THAT(failureOf(runSession(toy::mixer(), kMixerInputs + hook("forward", "mix", "edit = 'args[0] = 0'"))),
              HasSubstr("not assigned"));
}

TEST(ForwardHook, EditsAWeightOrAnInputForEveryReader) {
  const Trace trace = runSession(
      toy::chain(), kChainInput + kSumLoss + hook("forward", "value:layers.1.weight", "edit = 'output *= 2'", "a") +
                        hook("forward", "value:x", "edit = 'output += 1'", "b"));
  EXPECT_THAT(outputOf(trace), ElementsAre(96, 144));
  EXPECT_THAT(gradientOf(trace, "layers.1.weight"), ElementsAre(80));
}

TEST(ForwardHook, WithAlwaysCallRunsWhenTheCallFails) {
  const Trace trace =
      runSession(toy::mixer(), "inputs = { x = { values = [1.0, 2.0] }, y = { values = [1.0, 2.0, 3.0] } }\n" +
                                   hook("forward", "mix", "always_call = true", "a") + hook("forward", "mix", "", "b"));
  EXPECT_THAT(failureOf(trace), AllOf(HasSubstr("op add_0"), HasSubstr("in mix"), HasSubstr("do not broadcast")));
  ASSERT_EQ(trace.all().hooks.size(), 1);
  EXPECT_EQ(trace.all().hooks[0]->name, "a");
}

TEST(GradientHook, ChainsInOrderAndFlowsUpstream) {
  const Trace trace =
      runSession(toy::chain(), kChainInput + kSumLoss + hook("gradient", "layers.1", "edit = 'grad += 1'", "a") +
                                   hook("gradient", "layers.1", "edit = 'grad *= 2'\ncapture = 'tensor'", "b"));
  EXPECT_THAT(captureOf(trace, "b/layers.1/0/grad.0"), ElementsAre(5, 5));
  EXPECT_THAT(gradientOf(trace, "x"), ElementsAre(60, 60));
  EXPECT_THAT(gradientOf(trace, "layers.2.weight"), ElementsAre(18));
}

TEST(GradientHook, MustKeepTheDType) {
  EXPECT_THAT(
      failureOf(runSession(toy::chain(), kChainInput + kSumLoss +
                                             hook("gradient", "layers.1", "edit = 'grad = astype(grad, float16)'"))),
      HasSubstr("must keep its dtype"));
}

TEST(GradientHook, SaysSoWhenThereIsNoLoss) {
  const Trace trace = runSession(toy::chain(), kChainInput + hook("gradient", "layers.1", ""));
  EXPECT_THAT(trace.result()->warnings, ElementsAre(HasSubstr("has no loss")));
}

TEST(Loop, HooksFireAtEachIterationAndGradientsFlowBack) {
  const Trace trace = runSession(toy::loop(),
                                 "inputs = { x = { values = [1.0] }, steps = { values = 3 } }\n"
                                 "backward = { loss = 'sum(outputs[0])', keep = ['x', 'cell.weight'] }\n" +
                                     hook("forward", "cell", "when = 'call == 1'\nedit = 'output *= 5'", "a") +
                                     hook("gradient", "cell", "capture = 'tensor'", "b"));
  EXPECT_THAT(outputOf(trace), ElementsAre(40));
  EXPECT_THAT(captureOf(trace, "b/cell/0/grad.0"), ElementsAre(20));
  EXPECT_THAT(captureOf(trace, "b/cell/2/grad.0"), ElementsAre(1));
  EXPECT_THAT(gradientOf(trace, "cell.weight"), ElementsAre(60));
}

TEST(Composite, InnerOpsTakeHooksButAreNotMatchedByType) {
  const auto model = fixtureModel("bert.pt2");
  const Trace trace = runSession(model, hook("forward", "op:scaled_dot_product_attention/softmax", ""));
  ASSERT_EQ(trace.all().hooks.size(), 1) << failureOf(trace);
  const TensorRecord& weights = trace.all().hooks[0]->captures[0].handed;
  EXPECT_NEAR(weights.statistics.mean * static_cast<double>(weights.shape.back()), 1, 1e-6);
  EXPECT_THAT(failureOf(runSession(model, hook("forward", "type:softmax", ""))), HasSubstr("softmax"));
}

TEST(Branch, ModulesFireOnlyInTheOneThatIsTaken) {
  const auto firing = [](const std::string& x) {
    const Trace trace = runSession(fixtureModel("cond.pt2"),
                                   "inputs.x.values = [[" + x + ", 0, 0, 0]]\n" + hook("forward", "*tive", ""));
    std::vector<std::string> sites;
    for (const HookEvent* event : trace.all().hooks) sites.push_back(event->siteLabel);
    return sites;
  };
  EXPECT_THAT(firing("9"), ElementsAre("positive"));
  EXPECT_THAT(firing("-9"), ElementsAre("negative"));
}

TEST(UnknownOp, EndsTheRunAfterAllThatCameBefore) {
  const Trace trace = runSession(fixtureModel("unknown-op.pt2"), hook("forward", "*", ""));
  EXPECT_THAT(failureOf(trace), AllOf(HasSubstr("unknown-op.pt2"), HasSubstr("example.wobble")));
  EXPECT_EQ(trace.all().hooks.size(), 1);
  EXPECT_EQ(trace.sites()[trace.failure()->place->site].name, "wobble");
}

TEST(Breakpoint, WithNobodyWatchingIsListedAndTheRunGoesOn) {
  const Trace trace =
      runSession(toy::chain(), kChainInput + hook("forward", "layers.*", "pause_if = 'absmax(output) > 10'"));
  EXPECT_THAT(outputOf(trace), ElementsAre(24, 48));
  ASSERT_EQ(trace.pauses().size(), 2);
  EXPECT_EQ(trace.sites()[trace.pauses()[0]->place.site].name, "layers.1");
}

}  // namespace
}  // namespace hookscope
