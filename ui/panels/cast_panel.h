#pragma once

#include <QWidget>

#include "ui/state/view_state.h"

class QLabel;
class QLineEdit;
class QToolButton;
class QTreeView;

namespace hookscope::ui {

class CastFilter;
class CastModel;
class EmptyNote;

/// The cast ledger as a table that sorts and filters.
class CastPanel : public QWidget {
  Q_OBJECT

 public:
  explicit CastPanel(ViewState& state, QWidget* parent = nullptr);

 protected:
  void resizeEvent(QResizeEvent* event) override;
  void showEvent(QShowEvent* event) override;

 private:
  void followSelection();
  void applyFilter();
  void showCount();
  void showStory();
  /// Columns that say the same for every cast give their room to the others.
  void fitColumns();
  /// Selects the first cast at or inside the selected site.
  void showSelection(bool scroll);
  const CastEvent& castAt(const QModelIndex& index) const;

  ViewState& state_;
  CastModel* model_;
  CastFilter* filter_;
  QLineEdit* search_;
  QToolButton* onlyLossy_;
  QToolButton* onlySelected_;
  QLabel* count_;
  QTreeView* table_;
  EmptyNote* note_;
  QLabel* story_;
  int scrollToRestore_ = 0;  ///< Where the table stood before the run began again.
  bool isFollowing_ = false;
  bool isSelectionStale_ = false;  ///< It moved while the panel was hidden.
};

}  // namespace hookscope::ui
