#include "ui/widgets/controls.h"

#include <QAbstractItemView>
#include <QBoxLayout>
#include <QButtonGroup>
#include <QContextMenuEvent>
#include <QLineEdit>
#include <QPainter>
#include <QToolButton>

#include "ui/models/roles.h"
#include "ui/theme/format.h"
#include "ui/theme/marks.h"
#include "ui/theme/theme.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

class RowMenuFilter : public QObject {
 public:
  RowMenuFilter(QAbstractItemView& view, std::function<void(const QModelIndex&, const QPoint&)> request)
      : QObject(&view), view_(view), request_(std::move(request)) {}

  bool eventFilter(QObject* /*watched*/, QEvent* event) override {
    if (event->type() != QEvent::ContextMenu) return false;
    const auto& menu = static_cast<const QContextMenuEvent&>(*event);
    const QWidget& rows = *view_.viewport();
    const bool byMouse = menu.reason() == QContextMenuEvent::Mouse;
    const QModelIndex index = byMouse ? view_.indexAt(rows.mapFromGlobal(menu.globalPos())) : view_.currentIndex();
    if (index.isValid()) {
      request_(index, byMouse ? menu.globalPos() : rows.mapToGlobal(view_.visualRect(index).bottomLeft()));
    }
    return true;
  }

 private:
  QAbstractItemView& view_;
  std::function<void(const QModelIndex&, const QPoint&)> request_;
};

}  // namespace

QVBoxLayout* panelLayout(QWidget& panel) {
  panel.setBackgroundRole(QPalette::Base);
  panel.setAutoFillBackground(true);
  auto* layout = new QVBoxLayout(&panel);
  layout->setContentsMargins(0, 0, 0, 0);
  layout->setSpacing(0);
  return layout;
}

QHBoxLayout* addBar(QVBoxLayout& layout) {
  auto* bar = new QHBoxLayout;
  bar->setContentsMargins(8, 4, 8, 4);
  bar->setSpacing(6);
  layout.addLayout(bar);
  return bar;
}

QToolButton* barButton(const QString& text, const QString& tooltip, const QString& name) {
  auto* button = new QToolButton;
  button->setObjectName(name);
  button->setText(text);
  button->setToolTip(tooltip);
  button->setProperty("segment", true);
  return button;
}

QLineEdit* searchField(const QString& placeholder, const QString& name) {
  auto* field = new QLineEdit;
  field->setObjectName(name);
  field->setPlaceholderText(placeholder);
  field->setAccessibleName(placeholder);
  field->setClearButtonEnabled(true);
  return field;
}

void onRowMenu(QAbstractItemView& view, const std::function<void(const QModelIndex&, const QPoint&)>& request) {
  auto* filter = new RowMenuFilter(view, request);
  view.installEventFilter(filter);
  view.viewport()->installEventFilter(filter);
}

Segments::Segments(const QStringList& choices, QWidget* parent) : QWidget(parent), buttons_(new QButtonGroup(this)) {
  auto* layout = new QHBoxLayout(this);
  layout->setContentsMargins(0, 0, 0, 0);
  layout->setSpacing(1);
  for (const QString& choice : choices) {
    QToolButton* button = barButton(choice, {}, choice);
    button->setCheckable(true);
    buttons_->addButton(button, layout->count());
    layout->addWidget(button);
  }
  setCurrent(0);
  setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
  connect(buttons_, &QButtonGroup::idClicked, this, &Segments::chosen);
}

int Segments::current() const { return buttons_->checkedId(); }

void Segments::setCurrent(int choice) { buttons_->button(choice)->setChecked(true); }

EmptyNote::EmptyNote(QWidget& covered) : QWidget(&covered) {
  covered.installEventFilter(this);
  hide();
}

void EmptyNote::setText(const QString& text) {
  if (text == text_) return;
  text_ = text;
  setAccessibleName(text);
  setGeometry(parentWidget()->rect());
  setVisible(!text.isEmpty());
  raise();
  update();
}

bool EmptyNote::eventFilter(QObject* /*watched*/, QEvent* event) {
  if (event->type() == QEvent::Resize) setGeometry(parentWidget()->rect());
  return false;
}

void EmptyNote::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.fillRect(rect(), colours().base);
  painter.setPen(colours().muted);
  const int margin = std::max(16, (width() - 380) / 2);
  painter.drawText(rect().adjusted(margin, 0, -margin, 0), Qt::AlignCenter | Qt::TextWordWrap, text_);
}

ElidedLabel::ElidedLabel(const QString& name, Qt::TextElideMode mode) : mode_(mode) {
  setObjectName(name);
  setTextFormat(Qt::PlainText);
  setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
}

void ElidedLabel::setLine(const QString& line, const QString& tooltip) {
  setText(QString(line).replace('\n', ' '));
  setToolTip(plainTooltip(tooltip.isEmpty() ? line : tooltip));
  setVisible(!line.isEmpty());
}

void ElidedLabel::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.drawText(contentsRect(), Qt::AlignVCenter, fontMetrics().elidedText(text(), mode_, contentsRect().width()));
}

void RowDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const {
  if (option.state.testFlag(QStyle::State_Selected)) painter->fillRect(option.rect, colours().selection);
  if (const QVariant dtype = index.data(DTypeRole); dtype.isValid()) {
    paintDTypeChip(*painter, QPointF(option.rect.left() + 2 + kChipWidth / 2.0, option.rect.center().y() + 1),
                   static_cast<DType>(dtype.toInt()));
    return;
  }
  QStyleOptionViewItem cell = option;
  initStyleOption(&cell, index);
  QRect box = option.rect.adjusted(4, 0, -4, 0);
  if (!cell.icon.isNull()) {
    cell.icon.paint(painter, QRect(box.left() - 1, box.center().y() - 7, 16, 16));
    box.setLeft(box.left() + 19);
  }
  painter->save();
  painter->setFont(cell.font);
  painter->setPen(cell.palette.color(QPalette::Text));
  painter->drawText(box, static_cast<int>(cell.displayAlignment) | Qt::TextSingleLine,
                    QFontMetrics(cell.font).elidedText(cell.text, elision_, box.width()));
  painter->restore();
}

QSize RowDelegate::sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const {
  return {QStyledItemDelegate::sizeHint(option, index).width() + 4, kRowHeight};
}

Throttle::Throttle(std::function<void()> action) : action_(std::move(action)) {
  timer_.setSingleShot(true);
  timer_.setInterval(100);
  QObject::connect(&timer_, &QTimer::timeout, action_);
}

void Throttle::soon() {
  if (!timer_.isActive()) timer_.start();
}

void Throttle::now() {
  timer_.stop();
  action_();
}

}  // namespace hookscope::ui
