#pragma once

#include <QImage>
#include <utility>
#include <vector>

#include "ui/models/tensor_slice.h"
#include "ui/theme/marks.h"
#include "ui/widgets/chart_data.h"

namespace hookscope::ui {

constexpr QRgb kNanColour = 0xffe0245e;
constexpr QRgb kInfinityColour = 0xff7d8590;

/// A slice in colours. Where cells outnumber pixels, a pixel shows the most extreme of its cells.
struct HeatImage {
  struct Odd {
    QPoint pixel;
    Mark mark = Mark::Nan;
  };

  QImage image;
  Span range{0, 0};  ///< Of the colours.
  bool isSigned = false;
  std::vector<Odd> odd;  ///< The pixels that hold a NaN or an infinity.
};

/// Reads every cell, so the UI thread does not call it. The colours also span the values of `beside`.
HeatImage renderHeat(const TensorSlice& slice, QSize most, bool isDark, const TensorSlice& beside = {});

/// Draws it with sharp cells, on screen and in files.
void paintCells(QPainter& painter, const QRect& box, const QImage& cells);

/// Blue to orange around zero, or viridis: both read under colour blindness.
QColor rampColour(double share, bool isSigned, bool isDark);
/// The row and column that a pixel of an image of this size shows. It widens `finite` by the values that it reads.
std::pair<int64_t, int64_t> extremeCell(const TensorSlice& slice, QPoint pixel, QSize size, Span* finite = nullptr);

}  // namespace hookscope::ui
