#pragma once

#include "ui/models/health.h"

class QFont;

namespace hookscope::ui {

/// A trouble's mark, after the word `grad` if it is a gradient's.
int widthOfSign(const Trouble& trouble, const QFont& font);
void paintSign(QPainter& painter, const QPointF& rightCentre, const Trouble& trouble, const QFont& font);

}  // namespace hookscope::ui
