#pragma once

#include <QObject>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ui/models/health.h"
#include "ui/models/outline.h"
#include "ui/state/view_state.h"

namespace hookscope::ui {

/// What a row of the tree or a box of the graph says about an item.
struct Summary {
  std::optional<DType> dtype;
  QString shape;
  bool hasRun = false;  ///< Else dtype and shape are those that the file declares.
  std::optional<double> seconds;
};

/// A digest of a ViewState by outline item, which takes in each event once. The panels of one state share it.
class Overview : public QObject {
  Q_OBJECT

 public:
  static Overview& of(ViewState& state);

  /// Null until a model is open.
  const std::shared_ptr<const Outline>& outline() const { return outline_; }
  Summary summary(ItemId item) const;
  /// The item's own trouble; with `inside`, the first alarm within it comes first, since that is nearest the cause.
  const Trouble& trouble(ItemId item, bool inside) const;
  /// The trouble of one forward call.
  const Trouble& troubleOf(const CallEvent& call) const;
  /// The casts made for the item and all within it.
  int castsWithin(ItemId item) const { return facts_[item].casts; }
  /// The item's own hooks, and one of each kind from within it.
  const std::vector<HookMark>& hooksAt(ItemId item) const { return hooksOf(item).own; }
  const std::vector<HookMark>& hooksInside(ItemId item) const { return hooksOf(item).inside; }
  ItemId pausedItem() const;
  /// Several lines of plain text, for a tooltip.
  QString describe(ItemId item) const;

 signals:
  void outlineChanged();
  /// Anything else is new.
  void changed();

 private:
  struct Facts {
    const TensorRecord* output = nullptr;
    double seconds = 0;
    bool isTimed = false;
    int casts = 0;
  };
  struct Troubles {
    Trouble own;
    Trouble within;
  };
  struct Hooks {
    std::vector<HookMark> own;
    std::vector<HookMark> inside;
  };
  struct Progress {
    size_t calls = 0;
    size_t casts = 0;
    size_t gradients = 0;
    CallJudge judge;
    std::map<const CallEvent*, Trouble> troubles;
    std::unordered_map<ItemId, Troubles> troublesByItem;
    std::map<SiteId, std::vector<const CastEvent*>> lossyCasts;  ///< Forward ones, until their op has returned.
  };

  explicit Overview(ViewState& state);
  const Hooks& hooksOf(ItemId item) const;
  void readModel();
  void restart();
  void readEvents();
  void readCall(const CallEvent& call);
  void readCast(const CastEvent& cast);
  void readHooks();
  void note(SiteId site, Trouble trouble);

  ViewState& state_;
  std::shared_ptr<const Outline> outline_;
  std::vector<Facts> facts_;
  std::vector<SiteId> unknownOps_;
  std::unordered_map<ItemId, Hooks> hooks_;
  /// From the training step before, shown until this one gets there. Empty in a first step.
  std::vector<Summary> earlier_;
  const Trace* traceRead_ = nullptr;
  Progress read_;
};

/// Call numbers keep counting over training steps, of which a trace has only the newest. For a call of an earlier
/// step this is the one in its place; else `call` itself.
int presentCall(const Trace& trace, SiteId site, int call);
/// True while steps follow each other, so that the newest is seldom whole.
bool isTraining(const Trace& trace);
/// The site's call with this number, in the latest step; null if there is none.
const CallEvent* findCall(const Trace& trace, SiteId site, int call);

}  // namespace hookscope::ui
