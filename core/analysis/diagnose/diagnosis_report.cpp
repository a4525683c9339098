#include "core/analysis/diagnose/diagnosis_report.h"

#include <algorithm>

#include "core/analysis/diagnose/wording.h"
#include "core/base/text.h"
#include "core/trace/report_json.h"

namespace hookscope {
namespace {

using diagnosis::counted;
using diagnosis::percent;
using report::Json;

bool isError(const Finding& finding) { return finding.severity == Finding::Severity::Error; }
const char* severityOf(const Finding& finding) { return isError(finding) ? "error" : "warning"; }

Json describe(const Fix& fix) {
  Json overrides = Json::array();
  for (const PrecisionOverride& entry : fix.overrides) overrides.push_back(entry.at);
  Json hooks = Json::array();
  for (const HookSpec& hook : fix.hooks)
    hooks.push_back({{"name", hook.name}, {"kind", nameOf(hook.kind)}, {"at", hook.at}, {"edit", hook.edit}});
  return {{"summary", fix.summary},
          {"verified", fix.verified},
          {"ops_changed", fix.opsChanged},
          {"overrides", overrides},
          {"hooks", hooks},
          {"loss_scale", fix.lossScale ? Json(*fix.lossScale) : Json()},
          {"dtype", fix.dtype ? Json(nameOf(*fix.dtype)) : Json()}};
}

Json describe(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const Statistics statistics = statisticsOf(tensor);
  return {{"dtype", nameOf(tensor.dtype())}, {"shape", tensor.shape()}, {"min", statistics.min},
          {"max", statistics.max},           {"nan", statistics.nan},   {"inf", statistics.inf},
          {"zeros", statistics.zeros}};
}

Json describe(const Finding& finding, const SiteTree& sites) {
  const Site& site = sites[finding.place.site];
  Json path = Json::array();
  for (size_t i = 0; i < finding.path.size(); ++i)
    path.push_back({{"op", sites[finding.path[i]].name}, {"error", finding.pathErrors[i]}});
  Json alternatives = Json::array();
  for (const Fix& fix : finding.alternatives) alternatives.push_back(describe(fix));
  const std::optional<SourceLine>& source = finding.source;
  return {{"severity", severityOf(finding)},
          {"kind", finding.kind},
          {"op", site.kind == SiteKind::Op ? Json(site.name) : Json()},
          {"module", sites[moduleOf(sites, finding.place.site)].name},
          {"message", finding.message},
          {"fix", finding.fix ? describe(*finding.fix) : Json()},
          {"alternatives", alternatives},
          {"source", source ? Json{{"file", source->file}, {"line", source->line}, {"code", source->code}} : Json()},
          {"phase", finding.place.phase == Phase::Forward ? "forward" : "backward"},
          {"call", finding.place.call},
          {"step", finding.place.step},
          {"batch", finding.batch},
          {"path", path},
          {"values", describe(finding.values)},
          {"float32", describe(finding.shadow)},
          {"elements", finding.elements}};
}

std::string pathOf(const Finding& finding, const SiteTree& sites) {
  constexpr size_t kMostShown = 5;
  std::vector<std::string> names;
  for (size_t i = 0; i < finding.path.size(); ++i) {
    const bool isShown = i < kMostShown || i + 1 == finding.path.size();
    if (isShown || i == kMostShown) names.push_back(isShown ? sites[finding.path[i]].name : "…");
  }
  return join(names, " → ");
}

std::string summaryOf(const Finding& finding, const SiteTree& sites) {
  const SiteId module = moduleOf(sites, finding.place.site);
  std::string text = fmt::format("{}: {}", severityOf(finding), finding.kind);
  if (finding.place.site != module) text += " at " + sites[finding.place.site].name;
  if (module != kRootSite) text += " in " + sites[module].name;
  if (finding.batch > 0) text += fmt::format(", batch {}", finding.batch);
  text += fmt::format("\n  {}\n", finding.message);
  if (const std::optional<SourceLine>& source = finding.source)
    text += fmt::format("  source: {}:{}  {}\n", source->file, source->line, source->code);
  if (finding.path.size() > 1) text += fmt::format("  path: {}\n", pathOf(finding, sites));
  const auto tell = [](const char* label, const Fix& fix) {
    return fmt::format("  {} ({}): {}\n", label, fix.verified ? "verified" : "not verified", fix.summary);
  };
  if (finding.fix) text += tell("fix", *finding.fix);
  for (const Fix& alternative : finding.alternatives) text += tell("or", alternative);
  return text;
}

}  // namespace

void writeReport(const DiagnosedRun& run, const ReportTimes& times, const Path& folder) {
  const Diagnosis& diagnosis = run.diagnosis;
  Json findings = Json::array();
  for (const Finding& finding : diagnosis.findings) findings.push_back(describe(finding, run.trace.sites()));
  const Verdict& verdict = diagnosis.verdict;
  const Json overall{{"passed", verdict.passed},
                     {"symptom", verdict.passed ? Json() : Json(verdict.symptom)},
                     {"error", report::number(verdict.error)},
                     {"tolerance", diagnosis.tolerance},
                     {"runs", diagnosis.runs},
                     {"seconds", diagnosis.seconds}};
  writeReport(run.trace, times, {{"findings", findings}, {"diagnosis", overall}}, folder);
}

std::string summaryOf(const Diagnosis& diagnosis, const SiteTree& sites) {
  std::string text;
  for (const Finding& finding : diagnosis.findings) text += summaryOf(finding, sites) + "\n";
  if (diagnosis.verdict.passed) {
    text += diagnosis.verdict.error == 0
                ? "Nothing goes wrong: the results are finite, and the same as in float32.\n"
                : fmt::format("Nothing goes wrong: the results are within {} of float32's, and {} is allowed.\n",
                              percent(diagnosis.verdict.error), percent(diagnosis.tolerance));
  }
  const int64_t errors = std::ranges::count_if(diagnosis.findings, isError);
  return text + fmt::format("{} and {}, from {} in {:.2f} s\n", counted(errors, "error"),
                            counted(static_cast<int64_t>(diagnosis.findings.size()) - errors, "warning"),
                            counted(diagnosis.runs, "run"), diagnosis.seconds);
}

}  // namespace hookscope
