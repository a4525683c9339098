#pragma once

#include <QTimer>
#include <QWidget>
#include <memory>

#include "ui/state/workspace.h"

class QComboBox;
class QHBoxLayout;
class QListWidget;
class QSortFilterProxyModel;
class QToolButton;
class QTreeView;

namespace hookscope::ui {

class Banner;
class ElidedLabel;
class EmptyNote;
class WeightModel;

/// The state dict: each weight as it is stored, computed with and saved. Loads and saves checkpoints.
class WeightsPanel : public QWidget {
  Q_OBJECT

 public:
  explicit WeightsPanel(Workspace& workspace);

 protected:
  void showEvent(QShowEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

 private:
  /// All that a worker needs to get at the weights that the panel speaks of.
  struct Source {
    std::shared_ptr<const Model> model;
    Session session;
    std::shared_ptr<const Weights> trained;  ///< Null unless the session's training steps have all run.

    Weights weights() const;
  };

  void makeBar(QHBoxLayout& bar);
  void makeTable();
  Source source() const;
  void followSession();
  void refresh();
  void fitColumns();
  void showSelection();
  void load();
  void save(bool usesHooks);
  void saveChosenWeight();

  Workspace& workspace_;
  WeightModel* model_;
  QSortFilterProxyModel* filter_;
  QTreeView* table_;
  EmptyNote* note_;
  Banner* banner_;
  QListWidget* mismatches_;
  ElidedLabel* origin_ = nullptr;
  QToolButton* unload_ = nullptr;
  QToolButton* save_ = nullptr;
  QComboBox* saveDtype_ = nullptr;
  QTimer refreshDelay_;
  LatestJob reading_;
  LatestJob loading_;
  LatestJob saving_;
};

}  // namespace hookscope::ui
