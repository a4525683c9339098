#pragma once

#include "core/analysis/diagnose/lab.h"

namespace hookscope::diagnosis {

/// A session with what is known of it: how it runs, and how it runs in float32.
struct Study {
  /// Runs both. A session that fails in float32 too, or before its first op, is an Error.
  Study(Lab& studyLab, Session studied, const Rules& studyRules, std::optional<Trace>* trace = nullptr);

  /// The same with this fix applied, which must leave the float32 run's values as they are.
  Study with(const Fix& fix) const;
  /// The same with no gradient kept. Nothing is run again.
  Study forwardOnly() const;

  const Graph& graph() const { return lab->model().graph; }
  const SiteTree& sites() const { return lab->model().sites(); }
  /// Those that float32 does not have.
  Symptoms symptoms() const { return symptomsBeside(actual->outcome, shadow->outcome, rules); }
  /// Runs the session with this fix. It passes with a little room, so that it also passes on another machine.
  Verdict attempt(const Fix& fix) const;
  /// True for a model so small that hundreds of runs do not matter.
  bool isCheap() const;

  Lab* lab;
  Session session;
  Rules rules;
  ObservedPtr actual;
  ObservedPtr shadow;
};

/// The ops from a call to where this symptom shows, both included.
std::vector<CallIndex> pathTo(const Study& study, const Profile& profile, CallIndex cause, const Symptom& symptom);

/// The innermost line that is not the framework's own.
std::optional<SourceLine> sourceOf(const Site& site);
/// A finding at this call of the profile, with its source line and its path to the symptom.
Finding findingAt(const Study& study, const Profile& profile, CallIndex cause, Phase phase, const Symptom* symptom);
/// Gives it the tensors to show, and marks the elements that are not finite, or else those furthest from float32's.
void attachValues(Finding& finding, const Tensor& values, const Tensor& shadow);

/// `linear_3`; for an edit, the hook that made it.
std::string nameOf(const Study& study, const Call& call);
/// `the parameter head.weight`, `the result of add_1`
std::string nameOf(const Study& study, const Profile& profile, const Read& read);
/// The first enabled hook of this kind that edits at the site, or null.
const HookSpec* editingHookAt(const Study& study, SiteId site, HookKind kind);
/// PyTorch's name for the call's op; empty for an edit.
std::string_view canonicalOf(const Study& study, const Call& call);

}  // namespace hookscope::diagnosis
