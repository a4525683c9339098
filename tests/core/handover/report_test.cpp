#include "core/handover/report/report.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "core/engine/engine.h"
#include "core/formats/arrays.h"
#include "core/session/session_file.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using testing::HasSubstr;
using testing::Not;

class Report : public testing::Test {
 protected:
  SiteId siteNamed(const std::string& name) const {
    return static_cast<SiteId>(std::ranges::find(model->sites(), name, &Site::name) - model->sites().begin());
  }
  /// The example's second gated product overflows.
  Diagnosis overflow() const {
    Finding finding{.kind = "overflow", .place = {.site = siteNamed("mul_1")}, .message = "It overflows."};
    finding.path = {siteNamed("mul_1"), siteNamed("linear_9")};
    finding.pathErrors = {0.5, 1};
    return {.findings = {finding}, .verdict = {.symptom = "output 0 has NaN"}, .tolerance = 0.02};
  }
  std::string write(const Diagnosis& diagnosis) {
    EXPECT_TRUE(writeDiagnosisReport(model, session, diagnosis, folder / "report.html"));
    return readFile(folder / "report.html");
  }

  ScratchFolder folder;
  Session session = openSession("resources/examples/float16-overflow.hooks.toml");
  std::shared_ptr<const Model> model = loadModelOf(session);
};

TEST_F(Report, HasPlotsTheSessionAndItsCutOutInOnePage) {
  const std::string page = write(overflow());

  for (const char* part : {"Overflow at mul_1", "blocks.1.mlp", "float16 largest 65504", "Error along the path",
                           "torch-cuda", "download='report-finding-1.onnx' href='data:", "prefers-color-scheme"}) {
    EXPECT_THAT(page, HasSubstr(part));
  }
  for (const char* outside : {"<script", "src=", "url(", "://"}) EXPECT_THAT(page, Not(HasSubstr(outside)));
}

TEST_F(Report, CutOutOverflowsWhenHookscopeOpensIt) {
  write(overflow());
  Session cut = openSession(folder / "report-finding-1.onnx");
  for (const NamedArray& array : readArrays(folder / "report-finding-1.npz")) {
    if (array.name.starts_with("input/"))
      cut.inputs.push_back(
          {array.name.substr(6), InputSpec::Source::File, folder / "report-finding-1.npz", array.name});
  }

  const Trace trace = Engine(loadModelOf(cut)).run(cut);

  ASSERT_NE(trace.result(), nullptr) << trace.failure()->error.what();
  EXPECT_EQ(trace.result()->outputs.front().statistics.inf, 0);
  EXPECT_GT(trace.result()->outputs.back().statistics.inf, 0);
}

TEST_F(Report, KeepsTextFromModelAndUserAsText) {
  const std::string markup = "<b id='x'>&\"";
  Model renamed = *model;
  SiteTree sites = model->sites();
  Diagnosis diagnosis = overflow();
  for (Site& site : sites) site.name += markup;
  for (Node& node : renamed.graph.nodes) node.name += markup;
  renamed.graph.sites = std::make_shared<const SiteTree>(sites);
  renamed.format = diagnosis.verdict.symptom = diagnosis.findings[0].message = markup;
  model = std::make_shared<const Model>(renamed);
  diagnosis.findings[0].source = SourceLine{markup, 1, markup};
  diagnosis.findings[0].fix = Fix{.summary = markup};
  session.hooks.push_back({.name = "look", .at = "class:Block", .note = markup});

  const std::string page = write(diagnosis);

  EXPECT_THAT(page, Not(HasSubstr("<b id")));
  EXPECT_THAT(page, HasSubstr("<title>mul_1&#60;b id=&#39;x&#39;&#62;&#38;&#34;"));
}

TEST_F(Report, HealthyOneSaysWhatWasCheckedAndLeavesNoOldCutOut) {
  write(overflow());

  const std::string page = write({.verdict = {.passed = true, .error = 0.001}, .tolerance = 0.02});

  EXPECT_THAT(page, testing::AllOf(HasSubstr("No fault found"), HasSubstr("at most 0.001")));
  EXPECT_FALSE(std::filesystem::exists(folder / "report-finding-1.onnx"));
}

TEST_F(Report, StoppedOneWritesNothing) {
  std::stop_source stop;
  stop.request_stop();

  EXPECT_FALSE(writeDiagnosisReport(model, session, overflow(), folder / "report.html", stop.get_token()));
  EXPECT_FALSE(std::filesystem::exists(folder / "report.html"));
}

}  // namespace
}  // namespace hookscope
