#include "core/trace/stored_run.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "core/formats/zip.h"
#include "core/tensor/stored_tensor.h"
#include "core/trace/magnitudes.h"
#include "tests/support/error_of.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

class StoredRuns : public testing::Test {
 protected:
  StoredRun read(const Json& run) const {
    AtomicFile file(folder / "run.zip");
    writeZip(file, {{"run/trace.json", [&] { return run.dump(); }}, {"run/tensors/0", [&] { return elements; }}});
    file.commit();
    return readStoredRun(std::make_shared<const ZipReader>(Bytes::from(readFile(folder / "run.zip"))), {});
  }

  void expectToBeStoredAgainWhole(const Json& run) const {
    const StoredRun stored = read(run);
    Trace trace(stored.model.graph.sites);
    for (const EventPtr& event : stored.events) trace.add(event);
    const std::vector<ZipEntryToWrite> entries = storeRun(stored.model, trace, kNoSite);
    EXPECT_EQ(Json::diff(run, Json::parse(entries.at(0).contents())), Json::array());
    EXPECT_EQ(entries.at(1).contents(), elements);
  }

  ScratchFolder folder;
  /// It has every key, so both a result and a failure.
  Json sample = Json::parse(readFile("tests/fixtures/bundles/format-1-run.json"));
  std::string elements = encodeElements(Tensor::fromValues({1, 2}, {2}, DType::Float32));
};

TEST_F(StoredRuns, OfFormatOneLoseNothingWithAResult) {
  sample.erase("failure");
  sample.erase("failed_at");
  expectToBeStoredAgainWhole(sample);
}

TEST_F(StoredRuns, OfFormatOneLoseNothingWithAFailure) {
  sample.erase("result");
  expectToBeStoredAgainWhole(sample);
}

TEST_F(StoredRuns, HoldNothingThatAPanelCouldNotShow) {
  const std::vector<std::tuple<std::string, Json, std::string>> faults{
      {"/tensors/0/statistics/min", "nan", "a statistic"},
      {"/tensors/0/statistics/zeros", 3, "a statistic"},
      {"/tensors/0/histogram/high", "inf", "a histogram"},
      {"/tensors/0/histogram/linear/1", -1, "a histogram"},
      {"/tensors/0/histogram/by_exponent/0", INT64_MAX, "a histogram"},
      {"/sites/0/children", {1, 2}, "a child"}};
  for (const auto& [place, value, named] : faults) {
    Json broken = sample;
    broken.at(Json::json_pointer(place)) = value;
    EXPECT_THAT(errorText([&] { read(broken); }), HasSubstr(named + " is out of range")) << place;
  }
}

TEST(Magnitudes, OfExtremeTensorsAreTakenForPossible) {
  for (const std::vector<double>& values : std::vector<std::vector<double>>{
           {}, {0}, {NAN}, {INFINITY, -INFINITY}, {1.7e308, 1.7e308, -1.7e308}, {5e-324, 0}, {3e38, -3e38, 3e38}}) {
    for (const DType dtype : {DType::Float32, DType::Float64}) {
      const Tensor tensor = Tensor::fromValues(values, {std::ssize(values)}, dtype);
      EXPECT_TRUE(arePossible(statisticsOf(tensor))) << testing::PrintToString(values);
    }
  }
}

TEST(Magnitudes, DoNotOverflowTheirCount) {
  Statistics all;
  for (int tensors = 0; tensors < 200; ++tensors) addMagnitudes(all, {.count = int64_t{1} << 56});
  EXPECT_GT(all.count, int64_t{1} << 62);
}

}  // namespace
}  // namespace hookscope
