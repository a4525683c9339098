#include "core/analysis/compare/reports.h"

#include "core/formats/arrays.h"
#include "core/trace/report_json.h"

namespace hookscope::compare {
namespace {

using report::Json;
using report::number;

constexpr std::array kSides{"a", "b"};

Json describe(const Quantity& quantity) {
  Json json{{"status", nameOf(quantity.verdict)}, {"error", nullptr}};
  if (quantity.verdict == Verdict::Unmatched) return json;
  const Difference& difference = quantity.difference;
  json["error"] = number(difference.error);
  json["norm_error"] = number(difference.norm);
  json["largest_difference"] = number(difference.largest);
  json["unlike_non_finite"] = difference.unlikeNonFinite;
  return json;
}

Json describe(const Comparison& comparison, const ComparedTensor& row, Phase phase) {
  Json json{{"module", row.module}, {"site", row.label}, {"call", row.call}, {"output", row.index}};
  json["op"] = row.kind == SiteKind::Op ? Json(row.label.substr(row.label.find(':') + 1)) : Json();
  json["match"] = nameOf(row.match);
  json.update(describe(row.in(phase)));
  for (const int side : {0, 1}) {
    const std::optional<TensorRecord>& record = row.in(phase).records[side];
    json[kSides[side]] = !record ? Json()
                                 : Json{{"site", comparison.models[side]->sites()[row.spots[side].site].label()},
                                        {"dtype", nameOf(record->dtype)},
                                        {"shape", record->shape},
                                        {"nan", record->statistics.nan},
                                        {"inf", record->statistics.inf}};
  }
  if (phase == Phase::Forward && comparison.hasGradients) json["gradient"] = describe(row.gradient);
  return json;
}

void addArrays(std::vector<ArrayToWrite>& arrays, const std::string& key, const Quantity& quantity) {
  for (const int side : {0, 1}) {
    if (const std::optional<TensorRecord>& record = quantity.records[side])
      arrays.push_back({fmt::format("{}/{}", kSides[side], key), [values = record->values] { return values->load(); }});
  }
}

Json orNull(const std::optional<double>& value) { return value ? number(*value) : Json(); }

}  // namespace

std::string_view nameOf(Match match) {
  return std::array{"none", "name", "value", "position", "folded"}[static_cast<size_t>(match)];
}

std::string_view nameOf(Verdict verdict) {
  return std::array{"unmatched", "agrees", "heals", "diverges"}[static_cast<size_t>(verdict)];
}

void writeComparison(const Comparison& comparison, const std::array<Path, 2>& files, const Path& folder) {
  Json json{{"format", report::kFormat},         {"a", files[0].string()},          {"b", files[1].string()},
            {"tolerance", comparison.tolerance}, {"summary", comparison.summary()}, {"first_divergence", nullptr},
            {"notes", comparison.notes}};
  for (const char* list : {"inputs", "outputs", "modules", "ops", "gradients"}) json[list] = Json::array();
  std::vector<ArrayToWrite> arrays;
  for (const ComparedTensor& row : comparison.tensors) {
    const bool isParameter = !row.value.records[0] && !row.value.records[1];
    const char* list = std::array{"modules", "ops", "inputs"}[static_cast<size_t>(row.kind)];
    if (isParameter) list = "gradients";
    if (row.isOutput()) list = "outputs";
    json[list].push_back(describe(comparison, row, isParameter ? Phase::Backward : Phase::Forward));
    if (row.isOutput() && row.call == 0) addArrays(arrays, fmt::format("output/{}", row.index), row.value);
  }
  if (const std::optional<Divergence>& first = comparison.first) {
    const ComparedTensor& row = comparison.tensors[first->tensor];
    Json& divergence = json["first_divergence"] = describe(comparison, row, first->phase);
    divergence["phase"] = first->phase == Phase::Forward ? "forward" : "backward";
    divergence["message"] = first->message;
    addArrays(arrays, "divergence", row.in(first->phase));
  }
  createFolder(folder);
  writeArrays(folder / "tensors.npz", arrays);
  report::save(json, folder);
}

void writeSweep(const Sweep& sweep, const Path& folder) {
  Json sites = Json::array();
  for (const SweepPoint& point : sweep.points) {
    sites.push_back({{"site", point.label},
                     {"value", orNull(point.value)},
                     {"effect", point.value ? number(*point.value - sweep.baseline) : Json()},
                     {"failure", point.value ? Json() : Json(point.failure)},
                     {"ops_run", point.opsRun}});
  }
  createFolder(folder);
  report::save({{"format", report::kFormat},
                {"hook", sweep.hook},
                {"value", sweep.value},
                {"baseline", number(sweep.baseline)},
                {"other", orNull(sweep.other)},
                {"sites", std::move(sites)}},
               folder);
}

}  // namespace hookscope::compare
