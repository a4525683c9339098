#include "core/analysis/diagnose/diagnose.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/session/session_file.h"

namespace hookscope {
namespace {

using testing::HasSubstr;

Session overflowing() { return openSession("resources/examples/float16-overflow.hooks.toml"); }

Session generating(const std::string& more) {
  return parseSession("model = 'gpt2.pt2'\nprecision.policy = 'cast-all'\ngenerate = { tokens = 5 }\n" + more,
                      std::filesystem::absolute("tests/fixtures/generation/session.hooks.toml"));
}

TEST(Diagnose, TheFixedSessionPassesWhereTheGivenOneDoesNot) {
  const Session session = overflowing();
  const auto model = loadModelOf(session);

  const Diagnosis diagnosis = diagnose(model, session).value().diagnosis;

  EXPECT_THAT(checkAgainstFloat32(model, session).symptom, HasSubstr("NaN"));
  EXPECT_TRUE(checkAgainstFloat32(model, diagnosis.fixed.value()).passed);
  const Finding& finding = diagnosis.findings.at(0);
  EXPECT_TRUE(std::isinf(finding.values.at(finding.elements.at(0))));
  EXPECT_GT(std::abs(finding.shadow.at(finding.elements.at(0))), 65504);
}

TEST(Diagnose, ProgressNeverGoesBackAndEndsAtOne) {
  const Session session = overflowing();
  std::vector<double> fractions;

  diagnose(loadModelOf(session), session,
           {.progress = [&](const std::string&, double done) { fractions.push_back(done); }});

  ASSERT_GT(fractions.size(), 3);
  EXPECT_TRUE(std::ranges::is_sorted(fractions));
  EXPECT_EQ(fractions.back(), 1);
}

TEST(Diagnose, StopsInTheMiddleOfItsSearch) {
  const Session session = overflowing();
  std::stop_source stop;
  const auto stopAtFirstTrial = [&](const std::string& stage, double) {
    if (stage.starts_with("Trying")) stop.request_stop();
  };

  EXPECT_FALSE(diagnose(loadModelOf(session), session, {.progress = stopAtFirstTrial, .stop = stop.get_token()}));
}

TEST(Diagnose, ASoundGenerationHasNoFinding) {
  const Session session = generating("");

  const DiagnosedRun run = diagnose(loadModelOf(session), session).value();

  EXPECT_TRUE(run.diagnosis.verdict.passed);
  EXPECT_TRUE(run.diagnosis.findings.empty());
  EXPECT_EQ(run.trace.steps().size(), 5);
}

TEST(Diagnose, FindsTheTokenAtWhichAGenerationGoesWrong) {
  const Session session = generating(
      "[[hook]]\nname = 'late'\nkind = 'forward'\nat = 'lm_head'\nwhen = 'step == 3'\nedit = 'output = output * "
      "1e6'\n");

  const Finding finding = diagnose(loadModelOf(session), session).value().diagnosis.findings.at(0);

  EXPECT_EQ(finding.kind, "overflow");
  EXPECT_EQ(finding.place.step, 3);
  EXPECT_THAT(finding.message, HasSubstr("hook \"late\""));
}

}  // namespace
}  // namespace hookscope
