#pragma once

#include <QTimer>
#include <QWidget>
#include <optional>
#include <vector>

#include "ui/models/call_entries.h"
#include "ui/widgets/latest_job.h"

class QLabel;
class QStackedWidget;
class QTableView;
class QToolButton;

namespace hookscope::ui {

class Chart;
class ElementStepper;
class EmptyNote;
class HeatMap;
class Segments;
class SliceBar;
class ValuesModel;

/// One tensor: statistics, histograms, heat map and exact values; and for an edit, before, after and difference.
class TensorView : public QWidget {
  Q_OBJECT

 public:
  explicit TensorView(QWidget* parent = nullptr);

  /// Null shows nothing. The chosen view, slice and scroll position carry over.
  /// `owner` names what the tensor belongs to, in saved files.
  void setEntry(const CallEntry* entry, const QString& owner = {}, const QString& whyNoValues = {});

 protected:
  void changeEvent(QEvent* event) override;

 private:
  enum View : uint8_t { LinearView, ExponentView, HeatView, ValuesView };
  enum Version : uint8_t { Before, After, Difference };

  struct Shown {
    DType dtype = DType::Float32;
    std::optional<Statistics> statistics;
    std::shared_ptr<const Histogram> histogram;
    Tensor values;
    QString absence;  ///< Why something is missing.
  };

  void addStatistics();
  void addValuesTable();
  void load();
  void display(Shown shown);
  void showStatistics(const std::optional<Statistics>& statistics);
  void showView();
  void showSlice();
  void showCell(int row, int column);
  void copyValues() const;

  std::optional<CallEntry> entry_;
  QString name_;
  QString whyNoValues_;
  Shown shown_;
  std::vector<QLabel*> statistics_;
  Segments* versions_;
  Segments* views_;
  QToolButton* save_;
  ElementStepper* offending_;
  SliceBar* slices_;
  QStackedWidget* pages_;
  Chart* histogram_;
  HeatMap* heatMap_;
  QTableView* table_;
  ValuesModel* values_;
  EmptyNote* note_;
  /// A quick load replaces the last picture directly; only a slow one shows this meanwhile.
  Shown meanwhile_;
  QTimer slowLoad_;
  LatestJob loading_;
};

}  // namespace hookscope::ui
