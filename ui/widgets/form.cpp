#include "ui/widgets/form.h"

#include <QComboBox>
#include <QFormLayout>
#include <QLabel>
#include <QScrollArea>
#include <QToolButton>
#include <QWheelEvent>

#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/tab_order.h"

namespace hookscope::ui {
namespace {

class ChoiceBox : public QComboBox {
 protected:
  void wheelEvent(QWheelEvent* event) override { event->ignore(); }
};

}  // namespace

QToolButton* iconButton(Symbol symbol, const QString& name, const QString& tooltip) {
  QToolButton* button = barButton({}, tooltip, name);
  button->setIcon(iconOf(symbol));
  button->setAccessibleName(tooltip);
  return button;
}

QComboBox* choiceBox(const QString& name, const QStringList& choices) {
  auto* box = new ChoiceBox;
  box->setObjectName(name);
  box->setFocusPolicy(Qt::StrongFocus);
  box->addItems(choices);
  return box;
}

QLabel* wrappedLabel(const QString& text, Tone tone) {
  QLabel* label = plainLabel(text, tone);
  label->setWordWrap(true);
  label->setTextInteractionFlags(Qt::TextSelectableByMouse);
  label->setMinimumWidth(1);
  return label;
}

void showText(QLabel& label, const QString& text) {
  label.setText(text);
  label.setHidden(text.isEmpty());
}

QLabel* heading(const QString& text) {
  QLabel* label = plainLabel(text);
  label->setFont(strongFont());
  return label;
}

QFormLayout* compactForm() {
  auto* form = new QFormLayout;
  form->setContentsMargins(0, 0, 0, 0);
  form->setHorizontalSpacing(8);
  form->setVerticalSpacing(5);
  form->setFieldGrowthPolicy(QFormLayout::AllNonFixedFieldsGrow);
  return form;
}

QScrollArea* scrolled(QWidget* content) {
  auto* area = new QScrollArea;
  area->setFrameShape(QFrame::NoFrame);
  area->setWidgetResizable(true);
  area->setBackgroundRole(QPalette::Base);
  area->setWidget(content);
  keepTabOrder(*content);
  content->setBackgroundRole(QPalette::Base);
  return area;
}

QString describe(const Error& error) {
  return toQt(error.hint().empty() ? error.message() : error.message() + "\n" + error.hint());
}

}  // namespace hookscope::ui
