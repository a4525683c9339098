#include "core/analysis/diagnose/outcome.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "core/analysis/diagnose/wording.h"
#include "core/tensor/map.h"

namespace hookscope::diagnosis {
namespace {

using Kind = Symptom::Kind;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::unordered_map<std::string, SiteId> leavesByName(const SiteTree& sites) {
  std::unordered_map<std::string, SiteId> leaves;
  for (SiteId id = 0; id < sites.size(); ++id) {
    if (sites[id].role == ValueRole::Computed) continue;
    leaves.emplace(sites[id].name, id);
    for (const std::string& alias : sites[id].aliases) leaves.emplace(alias, id);
  }
  return leaves;
}

bool isCompared(const Result& result, const Rules& rules) {
  if (result.leaf == kNoSite) return rules.comparesOutputs;
  return rules.comparesGradients && std::ranges::count(rules.cancelledLeaves, result.leaf) == 0;
}

Symptom symptomAt(const Result& result, Kind kind, const std::string& predicate, double error) {
  return {kind, result.name, result.name + " " + predicate, result.output, result.leaf, result.leaf != kNoSite, error};
}

/// A loss scaler expects overflow: it skips that step and halves the scale.
bool wasSkippedByScaler(const Outcome& outcome) {
  return !outcome.steps.empty() && outcome.steps.back().skipped && outcome.steps.back().scale > 1;
}

void addStepSymptoms(const Outcome& outcome, Symptoms& symptoms) {
  if (outcome.loss && !std::isfinite(*outcome.loss))
    symptoms.push_back({.kind = Kind::NotFinite,
                        .subject = "the loss",
                        .text = "the loss is " + number(*outcome.loss),
                        .error = kInfinity});
  if (outcome.steps.empty() || wasSkippedByScaler(outcome)) return;
  if (const StepEvent& last = outcome.steps.back(); last.hasGradientNorm && !std::isfinite(last.gradientNorm)) {
    symptoms.push_back({.kind = Kind::NotFinite,
                        .subject = "the gradients",
                        .text = "the parameters' gradients are not finite",
                        .isGradient = true,
                        .error = kInfinity});
  }
}

/// The shadow's result in the same place, if the rules compare the two.
const Result* counterpartOf(size_t index, const Outcome& outcome, const Outcome& shadow, const Rules& rules) {
  const bool isThere = index < shadow.results.size() && shadow.results[index].name == outcome.results[index].name;
  return isThere && isCompared(outcome.results[index], rules) ? &shadow.results[index] : nullptr;
}

}  // namespace

Outcome::Outcome(const Trace& trace) : steps(trace.steps()), wasAbandoned(trace.state() == Trace::State::Cancelled) {
  if (trace.failure() != nullptr) failure = *trace.failure();
  const ResultEvent* const result = trace.result();
  if (result == nullptr) return;
  loss = result->loss;
  expectations = result->expectations;
  for (int i = 0; i < result->outputs.size(); ++i)
    results.push_back({fmt::format("output {}", i), i, kNoSite, result->outputs[i].values->load()});
  if (result->gradients.empty()) return;
  const std::unordered_map<std::string, SiteId> leaves = leavesByName(trace.sites());
  for (const NamedRecord& gradient : result->gradients)
    results.push_back(
        {"the gradient of " + gradient.name, -1, leaves.at(gradient.name), gradient.record.values->load()});
}

double toleranceOf(const Model& model, const Session& session) {
  const PrecisionSpec& precision = session.precision;
  const auto isCoarse = [](const Node& node) { return node.autocast == DType::BFloat16; };
  const bool usesBFloat16 = (precision.policy != Policy::None && precision.dtype == DType::BFloat16) ||
                            std::ranges::count(precision.overrides, DType::BFloat16, &PrecisionOverride::dtype) > 0 ||
                            std::ranges::count(model.graph.values, std::optional(DType::BFloat16), &Value::dtype) > 0 ||
                            std::ranges::any_of(model.graph.nodes, isCoarse);
  return session.diagnose.tolerance.value_or(usesBFloat16 ? 5e-2 : 2e-2);
}

double distance(const Tensor& values, const Tensor& shadow) {
  if (values.shape() != shadow.shape()) return kInfinity;
  const Tensors pair{convert(values, DType::Float32), convert(shadow, DType::Float32)};
  const auto lowSentinel = static_cast<float>(limitsOf(DType::Float16).largest / 2);
  // Halves, so that the difference of two finite numbers is finite.
  const Statistics gaps = statisticsOf(mapElements<float, float, float>(DType::Float32, pair, [=](float x, float y) {
    const bool areSentinels = std::abs(y) >= kSentinel && std::isfinite(x) && x * std::copysign(1.0F, y) > lowSentinel;
    return !std::isfinite(y) || areSentinels ? 0 : std::abs(x / 2 - y / 2);
  }));
  if (gaps.finite() < gaps.count) return kInfinity;
  if (gaps.max == 0) return 0;
  double scale = statisticsOf(pair[1]).absMax();
  if (scale >= kSentinel) {
    const auto ordinary = [](float y) { return std::abs(y) < kSentinel ? y : 0; };
    scale = statisticsOf(mapElements<float, float>(DType::Float32, {pair[1]}, ordinary)).absMax();
  }
  return scale > 0 ? gaps.max / scale * 2 : 1;
}

double distance(const Outcome& outcome, const Outcome& shadow, const Rules& rules) {
  double worst = 0;
  for (size_t i = 0; i < outcome.results.size(); ++i) {
    if (const Result* other = counterpartOf(i, outcome, shadow, rules))
      worst = std::max(worst, distance(outcome.results[i].values, other->values));
  }
  return worst;
}

Symptoms symptomsOf(const Outcome& outcome, const Rules& rules) {
  if (outcome.failure)
    return {{.kind = Kind::Failure, .subject = "the run", .text = "the run fails", .error = kInfinity}};
  if (outcome.wasAbandoned) return {{.kind = Kind::NotFinite, .text = "every value turns NaN", .error = kInfinity}};
  Symptoms symptoms;
  for (const Result& result : outcome.results) {
    if (result.leaf != kNoSite && wasSkippedByScaler(outcome)) continue;
    const Statistics statistics = statisticsOf(result.values);
    if (statistics.finite() < statistics.count) {
      symptoms.push_back(symptomAt(result, Kind::NotFinite, "has " + nonFinite(statistics), kInfinity));
    } else if (result.leaf != kNoSite && isCompared(result, rules) && statistics.count > 0 &&
               statistics.zeros == statistics.count) {
      symptoms.push_back(symptomAt(result, Kind::Zero, "is all zero", 1));
    }
  }
  addStepSymptoms(outcome, symptoms);
  for (const ExpectationResult& expectation : outcome.expectations) {
    if (expectation.passed) continue;
    symptoms.push_back({.kind = Kind::Expectation,
                        .subject = expectation.that,
                        .text = fmt::format("the expectation `{}` does not hold", expectation.that),
                        .error = 1});
  }
  return symptoms;
}

Symptoms symptomsBeside(const Outcome& outcome, const Outcome& shadow, const Rules& rules) {
  Symptoms symptoms = symptomsOf(outcome, rules);
  if (!symptoms.empty()) {
    const Symptoms shared = symptomsOf(shadow, rules);
    std::erase_if(symptoms, [&](const Symptom& own) {
      return std::ranges::any_of(shared,
                                 [&](const Symptom& s) { return s.kind == own.kind && s.subject == own.subject; });
    });
  }
  for (size_t i = 0; i < outcome.results.size(); ++i) {
    const Result& result = outcome.results[i];
    const Result* other = counterpartOf(i, outcome, shadow, rules);
    if (other == nullptr || std::ranges::count(symptoms, result.name, &Symptom::subject) > 0) continue;
    const double error = distance(result.values, other->values);
    if (error <= rules.tolerance) continue;
    const std::string predicate = std::isfinite(error)
                                      ? fmt::format("is off by {} of its largest value", percent(error))
                                      : "has other sizes, or other NaN, than in float32";
    symptoms.push_back(symptomAt(result, Kind::Far, predicate, error));
  }
  std::ranges::stable_sort(symptoms, [](const Symptom& a, const Symptom& b) {
    return std::tuple(a.isGradient, a.kind, -a.error) < std::tuple(b.isGradient, b.kind, -b.error);
  });
  return symptoms;
}

Verdict verdictOn(const Outcome& outcome, const Outcome& shadow, const Rules& rules) {
  Symptoms symptoms = symptomsOf(outcome, rules);
  if (symptoms.empty()) symptoms = symptomsBeside(outcome, shadow, rules);
  if (symptoms.empty()) return {true, distance(outcome, shadow, rules), {}};
  const bool hasNoMeasure = std::isinf(symptoms[0].error);
  return {false, hasNoMeasure ? kInfinity : distance(outcome, shadow, rules), symptoms[0].text};
}

}  // namespace hookscope::diagnosis
