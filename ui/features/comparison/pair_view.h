#pragma once

#include <QWidget>
#include <array>

#include "core/analysis/compare/comparison.h"
#include "ui/widgets/latest_job.h"

class QStackedWidget;
class QTableView;

namespace hookscope::ui {

class ElidedLabel;
class EmptyNote;
class HeatMap;
class Segments;
class SliceBar;
class ValuesModel;

/// The same slice of a tensor in two runs, and their difference: as heat maps, or as exact values.
class PairView : public QWidget {
  Q_OBJECT

 public:
  PairView();

  void setPair(const QString& title, const compare::Quantity& quantity, const QString& otherName);
  void setNote(const QString& note);

 private:
  struct Column {
    ElidedLabel* caption = nullptr;
    QStackedWidget* pages = nullptr;
    HeatMap* map = nullptr;
    QTableView* table = nullptr;
    ValuesModel* values = nullptr;
    Tensor tensor;
  };

  QWidget* makeColumn(Column& column, const QString& name);
  void showSlices();
  void showCell(int row, int column);

  ElidedLabel* title_;
  Segments* views_;
  SliceBar* slices_;
  std::array<Column, 3> columns_;  ///< The other run, this run, and the difference.
  EmptyNote* note_;
  LatestJob loading_;
};

}  // namespace hookscope::ui
