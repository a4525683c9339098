#include "ui/widgets/element_stepper.h"

#include <QBoxLayout>
#include <QToolButton>
#include <algorithm>

#include "core/handover/report/wording.h"
#include "ui/theme/format.h"
#include "ui/widgets/controls.h"

namespace hookscope::ui {

ElementStepper::ElementStepper() {
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins(0, 0, 0, 0);
  row->setSpacing(0);
  const auto add = [&](const QString& text, const QString& tooltip, const QString& name, int by) {
    QToolButton* button = barButton(text, tooltip, name);
    button->setAccessibleName(tooltip);
    row->addWidget(button);
    connect(button, &QToolButton::clicked, this, [this, by] { step(by); });
    return button;
  };
  add("‹", tr("The offending element before"), "previousElement", -1);
  place_ = add({}, tr("The offending element"), "offendingElement", 0);
  add("›", tr("The next offending element"), "nextElement", 1);
  hide();
}

void ElementStepper::setElements(const Tensor& tensor, const Ints& positions) {
  const bool hasAny = tensor.defined() && !positions.empty() && std::ranges::max(positions) < tensor.count();
  setVisible(hasAny);
  if (!hasAny) return;
  if (positions != positions_) current_ = 0;
  shape_ = tensor.shape();
  positions_ = positions;
  step(0);
}

void ElementStepper::step(int by) {
  const int64_t count = std::ssize(positions_);
  current_ = (current_ + by + count) % count;
  const Ints index = indexAt(shape_, positions_[current_]);
  place_->setText(QString("%1/%2").arg(current_ + 1).arg(count));
  place_->setToolTip(tr("Show the offending element %1").arg(toQt(toString(index))));
  emit chosen(index);
}

}  // namespace hookscope::ui
