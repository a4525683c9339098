#include "core/analysis/session_variants.h"

#include <gmock/gmock.h>

#include "core/analysis/diagnose/diagnose.h"
#include "core/analysis/views/saliency.h"
#include "core/engine/engine.h"
#include "core/session/session_file.h"

namespace hookscope {
namespace {

const std::string kLoss = "backward.loss = \"sum(outputs[0] * inputs['labels'])\"\n";
const std::string kExpectation = "[[expect]]\nthat = \"all(inputs['labels'] > 0)\"\n";
const std::string kBreakpoint =
    "[[hook]]\nname = 'h'\nkind = 'forward'\nat = 'blocks.0'\npause_if = \"any(inputs['labels'] < 0)\"\n";

/// The model does not take the labels, and only `reader` names them.
Session withLabels(const std::string& reader) {
  return parseSession(
      "model = 'tiny-transformer.pt2'\nprecision.policy = 'cast-all'\ninputs.labels.values = [1.0]\n" + reader,
      std::filesystem::absolute("resources/examples/labels.hooks.toml"));
}

TEST(SessionVariants, RunWithoutThePartThatNamedAnInput) {
  const auto model = loadModelOf(withLabels(""));
  const auto runs = [&](const Session& session) { return Engine(model).run(session).failure() == nullptr; };

  EXPECT_FALSE(runs(withLabels("")));
  EXPECT_TRUE(runs(withoutLoss(withLabels(kLoss))));
  EXPECT_TRUE(runs(withoutExpectations(withLabels(kExpectation))));
  EXPECT_TRUE(runs(withoutWatching(withLabels(kBreakpoint))));
  EXPECT_TRUE(runs(withHooks(withLabels(kBreakpoint), {})));
}

TEST(SessionVariants, DiagnoseTakesLabelsThatOnlyABreakpointReads) {
  const Session session = withLabels(kBreakpoint);

  EXPECT_TRUE(diagnose(loadModelOf(session), session).value().diagnosis.verdict.passed);
}

TEST(SessionVariants, SaliencyIsTheSameWhateverReadsTheLabels) {
  const auto model = loadModelOf(withLabels(""));
  views::SaliencyRequest request{.outputShape = {2, 8, 11}};
  request.source = views::structureOf(*model).sources.at(0);
  Session plain = withLabels("");
  plain.inputs.clear();
  const std::vector<double> expected = views::saliencyOf(model, plain, request).magnitude.toValues();

  for (const std::string& reader : {kLoss, kExpectation, kBreakpoint})
    EXPECT_EQ(views::saliencyOf(model, withLabels(reader), request).magnitude.toValues(), expected);
}

}  // namespace
}  // namespace hookscope
