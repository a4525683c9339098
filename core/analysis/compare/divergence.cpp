#include "core/analysis/compare/divergence.h"

#include <algorithm>

namespace hookscope::compare {
namespace {

/// A fault can be diluted, by a residual sum say, and grow again. Only an error well below the tolerance has healed.
constexpr double kHealedShare = 0.25;

bool differs(const Quantity& quantity) {
  return quantity.verdict == Verdict::Heals || quantity.verdict == Verdict::Diverges;
}

class Tracer {
 public:
  Tracer(const RecordedRun& guide, Comparison& comparison)
      : seen_(guide.tensors),
        count_(static_cast<int>(seen_.size())),
        rows_(comparison.tensors),
        healed_(comparison.tolerance * kHealedShare) {}

  std::optional<Divergence> forward() {
    std::vector<bool> isReached(count_);
    std::optional<Divergence> first;
    for (int i = count_ - 1; i >= 0; --i) {
      Quantity& value = rows_[i].value;
      if (rows_[i].isOutput() ? !differs(value) : !isReached[i] || hasHealed(value)) continue;
      for (const int source : seen_[i].sources) isReached[source] = true;
      if (mark(value)) first = {static_cast<size_t>(i), Phase::Forward};
    }
    return first;
  }

  std::optional<Divergence> backward() {
    std::vector<bool> isReached = endsOfBackwardPass();
    std::optional<Divergence> first;
    for (size_t i = count_; i < rows_.size(); ++i) {
      if (mark(rows_[i].gradient)) first = {i, Phase::Backward};
    }
    for (int i = 0; i < count_; ++i) {
      Quantity& gradient = rows_[i].gradient;
      if (!isReached[i]) continue;
      // An op sees its gradient before the hooks of the modules that hand its result on.
      for (const int reader : seen_[i].readers)
        isReached[reader] = isReached[reader] || !hasHealed(gradient) || seen_[reader].origin == seen_[i].origin;
      if (mark(gradient) && !repeatsInnerModule(i)) first = {static_cast<size_t>(i), Phase::Backward};
    }
    return first;
  }

 private:
  bool hasHealed(const Quantity& quantity) const {
    return quantity.verdict == Verdict::Agrees && quantity.difference.error <= healed_;
  }

  static bool mark(Quantity& quantity) {
    if (differs(quantity)) quantity.verdict = Verdict::Diverges;
    return differs(quantity);
  }

  bool repeatsInnerModule(int tensor) const {
    if (seen_[tensor].origin == tensor) return false;
    const ComparedTensor& inner = rows_[seen_[tensor].sources[0]];
    return inner.kind == SiteKind::Module && inner.gradient.verdict == Verdict::Diverges;
  }

  /// Where a differing gradient counts: at the first tensors that have one, and at layers whose parameter's differs.
  std::vector<bool> endsOfBackwardPass() const {
    std::vector<std::string> modules;
    for (size_t i = count_; i < rows_.size(); ++i) {
      if (differs(rows_[i].gradient)) modules.push_back(rows_[i].module);
    }
    std::vector<bool> isEnd(count_);
    std::vector<bool> followsGradient(count_);
    for (int i = 0; i < count_; ++i) {
      const Quantity& gradient = rows_[i].gradient;
      const bool isFirst = !followsGradient[i];
      isEnd[i] = (isFirst && differs(gradient)) || std::ranges::count(modules, rows_[i].module) > 0;
      for (const int reader : seen_[i].readers) {
        const bool hands = gradient.verdict != Verdict::Unmatched && seen_[reader].origin != seen_[i].origin;
        followsGradient[reader] = followsGradient[reader] || !isFirst || hands;
      }
    }
    return isEnd;
  }

  const std::vector<SeenTensor>& seen_;
  int count_;
  std::vector<ComparedTensor>& rows_;
  double healed_;
};

std::string describeDifference(const Quantity& quantity, double tolerance) {
  const Difference& difference = quantity.difference;
  const auto& [a, b] = quantity.records;
  if (difference.shapesDiffer && a && b)
    return fmt::format("the shapes are {} and {}", toString(a->shape), toString(b->shape));
  if (difference.unlikeNonFinite > 0) {
    return fmt::format("{} value{} NaN or infinite in only one run", difference.unlikeNonFinite,
                       difference.unlikeNonFinite == 1 ? " is" : "s are");
  }
  if (a && !isFloat(a->dtype)) return fmt::format("the {} values are not the same", nameOf(a->dtype));
  return fmt::format("the error is {:.2g}, and the tolerance {:.2g}", difference.error, tolerance);
}

/// A pre hook reaches all inside its site, and a hook on a weight the ops of its module.
bool reaches(const SiteTree& sites, const Edit& edit, SiteId site) {
  if (edit.hook.kind == HookKind::Pre) return isWithin(sites, site, edit.site);
  if (sites[edit.site].kind != SiteKind::Value) return site == edit.site;
  return moduleOf(sites, site) == moduleOf(sites, edit.site);
}

/// A hook of `run` that changes this spot, and that the opposite run lacks.
const HookSpec* hookBehind(const RecordedRun& run, const RecordedRun& opposite, Spot spot, Phase phase) {
  if (spot.site == kNoSite) return nullptr;
  for (const Edit& edit : run.edits) {
    const bool isInBoth = std::ranges::any_of(opposite.edits, [&](const Edit& other) {
      return other.hook.kind == edit.hook.kind && other.hook.at == edit.hook.at && other.hook.edit == edit.hook.edit;
    });
    if (reaches(run.model->sites(), edit, spot.site) && !isInBoth &&
        (edit.hook.kind == HookKind::Gradient) == (phase == Phase::Backward))
      return &edit.hook;
  }
  return nullptr;
}

}  // namespace

void findDivergence(const RecordedRun& guide, Comparison& comparison) {
  Tracer tracer(guide, comparison);
  const std::optional<Divergence> forward = tracer.forward();
  const std::optional<Divergence> backward = tracer.backward();
  comparison.first = forward ? forward : backward;
}

std::string describeDivergence(const Comparison& comparison, const std::array<const RecordedRun*, 2>& runs) {
  if (!comparison.first) return {};
  const Phase phase = comparison.first->phase;
  const ComparedTensor& row = comparison.tensors[comparison.first->tensor];
  std::string text =
      phase == Phase::Forward ? "The runs first diverge at " : "The outputs agree. The gradients first diverge at ";
  text += row.title();
  if (row.kind == SiteKind::Op && row.module != ".") text += " in " + row.module;
  text += ": " + describeDifference(row.in(phase), comparison.tolerance) + ".";
  for (const int side : {0, 1}) {
    if (const HookSpec* hook = hookBehind(*runs[side], *runs[1 - side], row.spots[side], phase))
      text += fmt::format(" Hook \"{}\" makes an edit there.", hook->name);
  }
  return text;
}

}  // namespace hookscope::compare
