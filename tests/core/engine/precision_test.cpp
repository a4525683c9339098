#include <cmath>

#include "core/session/session_file.h"
#include "tests/core/engine/toy_model.h"

namespace hookscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kHalf = "precision = { policy = 'cast-all', dtype = 'float16' }\n";

TEST(Ledger, CountsWhatEachCastDestroys) {
  const Trace trace = runSession(toy::chain(), "inputs.x = { values = [1e5, 1e-9, 1.0] }\n" + kHalf);
  EXPECT_THAT(outputOf(trace), ElementsAre(INFINITY, 0, 24));
  ASSERT_EQ(trace.all().casts.size(), 4);
  const CastEvent& cast = *trace.all().casts[0];
  EXPECT_EQ(cast.value, "x");
  EXPECT_EQ(cast.to, DType::Float16);
  EXPECT_EQ(cast.loss.overflowed, 1);
  EXPECT_EQ(cast.loss.flushed, 1);
}

TEST(Rounding, OverflowOfAResultIsChargedToItsOp) {
  const Trace trace = runSession(toy::chain(), "inputs.x = { values = [2e4] }\n" + kHalf, {.watch = true});
  std::vector<std::string> overflowing;
  for (const CallEvent* call : trace.all().calls) {
    if (call->rounding.overflowed > 0) overflowing.push_back(trace.sites()[call->place.site].name);
  }
  EXPECT_THAT(overflowing, ElementsAre("mul_1"));
}

TEST(Override, ReadsInputsUnroundedAndTheLastMatchWins) {
  const std::string start =
      "inputs.x = { values = [1.0001] }\n[precision]\npolicy = 'cast-all'\n"
      "[[precision.override]]\nat = 'layers'\ndtype = 'float32'\n";
  EXPECT_THAT(outputOf(runSession(toy::chain(), start)), ElementsAre(testing::DoubleNear(24.0024, 1e-5)));
  EXPECT_THAT(outputOf(runSession(toy::chain(), start + "[[precision.override]]\nat = 'layers.0'\ndtype = 'float16'")),
              ElementsAre(24));
}

TEST(LossScale, KeepsAGradientThatFloat16WouldFlush) {
  const auto gradient = [](const std::string& scale) {
    return gradientOf(
        runSession(toy::chain(),
                   "inputs.x = { values = [1.0] }\n" + kHalf +
                       "backward = { loss = 'sum(outputs[0]) / 2**26', keep = ['x'], loss_scale = " + scale + " }"),
        "x");
  };
  EXPECT_THAT(gradient("1"), ElementsAre(0));
  EXPECT_THAT(gradient("65536"), ElementsAre(24 * 0x1p-26));
}

TEST(Ledger, HasTheCastsOfTheBackwardPass) {
  const Trace trace =
      runSession(fixtureModel("tied.pt2"),
                 "precision.policy = 'torch-cuda'\nbackward = { loss = 'sum(outputs[0])', keep = ['**'] }");
  int forward = 0;
  int backward = 0;
  for (const CastEvent* cast : trace.all().casts) {
    const bool isForward = cast->place.phase == Phase::Forward;
    ++(isForward ? forward : backward);
    EXPECT_EQ(cast->to, isForward ? DType::Float16 : DType::Float32);
  }
  EXPECT_GT(forward, 0) << failureOf(trace);
  EXPECT_EQ(backward, forward);
}

// Without what hookscope.export learns from tracing in float16, the mask and the float32 stretches are guessed.
TEST(CastAll, PaddedLlamaWithoutItsTracedVariantsStaysCloseAndSaysSo) {
  const Session session = openSession("tests/fixtures/models/llama-cast-all-float16-left-padded/session.hooks.toml");
  const auto traced = loadModelOf(session);
  const auto plain = std::make_shared<Model>(*traced);
  plain->graph.knownPrecisions.clear();
  for (Node& node : plain->graph.nodes) node.respellings.clear();

  const Trace expected = Engine(traced).run(session);
  const Trace guessed = Engine(plain).run(session);
  ASSERT_NE(guessed.result(), nullptr) << failureOf(guessed);
  EXPECT_LT(relativeError(guessed.result()->outputs[0].values->load(), expected.result()->outputs[0].values->load()),
            5e-3);
  EXPECT_EQ(guessed.result()->outputs[0].dtype, DType::Float16);
  EXPECT_THAT(guessed.result()->warnings, ElementsAre(HasSubstr("was not traced in float16")));
  EXPECT_THAT(expected.result()->warnings, testing::IsEmpty());
}

}  // namespace
}  // namespace hookscope
