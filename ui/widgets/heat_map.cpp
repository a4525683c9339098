#include "ui/widgets/heat_map.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>
#include <algorithm>
#include <cmath>
#include <set>

#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/saving.h"

namespace hookscope::ui {
namespace {

constexpr int kLegendHeight = 24;
constexpr int kWidestLabel = 64;
int roomFor(const QStringList& labels) {
  const QFontMetrics metrics(smallFont());
  int room = 0;
  for (const QString& label : labels)
    room = std::max(room, std::min(metrics.horizontalAdvance(label), kWidestLabel) + 6);
  return room;
}

/// Down the left side of a length, from the origin. Where they crowd, every second or third is drawn.
void paintLabelColumn(QPainter& painter, const QStringList& labels, int length, Qt::Alignment side) {
  const QFontMetrics metrics = painter.fontMetrics();
  const double cell = length / static_cast<double>(std::max<qsizetype>(labels.size(), 1));
  const auto stride = static_cast<int>(std::ceil(metrics.ascent() / cell));
  for (int i = 0; i < labels.size(); i += stride) {
    const QRectF box(side == Qt::AlignRight ? -kWidestLabel - 5 : 5, i * cell, kWidestLabel, cell);
    painter.drawText(box, static_cast<int>(side | Qt::AlignVCenter) | Qt::TextDontClip | Qt::TextSingleLine,
                     metrics.elidedText(labels[i], Qt::ElideRight, kWidestLabel + 1));
  }
}

}  // namespace

HeatMap::HeatMap(QWidget* parent) : Plot(parent), rendering_([this](const QString& why) { setToolTip(why); }) {
  setAccessibleName("Heat map");
  setMinimumHeight(80);
}

void HeatMap::setSlice(TensorSlice slice, HeatAxes axes) { display(std::move(slice), {}, std::move(axes)); }

void HeatMap::setSliceBeside(TensorSlice slice, TensorSlice beside) {
  display(std::move(slice), std::move(beside), {});
}

void HeatMap::display(TensorSlice slice, TensorSlice beside, HeatAxes axes) {
  if (slice.rows() != slice_.rows() || slice.columns() != slice_.columns() || !isVisible()) heat_ = {};
  slice_ = std::move(slice);
  beside_ = std::move(beside);
  axes_ = std::move(axes);
  labelRoom_ = {roomFor(axes_.rows), roomFor(axes_.columns)};
  renderAgain();
  setHasData(slice_.rows() > 0 && slice_.columns() > 0);
}

QRect HeatMap::mapRect() const {
  QRect map = rect().adjusted(8 + labelRoom_.width(), 2 + labelRoom_.height(), -kButtonSize - 2, -kLegendHeight);
  if (axes_.hasSquareCells && slice_.rows() > 0 && slice_.columns() > 0) {
    const QSizeF cells(static_cast<double>(slice_.columns()), static_cast<double>(slice_.rows()));
    const QSize size = cells.scaled(map.size(), Qt::KeepAspectRatio).toSize().expandedTo({1, 1});
    map = {map.topLeft() + QPoint((map.width() - size.width()) / 2, 0), size};
  }
  return map;
}

void HeatMap::renderAgain() {
  rendering_.cancel();
  if (!isVisible()) return;
  rendering_.start([this, slice = slice_, beside = beside_, size = mapRect().size(), isDark = colours().isDark] {
    return [this, heat = renderHeat(slice, size, isDark, beside)] {
      heat_ = heat;
      update();
    };
  });
}

bool HeatMap::event(QEvent* event) {
  const QEvent::Type type = event->type();
  if (type == QEvent::Show || type == QEvent::Resize || type == QEvent::PaletteChange) renderAgain();
  return Plot::event(event);
}

Plot::Table HeatMap::table() const {
  return [slice = slice_, rows = axes_.rows, columns = axes_.columns](CsvWriter& csv) {
    const auto addLabel = [&](const QStringList& labels, int64_t index) {
      csv.text(labels.value(index, QString::number(index)));
    };
    csv.text("row");
    for (int64_t column = 0; column < slice.columns(); ++column) addLabel(columns, column);
    csv.endRow();
    for (int64_t row = 0; row < slice.rows(); ++row) {
      addLabel(rows, row);
      for (int64_t column = 0; column < slice.columns(); ++column) csv.number(slice.textAt(row, column));
      csv.endRow();
    }
  };
}

void HeatMap::paintLabels(QPainter& painter) const {
  const QRect map = mapRect();
  painter.save();
  painter.setFont(smallFont());
  painter.setPen(colours().text);
  painter.translate(map.topLeft());
  paintLabelColumn(painter, axes_.rows, map.height(), Qt::AlignRight);
  painter.rotate(-90);
  paintLabelColumn(painter, axes_.columns, map.width(), Qt::AlignLeft);
  painter.restore();
}

void HeatMap::paintPlot(QPainter& painter) {
  constexpr double kOpacityOverPicture = 0.68;
  const QRect map = mapRect();
  if (heat_.image.isNull() || map.isEmpty()) return;
  if (!axes_.picture.isNull()) {
    painter.drawImage(map, axes_.picture);
    painter.setOpacity(kOpacityOverPicture);
  }
  paintCells(painter, map, heat_.image);
  painter.setOpacity(1);
  paintLabels(painter);
  painter.setPen(colours().line);
  painter.drawRect(map.adjusted(-1, -1, 0, 0));

  // A few get their shape, so that one pixel is not overlooked; a region of them is plain from its colour.
  constexpr size_t kMostShapes = 48;
  for (const Mark mark : {Mark::Infinity, Mark::Nan}) {
    const auto isOfKind = [mark](const HeatImage::Odd& odd) { return odd.mark == mark; };
    const auto count = static_cast<size_t>(std::count_if(heat_.odd.begin(), heat_.odd.end(), isOfKind));
    const size_t stride = count <= kMostShapes ? 1 : count / 7;
    size_t seen = 0;
    for (const HeatImage::Odd& odd : heat_.odd) {
      if (!isOfKind(odd) || seen++ % stride != stride / 2) continue;
      const QPointF centre(map.left() + (odd.pixel.x() + 0.5) * map.width() / heat_.image.width(),
                           map.top() + (odd.pixel.y() + 0.5) * map.height() / heat_.image.height());
      painter.setRenderHint(QPainter::Antialiasing);
      painter.setPen(Qt::NoPen);
      painter.setBrush(QColor(mark == Mark::Nan ? kNanColour : kInfinityColour));
      painter.drawEllipse(centre, 7, 7);
      paintMark(painter, centre, mark, Qt::white);
    }
  }
  paintLegend(painter);
}

void HeatMap::paintLegend(QPainter& painter) const {
  QRect line(8, height() - kLegendHeight + 4, width() - 16, kLegendHeight - 8);
  painter.setFont(smallFont());
  painter.setPen(colours().muted);
  const auto write = [&](const QString& text, bool atLeft) {
    painter.drawText(line, Qt::AlignVCenter | (atLeft ? Qt::AlignLeft : Qt::AlignRight), text);
    const int used = painter.fontMetrics().horizontalAdvance(text) + 6;
    line.adjust(atLeft ? used : 0, 0, atLeft ? 0 : -used, 0);
  };
  std::set<Mark> marks;
  for (const HeatImage::Odd& odd : heat_.odd) marks.insert(odd.mark);
  for (const Mark mark : marks) {
    write(mark == Mark::Nan ? "NaN" : "±inf", false);
    paintMark(painter, QPointF(line.right() - 2, line.center().y() + 1), mark,
              QColor(mark == Mark::Nan ? kNanColour : kInfinityColour));
    line.setRight(line.right() - 18);
  }
  write(formatShape({slice_.rows(), slice_.columns()}) + "   ", true);
  if (std::ssize(heat_.odd) == heat_.image.width() * heat_.image.height()) return;
  write(formatNumber(heat_.range.low, 3), true);
  write(formatNumber(heat_.range.high, 3), false);
  for (int x = 0; x < line.width(); ++x) {
    const double share = heat_.range.length() > 0 ? x / (line.width() - 1.0) : 0.5;
    painter.fillRect(line.left() + x, line.center().y() - 3, 1, 8, rampColour(share, heat_.isSigned, colours().isDark));
  }
}

std::optional<std::pair<int64_t, int64_t>> HeatMap::cellAt(const QPoint& point) const {
  const QRect map = mapRect();
  if (heat_.image.isNull() || !map.contains(point)) return {};
  const QSize size = heat_.image.size();
  const QPoint inside = point - map.topLeft();
  return extremeCell(slice_, {inside.x() * size.width() / map.width(), inside.y() * size.height() / map.height()},
                     size);
}

QString HeatMap::describeCell(int64_t row, int64_t column) const {
  QString value = slice_.indexText(row, column) + " = " + slice_.textAt(row, column);
  if (axes_.rows.empty() && axes_.columns.empty()) return value;
  return axes_.rows.value(row, QString::number(row)) + " → " + axes_.columns.value(column, QString::number(column)) +
         '\n' + value;
}

QRectF HeatMap::cursorBox() const {
  if (!cursor_ || !heat_.image.rect().contains(*cursor_)) return {};
  const QRectF map = mapRect();
  const QSizeF cell(map.width() / heat_.image.width(), map.height() / heat_.image.height());
  return {map.topLeft() + QPointF(cursor_->x() * cell.width(), cursor_->y() * cell.height()), cell};
}

void HeatMap::paintEvent(QPaintEvent* event) {
  Plot::paintEvent(event);
  if (!hasFocus() || cursorBox().isEmpty()) return;
  QPainter painter(this);
  for (const QPen& pen : {QPen(colours().base, 4), QPen(colours().text, 2)}) {
    painter.setPen(pen);
    painter.drawRect(cursorBox().adjusted(-1, -1, 1, 1));
  }
}

void HeatMap::keyPressEvent(QKeyEvent* event) {
  const QHash<int, QPoint> ways{
      {Qt::Key_Left, {-1, 0}}, {Qt::Key_Right, {1, 0}}, {Qt::Key_Up, {0, -1}}, {Qt::Key_Down, {0, 1}}};
  const bool isEnter = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
  if (heat_.image.isNull() || !(isEnter || ways.contains(event->key()))) return Plot::keyPressEvent(event);
  const int stride = event->modifiers().testFlag(Qt::ShiftModifier) ? 10 : 1;
  const QPoint next = cursor_ ? *cursor_ + ways.value(event->key()) * stride : QPoint();
  cursor_.emplace(std::clamp(next.x(), 0, heat_.image.width() - 1), std::clamp(next.y(), 0, heat_.image.height() - 1));
  update();
  const auto [row, column] = extremeCell(slice_, *cursor_, heat_.image.size());
  if (isEnter) {
    emit cellActivated(static_cast<int>(row), static_cast<int>(column));
  } else {
    QToolTip::showText(mapToGlobal(cursorBox().bottomRight().toPoint()), plainTooltip(describeCell(row, column)), this);
  }
}

void HeatMap::mouseMoveEvent(QMouseEvent* event) {
  const auto cell = cellAt(event->position().toPoint());
  const QString text = cell ? describeCell(cell->first, cell->second) : QString();
  QToolTip::showText(event->globalPosition().toPoint(), plainTooltip(text), this);
}

void HeatMap::mouseReleaseEvent(QMouseEvent* event) {
  const auto cell = cellAt(event->position().toPoint());
  if (cell && event->button() == Qt::LeftButton) {
    emit cellActivated(static_cast<int>(cell->first), static_cast<int>(cell->second));
  }
}

}  // namespace hookscope::ui
