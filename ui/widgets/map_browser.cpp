#include "ui/widgets/map_browser.h"

#include <QBoxLayout>
#include <QMouseEvent>
#include <QPainter>
#include <QSpinBox>
#include <QToolTip>
#include <algorithm>

#include "ui/theme/format.h"
#include "ui/theme/theme.h"
#include "ui/widgets/saving.h"

namespace hookscope::ui {
namespace {

constexpr int kGap = 4;
constexpr int kLeastTileForNumber = 44;

TensorSlice mapOf(const Tensor& maps, int64_t index) { return {maps, {index, TensorSlice::kFree, TensorSlice::kFree}}; }

void paintNumber(QPainter& painter, const QRect& tile, int number) {
  const QString text = QString::number(number);
  const QSize size(painter.fontMetrics().horizontalAdvance(text) + 4, painter.fontMetrics().ascent() + 1);
  const QRect box({tile.right() + 1 - size.width(), tile.top()}, size);
  painter.fillRect(box, withAlpha(colours().base, 0.8));
  painter.setPen(colours().text);
  painter.drawText(box, Qt::AlignCenter | Qt::TextDontClip, text);
}

}  // namespace

MapGrid::MapGrid(QString noun) : noun_(std::move(noun)), rendering_([this](const QString& why) { setToolTip(why); }) {
  setAccessibleName("Every " + noun_);
  setMinimumSize(100, 80);
}

void MapGrid::setMaps(Tensor maps, HeatAxes axes) {
  if (!maps_.defined() || maps.shape() != maps_.shape()) tiles_.clear();
  maps_ = std::move(maps);
  axes_ = std::move(axes);
  current_ = std::min(current_, count() - 1);
  renderAgain();
  setHasData(true);
}

void MapGrid::setCurrent(int map) {
  if (std::exchange(current_, map) / kPage != map / kPage) {
    tiles_.clear();
    renderAgain();
  }
  update();
}

MapGrid::Layout MapGrid::arrange() const {
  constexpr double kLongestTile = 4;
  const int tiles = std::min(count(), kPage);
  const double aspect = static_cast<double>(maps_.size(2)) / static_cast<double>(maps_.size(1));
  const QSizeF shape(std::clamp(aspect, 1 / kLongestTile, kLongestTile), 1);
  Layout best{1, {1, 1}};
  for (int columns = 1; columns <= tiles; ++columns) {
    const int rows = (tiles + columns - 1) / columns;
    const QSize room((width() - kGap) / columns - kGap, (height() - kButtonSize - kGap) / rows - kGap);
    const QSize tile = shape.scaled(room, Qt::KeepAspectRatio).toSize();
    if (!tile.isEmpty() && tile.width() > best.tile.width()) best = {columns, tile};
  }
  return best;
}

QRect MapGrid::boxOf(int map) const {
  const auto [columns, tile] = arrange();
  const int place = map - first();
  return {QPoint(kGap + place % columns * (tile.width() + kGap),
                 kButtonSize + 2 + place / columns * (tile.height() + kGap)),
          tile};
}

void MapGrid::renderAgain() {
  if (count() == 0) return;
  rendering_.start([this, maps = maps_, begin = first(), end = std::min(count(), first() + kPage),
                    size = arrange().tile, isDark = colours().isDark] {
    std::vector<HeatImage> tiles;
    tiles.reserve(end - begin);
    for (int map = begin; map < end; ++map) tiles.push_back(renderHeat(mapOf(maps, map), size, isDark));
    return [this, tiles] {
      tiles_ = tiles;
      update();
    };
  });
}

void MapGrid::paintPlot(QPainter& painter) {
  if (tiles_.empty()) return;
  const int end = first() + static_cast<int>(tiles_.size());
  const QString shown = count() <= kPage ? formatCount(count(), noun_)
                                         : QString("%1s %2–%3 of %4").arg(noun_).arg(first()).arg(end - 1).arg(count());
  const QRect line(kGap, 0, width() - kButtonSize - kGap, kButtonSize);
  painter.setFont(smallFont());
  painter.setPen(colours().muted);
  painter.drawText(line, Qt::AlignVCenter,
                   painter.fontMetrics().elidedText(shown + ", each on its own scale", Qt::ElideRight, line.width()));
  for (int map = first(); map < end; ++map) {
    const HeatImage& tile = tiles_[map - first()];
    const QRect box = boxOf(map);
    paintCells(painter, box, tile.image);
    if (box.width() >= kLeastTileForNumber) paintNumber(painter, box, map);
    if (!tile.odd.empty()) paintMark(painter, box.bottomLeft() + QPoint(7, -6), tile.odd.front().mark);
    painter.setBrush(Qt::NoBrush);
    painter.setPen(map == current_ ? QPen(colours().accent, 2) : QPen(colours().line));
    painter.drawRect(map == current_ ? box.adjusted(-2, -2, 2, 2) : box.adjusted(-1, -1, 0, 0));
  }
}

Plot::Table MapGrid::table() const {
  return [maps = maps_, noun = noun_, rows = axes_.rows, columns = axes_.columns](CsvWriter& csv) {
    const bool hasLabels = !rows.empty() || !columns.empty();
    csv.row(QStringList{noun, "row", "column", "value"} +
            (hasLabels ? QStringList{"row label", "column label"} : QStringList()));
    for (int64_t map = 0; map < maps.size(0); ++map) {
      const TensorSlice slice = mapOf(maps, map);
      for (int64_t cell = 0; cell < slice.rows() * slice.columns(); ++cell) {
        const int64_t row = cell / slice.columns();
        const int64_t column = cell % slice.columns();
        for (const int64_t index : {map, row, column}) csv.number(QString::number(index));
        csv.number(slice.textAt(row, column));
        if (hasLabels) csv.text(rows.value(row)).text(columns.value(column));
        csv.endRow();
      }
    }
  };
}

std::optional<int> MapGrid::mapAt(const QPoint& point) const {
  for (int map = first(); map < first() + std::ssize(tiles_); ++map) {
    if (boxOf(map).contains(point)) return map;
  }
  return {};
}

void MapGrid::step(int by) {
  if (count() > 0) emit chosen(std::clamp(current_ + by, 0, count() - 1));
}

void MapGrid::resizeEvent(QResizeEvent* /*event*/) { renderAgain(); }

void MapGrid::mouseReleaseEvent(QMouseEvent* event) {
  const std::optional<int> map = mapAt(event->position().toPoint());
  if (map && event->button() == Qt::LeftButton) emit chosen(*map);
}

void MapGrid::mouseMoveEvent(QMouseEvent* event) {
  const std::optional<int> map = mapAt(event->position().toPoint());
  QToolTip::showText(event->globalPosition().toPoint(), map ? QString("%1 %2").arg(noun_).arg(*map) : QString(), this);
}

void MapGrid::keyPressEvent(QKeyEvent* event) {
  const int columns = count() > 0 ? arrange().columns : 1;
  const QHash<int, int> steps{{Qt::Key_Left, -1},      {Qt::Key_Right, 1},       {Qt::Key_Up, -columns},
                              {Qt::Key_Down, columns}, {Qt::Key_PageUp, -kPage}, {Qt::Key_PageDown, kPage}};
  steps.contains(event->key()) ? step(steps[event->key()]) : Plot::keyPressEvent(event);
}

void MapGrid::wheelEvent(QWheelEvent* event) {
  if (count() > kPage && event->angleDelta().y() != 0) step(event->angleDelta().y() < 0 ? kPage : -kPage);
}

MapBrowser::MapBrowser(const QString& noun, QSpinBox& number, int gridShare)
    : noun_(noun), number_(number), large_(new HeatMap), grid_(new MapGrid(noun)) {
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins(0, 0, 4, 0);
  row->addWidget(large_, 100 - gridShare);
  row->addWidget(grid_, gridShare);
  large_->setObjectName(noun + "-map");
  grid_->setObjectName(noun + "-grid");
  connect(grid_, &MapGrid::chosen, &number_, &QSpinBox::setValue);
  connect(&number_, &QSpinBox::valueChanged, this, &MapBrowser::showCurrent);
}

void MapBrowser::setMaps(const Tensor& maps, const HeatAxes& axes, const QString& title) {
  maps_ = maps;
  axes_ = axes;
  title_ = title;
  const QSignalBlocker quiet(number_);
  number_.setMaximum(static_cast<int>(maps.size(0)) - 1);
  grid_->setMaps(maps, axes);
  grid_->setTitle(title);
  grid_->setVisible(maps.size(0) > 1);
  showCurrent();
}

void MapBrowser::showCurrent() {
  if (!maps_.defined()) return;
  grid_->setCurrent(number_.value());
  large_->setSlice(mapOf(maps_, number_.value()), axes_);
  large_->setTitle(QString("%1, %2 %3").arg(title_, noun_, QString::number(number_.value())));
}

}  // namespace hookscope::ui
