#pragma once

#include <QAbstractTableModel>
#include <QString>

#include "core/tensor/tensor.h"

namespace hookscope::ui {

/// A tensor with all but at most two axes fixed, as rows and columns.
class TensorSlice {
 public:
  static constexpr int64_t kFree = -1;

  TensorSlice() = default;
  /// `indices` has one for each axis, or kFree. One free axis makes a column.
  TensorSlice(Tensor tensor, Ints indices);
  /// Frees the last two axes that are longer than 1.
  static Ints firstIndices(const Shape& shape);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  double at(int64_t row, int64_t column) const;
  /// Exact, even for an integer that a double cannot hold.
  QString textAt(int64_t row, int64_t column) const;
  /// `[0, 3, 17]`
  QString indexText(int64_t row, int64_t column) const;

 private:
  int64_t offsetOf(int64_t row, int64_t column) const { return start_ + row * rowStride_ + column * columnStride_; }

  Tensor tensor_;
  Ints indices_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t start_ = 0;
  int64_t rowStride_ = 0;
  int64_t columnStride_ = 0;
};

/// `after - before` in float64, and 0 where the two hold the same infinity or both NaN. The shapes must be equal.
Tensor differenceOf(const Tensor& before, const Tensor& after);

/// The exact values of a slice.
class ValuesModel : public QAbstractTableModel {
 public:
  /// Qt's headers keep a record for each row and column.
  static constexpr int64_t kLongestSide = 4'000'000;

  using QAbstractTableModel::QAbstractTableModel;
  /// One of the same size only changes the data, so a view keeps its place.
  void setSlice(TensorSlice slice);

  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& parent = {}) const override;
  QVariant data(const QModelIndex& index, int role) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

 private:
  TensorSlice slice_;
};

}  // namespace hookscope::ui
