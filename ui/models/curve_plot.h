#pragma once

#include "core/trace/step_curves.h"
#include "ui/widgets/chart_data.h"

namespace hookscope::ui {

/// Each stretch's lowest and highest, in the order of their steps. A log axis takes only positive ones.
QList<QPointF> pointsOf(const Curve& curve, bool isLog);
/// Marks NaN, infinities and, on a log axis, zeros. Marks that would overlap are drawn once.
void markFlaws(ChartData& data, const Curve& curve, bool isLog);
void markSkips(ChartData& data, const Curve& skips);
/// The step that a click at `x` means: within `reach`, the first that is not finite, or else the highest.
int stepNear(const Curve& curve, double x, double reach);
/// `2.3`, `0.1 to 2.3` for a folded stretch, `NaN`, or empty if the curve lacks the step.
QString valueAt(const Curve& curve, int step, int digits = 4);
/// Colour-blind-safe, and repeating after eight.
QColor colourOfRank(int rank);

}  // namespace hookscope::ui
