#pragma once

#include <QWidget>
#include <vector>

#include "core/tensor/shape.h"

class QSpinBox;
class QToolButton;

namespace hookscope::ui {

/// Picks a slice of a tensor of any rank: two axes are shown whole, and each other has an index.
class SliceBar : public QWidget {
  Q_OBJECT

 public:
  explicit SliceBar(QWidget* parent = nullptr);

  /// The same shape keeps its slice.
  void setShape(const Shape& shape);
  /// As TensorSlice takes them.
  const Ints& indices() const { return indices_; }
  /// Goes to the slice that holds this element, and gives its row and column there.
  std::pair<int, int> reveal(const Ints& index);
  bool hasChoice() const { return axes_.size() > 2; }

 signals:
  void changed();

 private:
  struct Axis {
    size_t number;
    QToolButton* whole;
    QSpinBox* index;
  };

  void showWhole(size_t axis);
  void showIndices();

  Shape shape_;
  Ints indices_;
  std::vector<Axis> axes_;  ///< Those longer than 1.
  size_t newestWhole_ = 0;
};

}  // namespace hookscope::ui
