#pragma once

#include <QWidget>
#include <vector>

#include "core/trace/step_curves.h"
#include "ui/state/view_state.h"
#include "ui/widgets/chart_data.h"
#include "ui/widgets/controls.h"

class QComboBox;

namespace hookscope::ui {

class Chart;

/// A run or a job by step: loss, gradient norm, loss scale, skipped steps and each hook's statistics. For a job it
/// also plots the selection, draws a line for each rank, and goes to the step that is clicked.
class StepsPanel : public QWidget {
  Q_OBJECT

 public:
  explicit StepsPanel(ViewState& state, QWidget* parent = nullptr);
  Chart& chart() const { return *chart_; }

 protected:
  void changeEvent(QEvent* event) override;
  void showEvent(QShowEvent* event) override;

 private:
  enum Measure : uint8_t { Loss, GradientNorm, LossScale, Output, Gradient, Hook };

  int shownRank() const;
  /// Of the run, or of the job's rank that is on show.
  const StepCurves& curves() const;
  Measure measure() const;
  /// Each is null if there is nothing of the chosen measure.
  const MagnitudeCurves* magnitudesIn(const StepCurves& curves) const;
  const Curve* curveIn(const StepCurves& curves) const;

  void listMeasures();
  void rebuild();
  void plot(ChartData& data) const;
  QString whyEmpty() const;
  QString summary() const;
  QString describe(double x) const;
  SiteId peakSiteAt(double x) const;
  void choose(double x);

  ViewState& state_;
  QComboBox* measures_;
  QLabel* summary_;
  Chart* chart_;
  EmptyNote* note_;
  bool isChosenByUser_ = false;
  Throttle refresh_;
};

}  // namespace hookscope::ui
