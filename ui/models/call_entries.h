#pragma once

#include <QString>
#include <optional>
#include <vector>

#include "ui/models/outline.h"
#include "ui/state/view_state.h"

namespace hookscope::ui {

/// One thing that a call took, gave or showed to a hook. It stays valid when the trace is gone.
struct CallEntry {
  QString label;     ///< As an expression spells it: `args[0]`, `kwargs['mask']`.
  QString note;      ///< An argument's name, or the hook's.
  QString constant;  ///< For what is no tensor.
  std::optional<TensorRecord> tensor;
  std::optional<TensorRecord> edited;
  std::optional<HookKind> hook;
  /// A weight's record has no statistics: they are found when its values are loaded.
  bool hasStatistics = true;
  /// The hook that would keep its values.
  HookKind keptBy = HookKind::Forward;
  /// The row-major positions of the elements that a finding blames.
  Ints offending;

  /// The same from run to run.
  QString key() const { return hook ? note + '/' + label : label; }
};

/// The inputs, outputs, gradients and captures of one call, those of a paused call included.
std::vector<CallEntry> entriesOf(const ViewState& state, const Outline& outline, const Selection& selection);
/// What to tell the user about an entry that has only statistics.
QString whyNoValues(const ViewState& state, const CallEntry& entry);

/// The first and the last call of the site that there are to choose from; in training, those of the newest step.
std::pair<int, int> callRangeOf(const Trace& trace, const Outline& outline, SiteId site);
/// The selection, with a call of an earlier training step replaced by the one in its place.
Selection presentSelection(const ViewState& state, const Outline& outline);

}  // namespace hookscope::ui
