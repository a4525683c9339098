#pragma once

#include <QWidget>

#include "ui/features/comparison/comparer.h"

class QTreeView;

namespace hookscope::ui {

class Chart;
class EmptyNote;
class ErrorModel;
class Overview;
class Segments;

/// A comparison's error by layer, as a table and a plot.
class ErrorPanel : public QWidget {
  Q_OBJECT

 public:
  ErrorPanel(Comparer& comparer, ViewState& view);

 protected:
  bool event(QEvent* event) override;

 private:
  void rebuild();
  void plot();
  void showSelection();
  void selectRow(int row);

  Comparer& comparer_;
  const Overview& overview_;
  Segments* levels_;
  Segments* phases_;
  ErrorModel* model_;
  QTreeView* table_;
  Chart* chart_;
  EmptyNote* note_;
  bool isFollowing_ = false;
};

/// `2.1e-7`, `NaN or inf`, `shape`; empty without a counterpart.
QString errorText(const compare::Quantity& quantity);

}  // namespace hookscope::ui
