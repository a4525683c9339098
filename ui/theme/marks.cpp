#include "ui/theme/marks.h"

#include <QPainter>
#include <QPixmap>
#include <QPolygonF>
#include <functional>

#include "ui/theme/format.h"
#include "ui/theme/theme.h"

namespace hookscope::ui {
namespace {

QIcon paintedIcon(const std::function<void(QPainter&, const QPointF&)>& paint) {
  constexpr int kSize = 16;
  QIcon icon;
  for (const int scale : {1, 2}) {
    QPixmap pixmap(kSize * scale, kSize * scale);
    pixmap.setDevicePixelRatio(scale);
    pixmap.fill(Qt::transparent);
    QPainter painter(&pixmap);
    paint(painter, {kSize / 2.0, kSize / 2.0});
    painter.end();
    icon.addPixmap(pixmap);
    icon.addPixmap(pixmap, QIcon::Selected);
  }
  return icon;
}

QFont glyphFont() {
  QFont font = strongFont();
  font.setPixelSize(10);
  return font;
}

}  // namespace

QColor colourOf(Mark mark) {
  if (mark == Mark::Paused) return colours().paused;
  if (mark == Mark::Cast || mark == Mark::None) return colours().muted;
  return mark >= Mark::Unknown ? colours().danger : colours().warning;
}

void paintMark(QPainter& painter, const QPointF& centre, Mark mark, const QColor& colour) {
  const QColor ink = colour.isValid() ? colour : colourOf(mark);
  painter.save();
  painter.setRenderHint(QPainter::Antialiasing);
  painter.translate(centre);
  painter.setPen(QPen(ink, 1.4, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin));
  const bool isHollow = mark == Mark::NearLimit || mark == Mark::Zero || mark == Mark::Flush;
  painter.setBrush(isHollow ? QBrush() : QBrush(ink));
  switch (mark) {
    case Mark::Nan:
      painter.setPen(QPen(ink, 2.2, Qt::SolidLine, Qt::RoundCap));
      painter.drawLines(QList<QLineF>{{-3.5, -3.5, 3.5, 3.5}, {-3.5, 3.5, 3.5, -3.5}});
      break;
    case Mark::Overflow:
      painter.drawLine(QLineF(-4, -5, 4, -5));
      [[fallthrough]];
    case Mark::Infinity:
    case Mark::NearLimit:
      painter.drawPolygon(QPolygonF({{0, -3.5}, {4, 3.5}, {-4, 3.5}}));
      break;
    case Mark::Flush:
      painter.drawPolygon(QPolygonF({{0, 3.5}, {4, -3}, {-4, -3}}));
      break;
    case Mark::Zero:
      painter.drawEllipse(QPointF(), 3.5, 3.5);
      break;
    case Mark::Cast:
      painter.drawPolygon(QPolygonF({{0, -3.5}, {3.5, 0}, {0, 3.5}, {-3.5, 0}}));
      break;
    case Mark::Paused:
      painter.drawPolygon(QPolygonF({{-3, -4}, {4, 0}, {-3, 4}}));
      break;
    case Mark::Unknown:
    case Mark::Failure:
      painter.drawEllipse(QPointF(), 5, 5);
      painter.setPen(colours().base);
      painter.setFont(glyphFont());
      painter.drawText(QRectF(-6, -6, 12, 12), Qt::AlignCenter, mark == Mark::Unknown ? "?" : "!");
      break;
    case Mark::None:
      break;
  }
  painter.restore();
}

QIcon iconOf(Mark mark) {
  return paintedIcon([mark](QPainter& painter, const QPointF& centre) { paintMark(painter, centre, mark); });
}

QString glyphOf(HookKind kind) { return QChar("PFGS"[static_cast<int>(kind)]); }

void paintHookBadge(QPainter& painter, const QPointF& centre, HookKind kind, bool enabled, bool edits, bool pauses) {
  const QColor ink = enabled ? colourOf(kind) : colours().muted;
  constexpr double kRadius = kBadgeSize / 2.0 - 0.5;
  const QRectF box(centre - QPointF(kRadius, kRadius), centre + QPointF(kRadius, kRadius));
  painter.save();
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(ink);
  painter.setBrush(enabled ? ink : colours().base);
  painter.drawRoundedRect(box, edits ? 2 : kRadius, edits ? 2 : kRadius);
  painter.setPen(enabled ? colours().base : ink);
  painter.setFont(glyphFont());
  painter.drawText(box, Qt::AlignCenter, glyphOf(kind));
  if (pauses) {
    painter.setPen(colours().base);
    painter.setBrush(colours().danger);
    painter.drawEllipse(box.topRight() + QPointF(-1, 1), 3, 3);
  }
  painter.restore();
}

QIcon iconOf(HookKind kind) {
  return paintedIcon([kind](QPainter& painter, const QPointF& centre) { paintHookBadge(painter, centre, kind); });
}

void paintDTypeChip(QPainter& painter, const QPointF& centre, DType dtype) {
  const QRectF box(centre.x() - kChipWidth / 2.0, centre.y() - 7, kChipWidth, 14);
  painter.save();
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(Qt::NoPen);
  painter.setBrush(withAlpha(colourOf(dtype), 0.16));
  painter.drawRoundedRect(box, 3, 3);
  painter.setPen(blend(colourOf(dtype), colours().text, 0.2));
  painter.setFont(glyphFont());
  painter.drawText(box, Qt::AlignCenter, shortName(dtype));
  painter.restore();
}

}  // namespace hookscope::ui
