#include "core/handover/report/wording.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/analysis/diagnose/wording.h"
#include "core/base/text.h"

namespace hookscope {
namespace {

using diagnosis::counted;

std::string numberText(double value) { return std::isnan(value) ? "NaN" : fmt::format("{:.5g}", value); }

std::string elementsText(const Finding& finding) {
  constexpr size_t kMostNamed = 3;
  const bool hasShadow = finding.shadow.defined() && finding.shadow.shape() == finding.values.shape();
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(finding.elements.size(), kMostNamed); ++i) {
    const int64_t position = finding.elements[i];
    const Ints index = indexAt(finding.values.shape(), position);
    std::string part = (index.empty() ? "it" : toString(index)) + " is " + numberText(finding.values.at(position));
    if (hasShadow) part += " (float32: " + numberText(finding.shadow.at(position)) + ")";
    parts.push_back(std::move(part));
  }
  return join(parts, "; ") + (finding.elements.size() > kMostNamed ? "; …" : "");
}

}  // namespace

Ints indexAt(const Shape& shape, int64_t position) {
  Ints index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) index[axis] = position % shape[axis];
  return index;
}

std::string kindTitle(const Finding& finding) {
  if (finding.kind == "gradient-nan") return "NaN or infinite gradient";
  if (finding.kind == "gradient-missing") return "Missing gradient";
  if (finding.kind == "headroom") return "Little headroom";
  std::string title = finding.kind;
  std::ranges::replace(title, '-', ' ');
  if (!title.empty()) title[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(title[0])));
  return title;
}

std::string siteTitle(const SiteTree& sites, SiteId site) { return site == kRootSite ? "the model" : sites[site].name; }

std::string findingTitle(const SiteTree& sites, const Finding& finding) {
  const SiteId site = finding.place.site;
  return kindTitle(finding) + (sites[site].kind == SiteKind::Module ? " in " : " at ") + siteTitle(sites, site);
}

std::vector<std::pair<std::string, std::string>> findingFacts(const SiteTree& sites, const Finding& finding) {
  std::vector<std::pair<std::string, std::string>> facts;
  const Place& place = finding.place;
  const auto withType = [](const Site& site) { return site.name + (site.type.empty() ? "" : " (" + site.type + ")"); };
  if (const Site& site = sites[place.site]; site.kind == SiteKind::Op) {
    facts.emplace_back("Op", withType(site) + (place.call > 0 ? fmt::format(", call {}", place.call) : "") +
                                 (place.phase == Phase::Backward ? ", in the backward pass" : ""));
  }
  if (const SiteId module = moduleOf(sites, place.site); module != kRootSite)
    facts.emplace_back("Module", withType(sites[module]));
  if (const auto& source = finding.source) {
    facts.emplace_back("Source",
                       fmt::format("{}:{}  {}", Path(source->file).filename().string(), source->line, source->code));
  }
  if (finding.batch > 0) facts.emplace_back("Batch", std::to_string(finding.batch));
  if (finding.values.defined() && !finding.elements.empty()) facts.emplace_back("Elements", elementsText(finding));
  return facts;
}

std::vector<const Fix*> fixesOf(const Finding& finding) {
  std::vector<const Fix*> fixes;
  fixes.reserve(finding.alternatives.size() + 1);
  if (finding.fix) fixes.push_back(&*finding.fix);
  for (const Fix& other : finding.alternatives) fixes.push_back(&other);
  return fixes;
}

std::string fixStanding(const Fix& fix) {
  return fix.verified ? "Verified: the session was run with it, and passed."
                      : "Not verified: no run has passed with it.";
}

std::string diagnosisTitle(const Diagnosis& diagnosis) {
  const int64_t errors = std::ranges::count(diagnosis.findings, Finding::Severity::Error, &Finding::severity);
  const int64_t warnings = std::ssize(diagnosis.findings) - errors;
  if (errors == 0) return warnings == 0 ? "No fault found" : "No fault found, but " + counted(warnings, "warning");
  return counted(errors, "error") + (warnings == 0 ? "" : " and " + counted(warnings, "warning"));
}

std::vector<std::string> checksMade(const Session& session, const Diagnosis& diagnosis) {
  const PrecisionSpec& precision = session.precision;
  const Verdict& verdict = diagnosis.verdict;
  const std::string results = session.backward ? "The outputs and kept gradients" : "The outputs";
  std::vector<std::string> checks;
  if (!verdict.passed) {
    checks.push_back("The result is wrong: " + verdict.symptom + ".");
  } else if (verdict.error == 0) {
    checks.push_back(results + " show no NaN, and are the same as in float32.");
  } else {
    checks.push_back(fmt::format(
        "{} show no NaN, and differ from float32's by at most {:.2g} of their largest value. The tolerance is {:g}.",
        results, verdict.error, diagnosis.tolerance));
  }
  if (verdict.passed && !session.expectations.empty())
    checks.push_back(counted(std::ssize(session.expectations), "expectation") + " held.");
  if (precision.policy != Policy::None) {
    checks.push_back(fmt::format("It ran in {} under {}, beside a run in float32.", nameOf(precision.dtype),
                                 nameOf(precision.policy)));
  } else if (precision.overrides.empty()) {
    checks.emplace_back("It ran in the model's own dtypes. Set a precision to check float16 or bfloat16.");
  }
  if (session.diagnose.batchSize > 0)
    checks.push_back("The inputs were fed in batches of " + counted(session.diagnose.batchSize, "row") + ".");
  if (!session.backward) checks.emplace_back("Gradients were not checked, since the session has no loss.");
  return checks;
}

}  // namespace hookscope
