#include "ui/models/tensor_slice.h"

#include <QStringList>
#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "ui/theme/format.h"
#include "ui/theme/theme.h"

namespace hookscope::ui {

TensorSlice::TensorSlice(Tensor tensor, Ints indices)
    : tensor_(std::move(tensor)), indices_(std::move(indices)), rows_(1), columns_(1) {
  bool hasRows = false;
  for (int axis = 0; axis < tensor_.rank(); ++axis) {
    const int64_t stride = tensor_.strides()[axis];
    if (indices_[axis] != kFree) {
      start_ += indices_[axis] * stride;
      continue;
    }
    (hasRows ? columns_ : rows_) = tensor_.size(axis);
    (hasRows ? columnStride_ : rowStride_) = stride;
    hasRows = true;
  }
  if (tensor_.count() == 0) rows_ = columns_ = 0;
}

Ints TensorSlice::firstIndices(const Shape& shape) {
  Ints indices(shape.size(), 0);
  int left = 2;
  for (size_t axis = shape.size(); axis-- > 0 && left > 0;) {
    if (shape[axis] <= 1) continue;
    indices[axis] = kFree;
    --left;
  }
  return indices;
}

double TensorSlice::at(int64_t row, int64_t column) const {
  return visitElement(tensor_.dtype(),
                      [&]<class T>(T) { return static_cast<double>(tensor_.data<T>()[offsetOf(row, column)]); });
}

QString TensorSlice::textAt(int64_t row, int64_t column) const {
  if (!isInteger(tensor_.dtype())) return formatExact(at(row, column), tensor_.dtype());
  const int64_t value = tensor_.data<int64_t>()[offsetOf(row, column)];
  return tensor_.dtype() == DType::UInt64 ? QString::number(static_cast<uint64_t>(value)) : QString::number(value);
}

QString TensorSlice::indexText(int64_t row, int64_t column) const {
  QStringList parts;
  for (const int64_t index : indices_) parts << QString::number(index == kFree ? std::exchange(row, column) : index);
  return '[' + parts.join(", ") + ']';
}

Tensor differenceOf(const Tensor& before, const Tensor& after) {
  if (before.shape() != after.shape()) {
    fail("The edit changed the shape from {} to {}, so there is no difference to show.", toString(before.shape()),
         toString(after.shape()));
  }
  const auto flat = [](const Tensor& tensor) {
    const Tensor dense = tensor.contiguous();
    return TensorSlice(dense.viewAs({dense.count()}, {1}, dense.offset()), {TensorSlice::kFree});
  };
  const TensorSlice was = flat(before);
  const TensorSlice is = flat(after);
  Tensor difference = Tensor::empty(DType::Float64, before.shape());
  auto* values = difference.mutableData<double>();
  for (int64_t i = 0; i < difference.count(); ++i) {
    const double a = was.at(i, 0);
    const double b = is.at(i, 0);
    values[i] = a == b || (std::isnan(a) && std::isnan(b)) ? 0 : b - a;
  }
  return difference;
}

void ValuesModel::setSlice(TensorSlice slice) {
  const bool isResized = slice.rows() != slice_.rows() || slice.columns() != slice_.columns();
  if (isResized) beginResetModel();
  slice_ = std::move(slice);
  if (isResized) {
    endResetModel();
  } else if (rowCount() > 0) {
    emit dataChanged(index(0, 0), index(rowCount() - 1, columnCount() - 1));
  }
}

int ValuesModel::rowCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(std::min(slice_.rows(), kLongestSide));
}

int ValuesModel::columnCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(std::min(slice_.columns(), kLongestSide));
}

QVariant ValuesModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  if (role == Qt::DisplayRole) return slice_.textAt(index.row(), index.column());
  if (role == Qt::TextAlignmentRole) return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
  if (role == Qt::ToolTipRole) {
    return slice_.indexText(index.row(), index.column()) + " = " + slice_.textAt(index.row(), index.column());
  }
  if (role != Qt::ForegroundRole) return {};
  const double value = slice_.at(index.row(), index.column());
  if (!std::isfinite(value)) return colours().danger;
  return value == 0 ? colours().muted : colours().text;
}

QVariant ValuesModel::headerData(int section, Qt::Orientation /*orientation*/, int role) const {
  if (role == Qt::TextAlignmentRole) return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
  return role == Qt::DisplayRole ? section : QVariant();
}

}  // namespace hookscope::ui
