#pragma once

#include <QWidget>
#include <set>

#include "ui/state/view_state.h"

class QLineEdit;
class QTreeView;

namespace hookscope::ui {

class EmptyNote;
class Overview;
class SiteTreeModel;

/// The searchable tree of modules, ops, inputs and weights.
class ModelTreePanel : public QWidget {
  Q_OBJECT

 public:
  explicit ModelTreePanel(ViewState& state, QWidget* parent = nullptr);
  void focusSearch();

 protected:
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  void showModel();
  void search();
  void showRows();
  void chooseBestMatch();
  void showSelection();

  ViewState& state_;
  Overview& overview_;
  SiteTreeModel* model_;
  QLineEdit* search_;
  QTreeView* tree_;
  EmptyNote* note_;
  std::set<int> opened_;  ///< The items to open again when a search ends.
  bool isFollowing_ = false;
  bool isMatchAwaited_ = false;  ///< Enter was pressed before the search had ended.
};

}  // namespace hookscope::ui
