#include "ui/widgets/trouble_sign.h"

#include <QPainter>

namespace hookscope::ui {
namespace {

constexpr int kMarkWidth = 14;
constexpr const char* kGradientWord = "grad";

}  // namespace

int widthOfSign(const Trouble& trouble, const QFont& font) {
  if (!trouble) return 0;
  return kMarkWidth + (trouble.isOfGradient ? QFontMetrics(font).horizontalAdvance(kGradientWord) + 2 : 0);
}

void paintSign(QPainter& painter, const QPointF& rightCentre, const Trouble& trouble, const QFont& font) {
  if (!trouble) return;
  paintMark(painter, rightCentre - QPointF(kMarkWidth / 2.0, 0), trouble.mark);
  if (!trouble.isOfGradient) return;
  painter.setFont(font);
  painter.setPen(colourOf(trouble.mark));
  painter.drawText(QRectF(rightCentre - QPointF(kMarkWidth + 1, 2), QSizeF(1, 2)),
                   Qt::AlignRight | Qt::AlignVCenter | Qt::TextDontClip, kGradientWord);
}

}  // namespace hookscope::ui
