#include "ui/widgets/heat_image.h"

#include <QPainter>
#include <algorithm>
#include <array>
#include <cmath>

#include "ui/theme/theme.h"

namespace hookscope::ui {
namespace {

bool isMoreExtreme(double value, double than) {
  return !std::isnan(than) && (std::isnan(value) || std::abs(value) > std::abs(than));
}

/// The cells that part `index` of `parts` covers; at least one.
std::pair<int64_t, int64_t> cellsOf(int64_t index, int64_t parts, int64_t cells) {
  const int64_t first = index * cells / parts;
  return {first, std::max(first + 1, (index + 1) * cells / parts)};
}

}  // namespace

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

std::pair<int64_t, int64_t> extremeCell(const TensorSlice& slice, QPoint pixel, QSize size, Span* finite) {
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

}  // namespace hookscope::ui
