#include "core/trace/report.h"

#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/formats/arrays.h"
#include "tests/support/error_of.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using Json = nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr SiteId kDense = 1;
constexpr SiteId kLinear = 2;

class Report : public testing::Test {
 protected:
  void add(Event event) { trace.add(std::make_shared<const Event>(std::move(event))); }

  TensorRecord record(const std::vector<double>& values, DType dtype = DType::Float32) {
    const Tensor tensor = Tensor::fromValues(values, {std::ssize(values)}, dtype);
    return {.dtype = dtype, .shape = tensor.shape(), .statistics = statisticsOf(tensor), .values = keeper.keep(tensor)};
  }

  Json write(const ReportTimes& times = {}) {
    writeReport(trace, times, folder / "out");
    return Json::parse(readFile(folder / "out/report.json"));
  }

  std::vector<std::string> arrayNames() const {
    std::vector<std::string> names;
    for (const NamedArray& array : readArrays(folder / "out/tensors.npz")) names.push_back(array.name);
    return names;
  }

  ScratchFolder folder;
  TensorKeeper keeper{1000};
  Trace trace{std::make_shared<const SiteTree>(SiteTree{{.name = "."},
                                                        {.name = "dense", .parent = kRootSite},
                                                        {.kind = SiteKind::Op, .name = "linear", .parent = kDense}})};
};

TEST_F(Report, WritesOutputsAndGradientsWithBFloat16Widened) {
  add(ResultEvent{.outputs = {record({1, 2}, DType::BFloat16)}, .loss = 3, .gradients = {{"x", record({4})}}});
  const Json report = write();
  EXPECT_EQ(report["outputs"][0]["dtype"], "bfloat16");
  EXPECT_EQ(report["outputs"][0]["shape"], Json::array({2}));
  EXPECT_EQ(report["loss"], 3);
  EXPECT_EQ(report["findings"], Json::array());
  EXPECT_THAT(arrayNames(), ElementsAre("output/0", "grad/x"));
  EXPECT_EQ(readArray(folder / "out/tensors.npz", "output/0").dtype, DType::Float32);
}

TEST_F(Report, CaptureModeDecidesWhatIsWritten) {
  add(StartEvent{{{.hook = 1, .name = "none", .sites = 2}}});
  HookId id = 0;
  for (const auto& [name, mode] :
       {std::pair("none", CaptureMode::None), {"stats", CaptureMode::Stats}, {"tensor", CaptureMode::Tensor}}) {
    add(HookEvent{.place = {.site = kDense, .call = 1},
                  .hook = ++id,
                  .name = name,
                  .mode = mode,
                  .siteLabel = "dense",
                  .captures = {{"output.0", record({0, 2, NAN})}}});
  }
  add(ResultEvent{});
  const Json report = write();
  EXPECT_EQ(report["hooks"], R"([{"name": "none", "sites": 2, "calls": 1}])"_json);
  EXPECT_EQ(report["captures"].size(), 2);
  EXPECT_EQ(report["captures"][0], R"({"key": "stats/dense/1/output.0", "dtype": "float32", "shape": [3],
      "min": 0, "max": 2, "mean": 1, "std": 1, "nan": 1, "inf": 0, "zeros": 1})"_json);
  EXPECT_THAT(arrayNames(), ElementsAre("tensor/dense/1/output.0"));
}

TEST_F(Report, ListsCastsPausesAndExpectations) {
  const Place place{.phase = Phase::Backward, .site = kLinear, .call = 2};
  add(CastEvent{place, "x", DType::Float32, DType::Float16, "why", 8, {.overflowed = 1, .flushed = 3}});
  add(PauseEvent{.place = place, .hook = "stop"});
  add(ResultEvent{.expectations = {{"1 > 2", false}}});
  const Json report = write();
  EXPECT_EQ(report["casts"], R"([{"op": "linear", "module": "dense", "from": "float32", "to": "float16",
      "reason": "why", "overflowed": 1, "flushed": 3, "phase": "backward", "value": "x", "call": 2, "count": 8}])"_json);
  EXPECT_EQ(report["pauses"],
            R"([{"hook": "stop", "site": "op:linear", "call": 2, "step": 0, "phase": "backward"}])"_json);
  EXPECT_EQ(report["expects"], R"([{"that": "1 > 2", "passed": false}])"_json);
}

TEST_F(Report, SecondsAreMediansOfTheRepeats) {
  add(ResultEvent{});
  const Json report = write({.load = 7, .forward = {9, 1, 2, 4}, .backward = {5, 5, 5, 6}});
  EXPECT_EQ(report["seconds"], R"({"load": 7, "forward": 3, "backward": 5})"_json);
  EXPECT_EQ(report["repeats"][3], R"({"forward": 4, "backward": 6})"_json);
}

TEST_F(Report, StaysValidJsonWithNanAndBrokenText) {
  add(ResultEvent{.loss = NAN, .warnings = {"a\xff"}});
  const Json report = write();
  EXPECT_EQ(report["loss"], "NaN");
  EXPECT_EQ(report["warnings"][0], "a\ufffd");
}

TEST_F(Report, FailedRunGivesItsErrorAndNoFiles) {
  add(FailureEvent{.error = Error("broke")});
  EXPECT_THAT(errorText([&] { write(); }), HasSubstr("broke"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
}

}  // namespace
}  // namespace hookscope
