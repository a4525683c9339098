#include "core/trace/report.h"

#include <algorithm>

#include "core/formats/arrays.h"
#include "core/trace/report_json.h"

namespace hookscope {
namespace {

using report::Json;
using report::number;

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::string_view phaseName(Phase phase) { return phase == Phase::Forward ? "forward" : "backward"; }

Json describe(const Histogram::Exponents& counts) {
  const auto isUsed = [](int64_t count) { return count > 0; };
  const auto* const first = std::ranges::find_if(counts, isUsed);
  if (first == counts.end()) return {{"lowest_exponent", 0}, {"counts", Json::array()}};
  return {{"lowest_exponent", Histogram::kLowestExponent + (first - counts.begin())},
          {"counts", std::vector(first, std::find_if(counts.rbegin(), counts.rend(), isUsed).base())}};
}

Json describe(const std::string& key, const TensorRecord& record) {
  const Statistics& statistics = record.statistics;
  return {{"key", key},
          {"dtype", nameOf(record.dtype)},
          {"shape", record.shape},
          {"min", number(statistics.min)},
          {"max", number(statistics.max)},
          {"mean", number(statistics.mean)},
          {"std", number(statistics.std)},
          {"nan", statistics.nan},
          {"inf", statistics.inf},
          {"zeros", statistics.zeros}};
}

Json describe(const ReportTimes& times) {
  return {{"load", times.load}, {"forward", median(times.forward)}, {"backward", median(times.backward)}};
}

Json describeRepeats(const ReportTimes& times) {
  Json repeats = Json::array();
  for (size_t i = 0; i < times.forward.size(); ++i) {
    repeats.push_back({{"forward", times.forward[i]}, {"backward", i < times.backward.size() ? times.backward[i] : 0}});
  }
  return repeats;
}

Json describeHooks(const Trace& trace) {
  Json hooks = Json::array();
  for (const HookSummary& hook : trace.hookSummaries()) {
    hooks.push_back({{"name", hook.name}, {"sites", hook.sites}, {"calls", trace.callsOf(hook.hook)}});
  }
  return hooks;
}

Json describeCasts(const Trace& trace) {
  const SiteTree& sites = trace.sites();
  Json casts = Json::array();
  for (const CastEvent* cast : trace.all().casts) {
    casts.push_back({{"op", sites[cast->place.site].name},
                     {"module", sites[moduleOf(sites, cast->place.site)].name},
                     {"from", nameOf(cast->from)},
                     {"to", nameOf(cast->to)},
                     {"reason", cast->reason},
                     {"overflowed", cast->loss.overflowed},
                     {"flushed", cast->loss.flushed},
                     {"phase", phaseName(cast->place.phase)},
                     {"value", cast->value},
                     {"call", cast->place.call},
                     {"count", cast->count}});
  }
  return casts;
}

Json describePauses(const Trace& trace) {
  Json pauses = Json::array();
  for (const PauseEvent* pause : trace.pauses()) {
    pauses.push_back({{"hook", pause->hook},
                      {"site", trace.sites()[pause->place.site].label()},
                      {"call", pause->place.call},
                      {"step", pause->place.step},
                      {"phase", phaseName(pause->place.phase)}});
  }
  return pauses;
}

Json describeSteps(const Trace& trace) {
  Json steps = Json::array();
  for (const StepEvent& step : trace.steps()) {
    Json& entry = steps.emplace_back(Json::object());
    if (step.hasLoss) entry.update({{"loss", number(step.loss)}, {"scale", step.scale}, {"skipped", step.skipped}});
    if (step.hasGradientNorm) entry["gradient_norm"] = number(step.gradientNorm);
    if (step.token) entry.update({{"token", *step.token}, {"text", step.tokenText}});
  }
  return steps;
}

Json describeGenerated(const Trace& trace) {
  Json tokens = Json::array();
  std::string text;
  for (const StepEvent& step : trace.steps()) {
    if (step.token) tokens.push_back(*step.token);
    text += step.tokenText;
  }
  return {{"tokens", tokens}, {"text", text}};
}

Json describeExpectations(const ResultEvent& result) {
  Json expectations = Json::array();
  for (const ExpectationResult& expectation : result.expectations) {
    expectations.push_back({{"that", expectation.that}, {"passed", expectation.passed}});
  }
  return expectations;
}

/// The report's lists of tensors, and the arrays that go with them under the same keys.
struct TensorLists {
  Json outputs = Json::array();
  Json gradients = Json::array();
  Json captures = Json::array();
  std::vector<ArrayToWrite> arrays;

  TensorLists(const Trace& trace, const ResultEvent& result) {
    for (const TensorRecord& output : result.outputs) {
      add(outputs, fmt::format("output/{}", outputs.size()), output, true);
    }
    for (const NamedRecord& gradient : result.gradients) {
      add(gradients, "grad/" + gradient.name, gradient.record, true);
    }
    for (const HookEvent* hook : trace.all().hooks) {
      if (hook->mode == CaptureMode::None) continue;
      for (const Capture& capture : hook->captures) {
        add(captures, hook->keyOf(capture), capture.handed, hook->mode == CaptureMode::Tensor);
      }
    }
  }

 private:
  void add(Json& list, std::string key, const TensorRecord& record, bool withValues) {
    if (const int uses = ++uses_[key]; uses > 1) key += fmt::format("#{}", uses);
    list.push_back(describe(key, record));
    if (record.histogram) list.back()["histogram"] = describe(record.histogram->byExponent);
    if (withValues && record.values) arrays.push_back({key, [values = record.values] { return values->load(); }});
  }

  std::map<std::string, int> uses_;
};

}  // namespace

void writeReport(const Trace& trace, const ReportTimes& times, const Path& folder) {
  if (trace.failure() != nullptr) throw Error(trace.failure()->error);
  writeReport(trace, times, Json::object(), folder);
}

void writeReport(const Trace& trace, const ReportTimes& times, const Json& more, const Path& folder) {
  if (trace.result() == nullptr && trace.failure() == nullptr)
    fail("the run did not finish, so there is nothing to report");
  const ResultEvent nothing;
  const ResultEvent* const result = trace.result() != nullptr ? trace.result() : &nothing;
  createFolder(folder);

  TensorLists tensors(trace, *result);
  Json report = Json::object();
  report["format"] = report::kFormat;
  report["seconds"] = describe(times);
  report["repeats"] = describeRepeats(times);
  report["outputs"] = std::move(tensors.outputs);
  report["loss"] = result->loss ? number(*result->loss) : Json();
  report["steps"] = describeSteps(trace);
  if (!trace.steps().empty() && trace.steps().front().token) report["generated"] = describeGenerated(trace);
  report["gradients"] = std::move(tensors.gradients);
  report["expects"] = describeExpectations(*result);
  report["warnings"] = result->warnings;
  report["hooks"] = describeHooks(trace);
  report["pauses"] = describePauses(trace);
  report["captures"] = std::move(tensors.captures);
  report["casts"] = describeCasts(trace);
  report["findings"] = Json::array();
  report.update(more);

  // The report goes last: a script that waits for it finds the tensors in place.
  writeArrays(folder / "tensors.npz", tensors.arrays);
  report::save(report, folder);
}

}  // namespace hookscope
