#pragma once

#include <QWidget>

#include "core/tensor/tensor.h"

class QToolButton;

namespace hookscope::ui {

/// Steps through the elements of a tensor that a finding blames. It hides while there are none.
class ElementStepper : public QWidget {
  Q_OBJECT

 public:
  ElementStepper();

  /// `positions` are row-major. It goes to the first, or keeps its place if they are the same as the last ones.
  void setElements(const Tensor& tensor, const Ints& positions);

 signals:
  void chosen(const hookscope::Ints& index);

 private:
  void step(int by);

  Shape shape_;
  Ints positions_;
  int64_t current_ = 0;
  QToolButton* place_;
};

}  // namespace hookscope::ui
