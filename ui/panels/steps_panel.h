#pragma once

#include <QWidget>
#include <map>

#include "ui/state/view_state.h"
#include "ui/widgets/chart_data.h"
#include "ui/widgets/controls.h"

class QComboBox;

namespace hookscope::ui {

class Chart;

/// A training run by step: loss, gradient norm, loss scale, skipped steps and each hook's statistics.
class StepsPanel : public QWidget {
  Q_OBJECT

 public:
  explicit StepsPanel(ViewState& state, QWidget* parent = nullptr);
  Chart& chart() const { return *chart_; }

 protected:
  void changeEvent(QEvent* event) override;

 private:
  enum Measure : uint8_t { Loss, GradientNorm, LossScale, FirstHook };

  /// All that a hook was handed in one step.
  struct HookStep {
    Statistics magnitudes;
    SiteId peakSite = kNoSite;
  };

  void readHooks();
  void listMeasures();
  void rebuild();
  void plotSteps(ChartData& data) const;
  void plotHook(ChartData& data) const;
  /// Of the chosen hook; null if there is none.
  const HookStep* hookStepAt(double x) const;
  QString describe(double x) const;

  ViewState& state_;
  QComboBox* measures_;
  QLabel* summary_;
  Chart* chart_;
  EmptyNote* note_;
  const Trace* traceRead_ = nullptr;
  size_t hooksRead_ = 0;
  std::map<QString, std::map<int, HookStep>> hooks_;  ///< By name, which outlasts a run, and step.
  Throttle refresh_;
};

}  // namespace hookscope::ui
