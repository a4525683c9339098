#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/engine/agreement.h"
#include "core/formats/arrays.h"
#include "core/session/session_file.h"
#include "core/trace/report.h"
#include "tests/core/engine/toy_model.h"
#include "tests/support/scratch_folder.h"

// Each folder under tests/fixtures with a session and a framework's answers to it is one test.
namespace hookscope {
namespace {

using Json = nlohmann::json;

std::vector<std::string> caseFolders() {
  std::vector<std::string> folders;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/fixtures")) {
    const Path& folder = entry.path();
    if (exists(folder / "session.hooks.toml") && (exists(folder / "expected.npz") || exists(folder / "case.json"))) {
      folders.push_back(folder.lexically_relative("tests/fixtures").string());
    }
  }
  std::ranges::sort(folders);
  return folders;
}

/// Masks hold numbers near the dtype's limit, which would hide every other error, so those are compared apart.
void expectClose(const std::string& key, const Tensor& found, const Tensor& expected, double tolerance) {
  ASSERT_EQ(found.shape(), expected.shape()) << key;
  const std::vector<double> got = found.toValues();
  const std::vector<double> want = expected.toValues();
  double largest = 1e-30;
  double worst = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (std::abs(want[i]) < 1e30) {
      ASSERT_FALSE(std::isnan(got[i])) << key << ", element " << i;
      largest = std::max(largest, std::abs(want[i]));
      worst = std::max(worst, std::abs(got[i] - want[i]));
    } else if (got[i] != want[i] && !(std::isnan(got[i]) && std::isnan(want[i]))) {
      ASSERT_NEAR(got[i] / want[i], 1, 1e-2) << key << ", element " << i;
    }
  }
  EXPECT_LE(worst / largest, tolerance) << key;
}

void expectReport(const Json& report, const Json& expected) {
  Json calls;
  Json dtypes;
  for (const Json& hook : report["hooks"]) calls[hook["name"].get<std::string>()] = hook["calls"];
  for (const char* list : {"captures", "outputs", "gradients"}) {
    for (const Json& tensor : report[list]) dtypes[tensor["key"].get<std::string>()] = tensor["dtype"];
  }
  const Json expectedCalls = expected.value("hook_calls", Json::object());
  for (const auto& [name, count] : expectedCalls.items()) EXPECT_EQ(calls[name].dump(), count.dump()) << name;
  const Json expectedDTypes = expected.value("dtypes", Json::object());
  for (const auto& [key, dtype] : expectedDTypes.items()) EXPECT_EQ(dtypes[key].dump(), dtype.dump()) << key;
}

class FrameworkCase : public testing::TestWithParam<std::string> {};

TEST_P(FrameworkCase, GivesTheFrameworksAnswers) {
  const Path folder = "tests/fixtures/" + GetParam();
  const Json expected = exists(folder / "case.json") ? Json::parse(readFile(folder / "case.json")) : Json::object();
  const Session session = openSession(folder / "session.hooks.toml");
  const ScratchFolder out;
  writeReport(Engine(loadModelOf(session)).run(session), {}, out.path());

  expectReport(Json::parse(readFile(out / "report.json")), expected);
  if (!exists(folder / "expected.npz")) return;
  for (const NamedArray& answer : readArrays(folder / "expected.npz")) {
    expectClose(answer.name, readArray(out / "tensors.npz", answer.name).decode(), answer.array.decode(),
                expected.value("tolerance", 1e-4));
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, FrameworkCase, testing::ValuesIn(caseFolders()), [](const auto& info) {
  std::string name = info.param;
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
});

TEST(Agreement, IsCloseInBothPassesForAnExportedModel) {
  const Agreement agreement = measureAgreement(fixtureModel("bert.pt2"));
  EXPECT_LT(agreement.outputs.value_or(1), 1e-5) << agreement.obstacle;
  EXPECT_LT(agreement.gradients.value_or(1), 1e-4) << agreement.obstacle;
}

TEST(Agreement, ShowsTheBackwardThatACustomFunctionLost) {
  const auto model = fixtureModel("custom-gradient.pt2");
  const Agreement agreement = measureAgreement(model);
  EXPECT_LT(agreement.outputs.value_or(1), 1e-5);
  EXPECT_FALSE(agreement.isClose());
  EXPECT_THAT(model->notes, testing::Contains(testing::Field(&ModelNote::kind, "custom-gradient")));
}

TEST(Agreement, IsNotClaimedForAPlainExport) {
  const Agreement agreement = measureAgreement(fixtureModel("bert-plain.pt2"));
  EXPECT_FALSE(agreement.outputs.has_value());
  EXPECT_THAT(agreement.obstacle, testing::HasSubstr("no answers"));
}

}  // namespace
}  // namespace hookscope
