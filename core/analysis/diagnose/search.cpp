#include "core/analysis/diagnose/search.h"

#include <algorithm>
#include <span>

#include "core/analysis/diagnose/wording.h"

namespace hookscope::diagnosis {
namespace {

using Part = std::vector<SiteId>;

class Search {
 public:
  explicit Search(const Study& study)
      : study_(study),
        // Counted in runs and not in seconds, so that a diagnosis repeats.
        budget_(std::clamp<int64_t>(kElementBudget / (study.shadow->profile.elements + 1), kFewestRuns, kMostRuns)) {}

  std::optional<Widening> run() {
    if (!grow()) return std::nullopt;
    runs_ = 0;
    shrink();
    // Taking one op back can make another needless.
    for (size_t before = 0; study_.isCheap() && before != found_.ops.size() && runs_ < budget_;) {
      before = found_.ops.size();
      shrink();
    }
    return std::move(found_);
  }

 private:
  static constexpr int64_t kElementBudget = 8'000'000'000;
  static constexpr int64_t kFewestRuns = 24;
  static constexpr int64_t kMostRuns = 600;
  static constexpr size_t kFirstSuspects = 12;
  /// So few are tried one by one, since most of them will be needed.
  static constexpr size_t kFew = 6;

  Verdict attempt(const OpSet& ops) {
    const auto [known, isNew] = tried_.try_emplace(ops);
    if (isNew) {
      ++runs_;
      study_.lab->report(fmt::format("Trying {} in float32", counted(static_cast<int64_t>(ops.size()), "op")),
                         0.8 - 0.55 / (1 + static_cast<double>(tried_.size()) / 10));
      known->second = study_.attempt(wideningOf(study_, ops));
    }
    return known->second;
  }

  bool grow() {
    OpSet& ops = found_.ops;
    ObservedPtr latest = study_.actual;
    ranked_ = rankSuspects(study_, latest->profile);
    ops = outOfRange(study_);
    if (const auto& failure = latest->outcome.failure; failure && std::ranges::count(ranked_, failure->place->site) > 0)
      ops.insert(failure->place->site);
    for (size_t more = kFirstSuspects; ops.empty() || !attempt(ops).passed; more *= 2) {
      if (ops.size() >= ranked_.size()) return false;
      // What is left shows only once the faults before it are mended.
      if (!ops.empty()) latest = study_.with(wideningOf(study_, ops)).actual;
      const size_t wanted = ops.size() + more;
      for (const SiteId suspect : rankSuspects(study_, latest->profile)) {
        if (ops.size() < wanted) ops.insert(suspect);
      }
    }
    return true;
  }

  void shrink() {
    std::vector<Part> parts = connectedParts(study_, found_.ops);
    if (parts.size() > 1) dropAny(parts);
    // From the last op to the first, so that each run starts late.
    parts.clear();
    for (const Part& part : connectedParts(study_, found_.ops)) {
      for (const SiteId op : part) parts.push_back({op});
    }
    std::ranges::reverse(parts);
    if (parts.size() > 2 * kFew) {
      std::map<SiteId, size_t> rank;
      for (size_t i = 0; i < ranked_.size(); ++i) rank[ranked_[i]] = i;
      std::ranges::stable_sort(parts, std::greater(), [&](const Part& part) { return rank[part[0]]; });
    }
    dropAny(parts);
  }

  /// Takes back each of these parts that the rest can do without; many at once where it can.
  void dropAny(std::span<const Part> parts) {
    if (parts.size() <= kFew) {
      for (size_t i = 0; i < parts.size(); ++i) drop(parts.subspan(i, 1));
      return;
    }
    for (const auto half : {parts.first(parts.size() / 2), parts.subspan(parts.size() / 2)}) {
      if (!drop(half)) dropAny(half);
    }
  }

  bool drop(std::span<const Part> parts) {
    OpSet rest = found_.ops;
    for (const Part& part : parts) {
      for (const SiteId op : part) rest.erase(op);
    }
    if (runs_ >= budget_) return false;
    const Verdict verdict = rest.empty() ? Verdict{.error = study_.symptoms().front().error} : attempt(rest);
    if (verdict.passed) {
      found_.ops = std::move(rest);
    } else if (parts.size() == 1 && parts[0].size() == 1) {
      found_.errorWithout[parts[0][0]] = verdict.error;
    }
    return verdict.passed;
  }

  const Study& study_;
  int64_t budget_;
  int64_t runs_ = 0;
  std::vector<SiteId> ranked_;
  std::map<OpSet, Verdict> tried_;
  Widening found_;
};

}  // namespace

std::optional<Widening> findWidening(const Study& study) { return Search(study).run(); }

}  // namespace hookscope::diagnosis
