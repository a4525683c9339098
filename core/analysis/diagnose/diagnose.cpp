#include "core/analysis/diagnose/diagnose.h"

#include <algorithm>
#include <limits>

#include "core/analysis/diagnose/cases.h"
#include "core/analysis/diagnose/mending.h"
#include "core/analysis/diagnose/warnings.h"
#include "core/base/stopwatch.h"

namespace hookscope {

using namespace diagnosis;

namespace {

Verdict verdictOn(const Study& study) { return verdictOn(study.actual->outcome, study.shadow->outcome, study.rules); }

/// The first failure stands; else the largest error.
void combine(Verdict& all, const Verdict& one) {
  if (all.passed) all = {one.passed, std::max(all.error, one.error), one.symptom};
}

Verdict check(Lab& lab, const Session& session) {
  const ObservedPtr whole = hasSteps(session) ? lab.observe(session) : nullptr;
  Verdict verdict{.passed = true};
  if (const std::optional<Case> bad = whole ? firstBadStepsOf(lab.model(), session, *whole) : std::nullopt)
    return verdictOn(Study(lab, bad->session, bad->rules));
  for (const Case& one : singlePassesOf(lab.model(), session, whole.get())) {
    if (verdict.passed) combine(verdict, verdictOn(Study(lab, one.session, one.rules)));
  }
  return verdict;
}

/// Takes a session's cases in turn, each with the fixes for those before it.
class Diagnoser {
 public:
  Diagnoser(Lab& lab, const Session& session) : lab_(lab), session_(session) {}

  DiagnosedRun run() {
    const Stopwatch stopwatch;
    lab_.report("Running the session beside float32", 0);
    const ObservedPtr whole = hasSteps(session_) ? lab_.observe(session_, &trace_) : nullptr;
    if (whole && whole->outcome.failure && !whole->outcome.failure->place) throw Error(whole->outcome.failure->error);
    const std::vector<Case> cases = singlePassesOf(lab_.model(), session_, whole.get());
    for (const Case& one : cases) {
      lab_.beginPart(one.batch, static_cast<int>(cases.size()) + (whole ? 1 : 0));
      examine(one, cases.size() > 1);
    }
    if (whole) examineSteps(whole, static_cast<int>(cases.size()));
    if (hasFixes()) verify(cases.size() > 1 || whole);

    std::ranges::move(warnings_, std::back_inserter(result_.findings));
    result_.tolerance = toleranceOf(lab_.model(), session_);
    result_.runs = lab_.runs();
    result_.seconds = stopwatch.seconds();
    lab_.report("Done", 1);
    return {std::move(result_), std::move(*trace_)};
  }

 private:
  bool hasFixes() const {
    return std::ranges::any_of(result_.findings, [](const Finding& finding) { return finding.fix.has_value(); });
  }

  Session withFixes(Session session) const {
    for (const Finding& finding : result_.findings) {
      if (finding.fix) finding.fix->applyTo(session);
    }
    return session;
  }

  void examine(const Case& one, bool isOneOfMany) {
    lab_.report(isOneOfMany ? fmt::format("Running batch {}", one.batch) : "Running the session beside float32", 0);
    // The trace is that of the first faulty batch, or else of the first.
    const bool mayBeShown = !hasSteps(session_) && result_.verdict.passed;
    std::optional<Trace> trace;
    const Session session = withFixes(one.session);
    Rules rules = one.rules;
    rules.tolerance = toleranceOf(lab_.model(), session);
    const Study study(lab_, session, rules, mayBeShown && one.isAsGiven ? &trace : nullptr);
    Verdict verdict = verdictOn(study);
    if (mayBeShown && (!trace_ || !verdict.passed))
      trace_ = one.isAsGiven ? std::move(*trace) : lab_.trace(batchesOf(lab_.model(), session_)[one.batch]);
    if (isOneOfMany && !verdict.passed) verdict.symptom += fmt::format(" in batch {}", one.batch);
    combine(result_.verdict, verdict);

    const size_t known = result_.findings.size();
    const Study mended = mend(study, result_.findings);
    lastVerdict_ = verdictOn(mended);
    for (size_t i = known; i < result_.findings.size(); ++i) result_.findings[i].batch = one.batch;
    for (Finding& warning : warningsOf(mended)) {
      warning.batch = one.batch;
      addWarning(std::move(warning), study);
    }
  }

  void addWarning(Finding warning, const Study& unmended) {
    constexpr size_t kMostWarnings = 8;
    const auto isSame = [&](const Finding& other) {
      return other.kind == warning.kind && other.place.site == warning.place.site;
    };
    // Without a policy, an override itself leaves the next product two dtypes.
    const bool isOwnDoing =
        warning.kind == "dtype-mismatch" && hasFixes() && unmended.session.precision.policy == Policy::None;
    if (!isOwnDoing && warnings_.size() < kMostWarnings && std::ranges::none_of(warnings_, isSame))
      warnings_.push_back(std::move(warning));
  }

  /// A later step may go wrong where the first does not; and another after that is mended.
  void examineSteps(ObservedPtr whole, int part) {
    constexpr int kMostRounds = 4;
    lab_.beginPart(part, part + 1);
    for (int round = 0; round < kMostRounds; ++round) {
      const Session session = withFixes(session_);
      if (hasFixes()) whole = lab_.observe(session);
      const std::optional<Case> bad = firstBadStepsOf(lab_.model(), session, *whole);
      if (!bad) return;
      const Study study(lab_, bad->session, bad->rules);
      combine(result_.verdict, verdictOn(study));
      const size_t known = result_.findings.size();
      const bool isMended = verdictOn(mend(study, result_.findings)).passed;
      for (size_t i = known; i < result_.findings.size(); ++i) {
        Finding& finding = result_.findings[i];
        if (finding.place.site != kRootSite)
          finding.message = fmt::format("In step {}: {}", finding.place.step, finding.message);
      }
      if (!isMended || known == result_.findings.size()) return;
    }
  }

  /// With one case, the last run was already that of all fixes together.
  void verify(bool runsAgain) {
    result_.fixed = withFixes(session_);
    const bool passes = runsAgain ? check(lab_, *result_.fixed).passed : lastVerdict_.passed;
    for (Finding& finding : result_.findings) {
      if (finding.fix) finding.fix->verified = passes;
      // They were tried on one batch or step only.
      for (Fix& alternative : finding.alternatives) alternative.verified = passes && !runsAgain && !session_.backward;
    }
  }

  Lab& lab_;
  const Session& session_;
  Diagnosis result_{.verdict = {.passed = true}};
  std::vector<Finding> warnings_;
  std::optional<Trace> trace_;
  Verdict lastVerdict_;
};

}  // namespace

std::optional<DiagnosedRun> diagnose(const std::shared_ptr<const Model>& model, const Session& session,
                                     const DiagnoseOptions& options) {
  try {
    Lab lab(model, options);
    return Diagnoser(lab, session).run();
  } catch (const Stopped&) {
    return std::nullopt;
  } catch (Error& problem) {
    throw problem.inFile(session.file.string());
  }
}

Verdict checkAgainstFloat32(const std::shared_ptr<const Model>& model, const Session& session,
                            const std::stop_token& stop) {
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
  try {
    const DiagnoseOptions options{.stop = stop};
    Lab lab(model, options);
    return check(lab, session);
  } catch (const Stopped&) {
    return {false, kUnknown, "the check was stopped"};
  } catch (const Error& problem) {
    return {false, kUnknown, "the run fails: " + problem.message()};
  }
}

}  // namespace hookscope
