#include "ui/widgets/slice_bar.h"

#include <QBoxLayout>
#include <QGridLayout>
#include <QSpinBox>
#include <QToolButton>
#include <algorithm>
#include <climits>

#include "ui/models/tensor_slice.h"
#include "ui/widgets/controls.h"

namespace hookscope::ui {
namespace {

constexpr int kAxesPerRow = 4;

}  // namespace

SliceBar::SliceBar(QWidget* parent) : QWidget(parent) {
  auto* layout = new QGridLayout(this);
  layout->setContentsMargins(8, 0, 8, 3);
  layout->setSpacing(3);
  layout->setColumnStretch(kAxesPerRow, 1);
}

void SliceBar::setShape(const Shape& shape) {
  if (shape == shape_) return;
  shape_ = shape;
  indices_ = TensorSlice::firstIndices(shape);
  axes_.clear();
  qDeleteAll(findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] <= 1) continue;
    auto* cell = new QWidget;
    QHBoxLayout* row = addBar(*panelLayout(*cell));
    row->setContentsMargins(0, 0, 0, 0);
    row->setSpacing(0);
    QToolButton* whole =
        barButton({}, QString("Show all %1 of axis %2").arg(shape[axis]).arg(axis), QString("wholeAxis%1").arg(axis));
    whole->setCheckable(true);
    auto* index = new QSpinBox;
    index->setObjectName(QString("indexAxis%1").arg(axis));
    index->setAccessibleName(QString("Index on axis %1").arg(axis));
    index->setRange(0, static_cast<int>(std::min<int64_t>(shape[axis] - 1, INT_MAX)));
    row->addWidget(whole);
    row->addWidget(index);
    const int place = static_cast<int>(axes_.size());
    static_cast<QGridLayout*>(layout())->addWidget(cell, place / kAxesPerRow, place % kAxesPerRow, Qt::AlignLeft);
    axes_.push_back({axis, whole, index});
    newestWhole_ = axis;
    connect(whole, &QToolButton::clicked, this, [this, axis] { showWhole(axis); });
    connect(index, &QSpinBox::valueChanged, this, [this, axis](int value) {
      indices_[axis] = value;
      emit changed();
    });
  }
  showIndices();
}

std::pair<int, int> SliceBar::reveal(const Ints& index) {
  std::vector<int> cell;
  for (const Axis& axis : axes_) {
    const int along = static_cast<int>(index[axis.number]);
    if (indices_[axis.number] == TensorSlice::kFree) {
      cell.push_back(along);
    } else {
      axis.index->setValue(along);
    }
  }
  cell.resize(2);
  return {cell[0], cell[1]};
}

void SliceBar::showWhole(size_t axis) {
  if (indices_[axis] != TensorSlice::kFree) {
    for (const Axis& other : axes_) {
      if (other.number != newestWhole_) indices_[other.number] = other.index->value();
    }
    indices_[axis] = TensorSlice::kFree;
  }
  newestWhole_ = axis;
  showIndices();
  emit changed();
}

void SliceBar::showIndices() {
  bool hasRows = false;
  for (const Axis& axis : axes_) {
    const bool isWhole = indices_[axis.number] == TensorSlice::kFree;
    QString text = QString("axis %1").arg(axis.number);
    if (isWhole) text += std::exchange(hasRows, true) ? " →" : " ↓";
    axis.whole->setText(text);
    axis.whole->setChecked(isWhole);
    axis.index->setVisible(!isWhole);
  }
}

}  // namespace hookscope::ui
