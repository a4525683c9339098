#pragma once

#include <QObject>
#include <memory>
#include <set>

#include "core/analysis/finding.h"
#include "ui/state/view_state.h"

namespace hookscope::ui {

/// The finding whose path the graph shows, and whose tensors the inspector offers.
class Spotlight : public QObject {
  Q_OBJECT

 public:
  /// The one that belongs to this state.
  static Spotlight& of(ViewState& state);

  /// Null while none is shown.
  const Finding* finding() const { return finding_.get(); }
  /// The finding's own site, and the ops of its path.
  const std::set<SiteId>& sites() const { return sites_; }

  /// The finding's tensor, and the same in float32, without statistics. Either may be empty.
  const std::optional<TensorRecord>& values() const { return values_; }
  const std::optional<TensorRecord>& shadow() const { return shadow_; }
  bool startsAt(const Selection& selection) const;

  /// Also selects the place at which the fault starts.
  void show(std::shared_ptr<const Finding> finding);
  void clear();

 signals:
  void changed();

 private:
  explicit Spotlight(ViewState& state);
  void forget();

  ViewState& state_;
  std::shared_ptr<const Finding> finding_;
  std::set<SiteId> sites_;
  std::optional<TensorRecord> values_;
  std::optional<TensorRecord> shadow_;
};

}  // namespace hookscope::ui
