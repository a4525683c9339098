#pragma once

#include <QWidget>

#include "ui/state/view_state.h"
#include "ui/widgets/controls.h"

class QSpinBox;
class QTreeView;

namespace hookscope::ui {

class CallEntryModel;
class Overview;
class TensorView;

/// The selected call: where it is in the source, what it took and gave, and any one of those tensors in full.
class InspectorPanel : public QWidget {
  Q_OBJECT

 public:
  explicit InspectorPanel(ViewState& state, QWidget* parent = nullptr);

 protected:
  void resizeEvent(QResizeEvent* event) override;
  void contextMenuEvent(QContextMenuEvent* event) override;

 private:
  /// With `isLive` the selection is the same as before, and only the run has moved on.
  void refresh(bool isLive = false);
  void showHeading(const Selection& selection);
  void showEntries();
  void showChosenEntry();
  void fitList();
  QString whyEmpty(SiteId site) const;

  ViewState& state_;
  const Overview& overview_;
  ElidedLabel* title_;
  ElidedLabel* kind_;
  ElidedLabel* source_;
  ElidedLabel* status_;
  QSpinBox* calls_;
  QToolButton* hook_;
  CallEntryModel* entries_;
  QTreeView* list_;
  TensorView* tensor_;
  EmptyNote* note_;
  QString chosenKey_;  ///< The entry that the user last chose, which the next call or run may have too.
  bool isFilling_ = false;
  /// A large module's stack is slow to find, and is shown again and again while a run lasts.
  SiteId siteOfStack_ = kNoSite;
  std::vector<SourceLine> stack_;
  Throttle refresh_;
};

}  // namespace hookscope::ui
