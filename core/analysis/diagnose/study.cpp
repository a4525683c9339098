#include "core/analysis/diagnose/study.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/hooks/site_pattern.h"

namespace hookscope::diagnosis {
namespace {

/// A vector's gradient is a sum over many rows. One that is far smaller than its terms is what rounding left of zero.
std::vector<SiteId> cancelledLeavesOf(const Graph& graph, const Observed& shadow) {
  constexpr double kCancelled = 1e-3;
  std::vector<SiteId> leaves;
  for (const Result& result : shadow.outcome.results) {
    if (result.leaf == kNoSite || std::ranges::count_if(result.values.shape(), [](int64_t n) { return n > 1; }) > 1)
      continue;
    const double largest = statisticsOf(result.values).absMax();
    const auto dwarfsIt = [&](CallIndex reader) {
      const Call& call = shadow.profile.calls[reader];
      const bool isHanded = std::ranges::any_of(call.reads, [](const Read& read) { return read.handedMax > 0; });
      return isHanded && largest < kCancelled * call.flow.arrived.absMax();
    };
    if (largest > 0 && std::ranges::any_of(readersOf(graph, shadow.profile, result.leaf), dwarfsIt))
      leaves.push_back(result.leaf);
  }
  return leaves;
}

/// From `first` to `last` along the largest errors; empty if `last` does not depend on it.
std::vector<CallIndex> pathBetween(const Profile& profile, const std::vector<double>& errors, CallIndex first,
                                   CallIndex last) {
  const std::vector<bool> isDownstream = profile.downstreamOf({first});
  if (last == kNoCall || !isDownstream[last]) return {};
  std::vector<CallIndex> path{last};
  const auto weight = [&](CallIndex index) { return std::pair(!profile.calls[index].isFinite(), errors[index]); };
  while (path.back() != first) {
    CallIndex best = kNoCall;
    for (const Read& read : profile.calls[path.back()].reads) {
      if (read.producer == kNoCall || !isDownstream[read.producer]) continue;
      if (best == kNoCall || weight(read.producer) > weight(best)) best = read.producer;
    }
    path.push_back(best);
  }
  std::ranges::reverse(path);
  return path;
}

/// A node that a reader added has no site, so the op before it stands in.
Place placeOf(const Profile& profile, CallIndex index) {
  while (index >= 0 && profile.calls[index].place.site == kNoSite) --index;
  return index >= 0 ? profile.calls[index].place : Place{.site = kRootSite};
}

}  // namespace

Study::Study(Lab& studyLab, Session studied, const Rules& studyRules, std::optional<Trace>* trace)
    : lab(&studyLab), session(std::move(studied)), rules(studyRules), actual(lab->observe(session, trace)) {
  const std::optional<FailureEvent>& failure = actual->outcome.failure;
  if (failure && !failure->place) throw Error(failure->error);
  shadow = failure || actual->profile.usesLowPrecision() ? lab->observe(float32Shadow(session)) : actual;
  if (shadow->outcome.failure)
    throw failure ? Error(failure->error) : Error(shadow->outcome.failure->error).within("in float32");
  rules.cancelledLeaves = cancelledLeavesOf(graph(), *shadow);
}

Study Study::with(const Fix& fix) const {
  Study changed = *this;
  fix.applyTo(changed.session);
  changed.rules.tolerance = toleranceOf(lab->model(), changed.session);
  changed.actual = lab->observe(changed.session);
  return changed;
}

Study Study::forwardOnly() const {
  Study forward = *this;
  if (!session.backward || session.train) return forward;
  const auto withoutGradients = [](Observed observed) {
    std::erase_if(observed.outcome.results, [](const Result& result) { return result.leaf != kNoSite; });
    return std::make_shared<const Observed>(std::move(observed));
  };
  forward.session.backward->keep.clear();
  forward.actual = withoutGradients(*actual);
  forward.shadow = withoutGradients(*shadow);
  return forward;
}

Verdict Study::attempt(const Fix& fix) const {
  constexpr double kRoom = 0.95;
  Session changed = session;
  fix.applyTo(changed);
  Rules stricter = rules;
  stricter.tolerance = kRoom * toleranceOf(lab->model(), changed);
  const Outcome outcome = lab->attempt(changed, &shadow->profile);
  const Symptoms left = symptomsBeside(outcome, shadow->outcome, stricter);
  if (left.empty()) return {true, distance(outcome, shadow->outcome, stricter), {}};
  return {false, std::ranges::max(left, {}, &Symptom::error).error, left[0].text};
}

bool Study::isCheap() const { return shadow->profile.elements < 4'000'000; }

std::vector<CallIndex> pathTo(const Study& study, const Profile& profile, CallIndex cause, const Symptom& symptom) {
  const std::vector<double> errors = errorsOf(profile, study.shadow->profile);
  if (symptom.leaf != kNoSite) {
    for (const CallIndex reader : readersOf(study.graph(), profile, symptom.leaf)) {
      std::vector<CallIndex> path = pathBetween(profile, errors, reader, cause);
      std::ranges::reverse(path);
      if (path.empty()) path = pathBetween(profile, errors, cause, reader);
      if (!path.empty()) return path;
    }
  }
  std::vector<CallIndex> ends = profile.outputs;
  if (symptom.output >= 0 && symptom.output < ends.size()) std::swap(ends[0], ends[symptom.output]);
  for (const CallIndex end : ends) {
    if (std::vector<CallIndex> path = pathBetween(profile, errors, cause, end); !path.empty()) return path;
  }
  return {cause};
}

std::optional<SourceLine> sourceOf(const Site& site) {
  if (site.source.empty()) return std::nullopt;
  const auto own = std::find_if(site.source.rbegin(), site.source.rend(), [](const SourceLine& line) {
    return line.file.find("torch/nn/") == std::string::npos && line.file.find("paddle/nn/") == std::string::npos;
  });
  return own != site.source.rend() ? *own : site.source.back();
}

Finding findingAt(const Study& study, const Profile& profile, CallIndex cause, Phase phase, const Symptom* symptom) {
  Finding finding{.place = placeOf(profile, cause), .session = study.session};
  finding.place.phase = phase;
  finding.source = sourceOf(study.sites()[finding.place.site]);
  if (cause < 0) return finding;
  const std::vector<double> errors = errorsOf(profile, study.shadow->profile);
  for (const CallIndex index : symptom != nullptr ? pathTo(study, profile, cause, *symptom) : std::vector{cause}) {
    const SiteId site = profile.calls[index].place.site;
    if (site == kNoSite || std::ranges::count(finding.path, site) > 0) continue;
    finding.path.push_back(site);
    finding.pathErrors.push_back(errors[index]);
  }
  return finding;
}

void attachValues(Finding& finding, const Tensor& values, const Tensor& shadow) {
  constexpr size_t kMostElements = 64;
  if (!values.defined()) return;
  finding.values = values;
  if (shadow.defined() && shadow.shape() == values.shape()) finding.shadow = shadow;
  const Tensor own = convert(values, DType::Float32).contiguous();
  const Tensor exact = finding.shadow.defined() ? convert(finding.shadow, DType::Float32).contiguous() : Tensor();
  // By the error of each element on its own, so that a flushed value counts as much as a lost large one.
  const auto damageAt = [&](int64_t i) -> double {
    const float x = own.data<float>()[i];
    const float y = exact.defined() ? exact.data<float>()[i] : 0;
    if (!std::isfinite(x)) return x == y ? 0 : 2;
    return exact.defined() && x != y && std::isfinite(y) ? std::min(1.0F, std::abs((x - y) / y)) : 0;
  };
  double worst = 0;
  for (int64_t i = 0; i < own.count(); ++i) worst = std::max(worst, damageAt(i));
  for (int64_t i = 0; i < own.count() && worst > 0 && finding.elements.size() < kMostElements; ++i) {
    if (damageAt(i) > worst / 2) finding.elements.push_back(i);
  }
}

const HookSpec* editingHookAt(const Study& study, SiteId site, HookKind kind) {
  for (const HookSpec& hook : study.session.hooks) {
    if (!hook.enabled || hook.kind != kind || hook.edit.empty()) continue;
    if (std::ranges::count(matchSites(study.sites(), hook.at), site, &SiteMatch::site) > 0) return &hook;
  }
  return nullptr;
}

std::string nameOf(const Study& study, const Call& call) {
  if (call.place.site == kNoSite) return "a write through a view";
  const Site& site = study.sites()[call.place.site];
  const HookSpec* hook = call.isEdit() ? editingHookAt(study, call.place.site, HookKind::Forward) : nullptr;
  if (hook != nullptr) return fmt::format("hook \"{}\" at {}", hook->name, site.label());
  return call.key.turn > 0 ? fmt::format("{} (call {})", site.name, call.key.turn) : site.name;
}

std::string nameOf(const Study& study, const Profile& profile, const Read& read) {
  if (read.producer != kNoCall) return "the result of " + nameOf(study, profile.calls[read.producer]);
  if (read.value == kNone) return "an argument";
  const Value& value = study.graph().values[read.value];
  switch (value.role) {
    case ValueRole::Input:
      return "the input " + value.name;
    case ValueRole::Parameter:
      return "the parameter " + value.name;
    case ValueRole::Buffer:
      return "the buffer " + value.name;
    default:
      return "the constant " + value.name;
  }
}

std::string_view canonicalOf(const Study& study, const Call& call) {
  if (call.isEdit()) return {};
  const Node& node = study.graph().nodes[call.key.node];
  return node.op ? std::string_view(node.op->canonical) : std::string_view();
}

}  // namespace hookscope::diagnosis
