#include "ui/widgets/heat_map.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>
#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/saving.h"

namespace hookscope::ui {
namespace {

constexpr int kLegendHeight = 24;
constexpr int kWidestLabel = 64;
constexpr QRgb kNanColour = 0xffe0245e;
constexpr QRgb kInfinityColour = 0xff7d8590;

/// Blue to orange around zero, or viridis: both read under colour blindness.
QColor rampColour(double share, bool isSigned, bool isDark) {
  using Ramp = std::array<QRgb, 5>;
  constexpr Ramp kViridis{0x440154, 0x3b528b, 0x21918c, 0x5ec962, 0xfde725};
  constexpr Ramp kLight{0x0b4a8f, 0x5aa3d8, 0xf7f7f7, 0xf0a23c, 0x9c4400};
  constexpr Ramp kDark{0xa9dcff, 0x2f7fc4, 0x1b1d22, 0xc47416, 0xffdc9a};
  const Ramp& ramp = isSigned ? (isDark ? kDark : kLight) : kViridis;
  // Activations have long tails, so more of the ramp goes to what is near zero.
  if (isSigned) share = 0.5 + std::copysign(std::pow(std::abs(2 * share - 1), 0.6), share - 0.5) / 2;
  const double at = std::clamp(share, 0.0, 1.0) * 4;
  const int stop = std::min(static_cast<int>(at), 3);
  return blend(ramp[stop], ramp[stop + 1], at - stop);
}

bool isMoreExtreme(double value, double than) {
  return !std::isnan(than) && (std::isnan(value) || std::abs(value) > std::abs(than));
}

/// The cells that part `index` of `parts` covers; at least one.
std::pair<int64_t, int64_t> cellsOf(int64_t index, int64_t parts, int64_t cells) {
  const int64_t first = index * cells / parts;
  return {first, std::max(first + 1, (index + 1) * cells / parts)};
}

std::pair<int64_t, int64_t> extremeCell(const TensorSlice& slice, QPoint pixel, QSize size, Span* finite = nullptr) {
  const auto [top, bottom] = cellsOf(pixel.y(), size.height(), slice.rows());
  const auto [left, right] = cellsOf(pixel.x(), size.width(), slice.columns());
  std::pair cell(top, left);
  double extreme = 0;
  for (int64_t row = top; row < bottom; ++row) {
    for (int64_t column = left; column < right; ++column) {
      const double value = slice.at(row, column);
      if (finite && std::isfinite(value)) *finite = {std::min(finite->low, value), std::max(finite->high, value)};
      if (!isMoreExtreme(value, extreme)) continue;
      extreme = value;
      cell = {row, column};
    }
  }
  return cell;
}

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

void paintCells(QPainter& painter, const QRect& box, const QImage& cells) {
  // A viewer of SVG would blur a small image as it scales it up.
  painter.drawImage(box, cells.scaled(box.size() * painter.device()->devicePixelRatio()));
}

HeatImage renderHeat(const TensorSlice& slice, QSize most, bool isDark, const TensorSlice& beside) {
  const QSize size(static_cast<int>(std::min<int64_t>(slice.columns(), most.width())),
                   static_cast<int>(std::min<int64_t>(slice.rows(), most.height())));
  HeatImage heat;
  if (size.isEmpty()) return heat;
  std::vector<double> values;
  Span finite{INFINITY, -INFINITY};
  for (int y = 0; y < size.height(); ++y) {
    for (int x = 0; x < size.width(); ++x) {
      const auto [row, column] = extremeCell(slice, {x, y}, size, &finite);
      values.push_back(slice.at(row, column));
    }
  }
  if (beside.rows() > 0 && beside.columns() > 0) extremeCell(beside, {0, 0}, {1, 1}, &finite);
  if (finite.low <= finite.high) heat.range = finite;
  heat.isSigned = (heat.range.low < 0 && heat.range.high > 0) || heat.range == Span{0, 0};
  const double reach = std::max(-heat.range.low, heat.range.high);
  if (heat.isSigned && reach > 0) heat.range = {-reach, reach};

  heat.image = QImage(size, QImage::Format_RGB32);
  const double half = heat.range.high / 2 - heat.range.low / 2;
  for (int i = 0; i < static_cast<int>(values.size()); ++i) {
    const QPoint pixel(i % size.width(), i / size.width());
    const double value = values[i];
    if (std::isfinite(value)) {
      const double share = half > 0 ? (value / 2 - heat.range.low / 2) / half : 0.5;
      heat.image.setPixel(pixel, rampColour(share, heat.isSigned, isDark).rgb());
    } else {
      heat.image.setPixel(pixel, std::isnan(value) ? kNanColour : kInfinityColour);
      heat.odd.push_back({pixel, std::isnan(value) ? Mark::Nan : Mark::Infinity});
    }
  }
  return heat;
}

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

void HeatMap::mouseMoveEvent(QMouseEvent* event) {
  QString text;
  if (const auto cell = cellAt(event->position().toPoint())) {
    text = slice_.indexText(cell->first, cell->second) + " = " + slice_.textAt(cell->first, cell->second);
    if (!axes_.rows.empty() || !axes_.columns.empty()) {
      text.prepend(axes_.rows.value(cell->first, QString::number(cell->first)) + " → " +
                   axes_.columns.value(cell->second, QString::number(cell->second)) + '\n');
    }
  }
  QToolTip::showText(event->globalPosition().toPoint(), plainTooltip(text), this);
}

void HeatMap::mouseReleaseEvent(QMouseEvent* event) {
  const auto cell = cellAt(event->position().toPoint());
  if (cell && event->button() == Qt::LeftButton) {
    emit cellActivated(static_cast<int>(cell->first), static_cast<int>(cell->second));
  }
}

}  // namespace hookscope::ui
