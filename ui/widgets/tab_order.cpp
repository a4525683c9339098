#include "ui/widgets/tab_order.h"

#include <QAbstractButton>
#include <QAbstractScrollArea>
#include <QEvent>
#include <QLayout>

namespace hookscope::ui {
namespace {

void addStops(QWidgetList& stops, QWidget& widget);

void addStops(QWidgetList& stops, const QLayout& layout) {
  for (int i = 0; i < layout.count(); ++i) {
    QLayoutItem& item = *layout.itemAt(i);
    if (item.layout()) addStops(stops, *item.layout());
    if (item.widget()) addStops(stops, *item.widget());
  }
}

void addStops(QWidgetList& stops, QWidget& widget) {
  if ((widget.focusPolicy() & Qt::TabFocus) != 0 && !widget.focusProxy()) stops << &widget;
  if (widget.layout()) return addStops(stops, *widget.layout());
  // A plot places its own buttons.
  for (auto* button : widget.findChildren<QAbstractButton*>(Qt::FindDirectChildrenOnly)) addStops(stops, *button);
}

class TabOrderKeeper : public QObject {
 public:
  using QObject::QObject;

  bool eventFilter(QObject* watched, QEvent* event) override {
    if (event->type() != QEvent::LayoutRequest && event->type() != QEvent::Show) return false;
    QWidgetList stops;
    addStops(stops, *static_cast<QWidget*>(watched));
    // The first may itself be a late one, so it goes behind whatever scrolls it.
    for (QObject* around = watched; around; around = around->parent()) {
      if (auto* area = qobject_cast<QAbstractScrollArea*>(around)) {
        stops.prepend(area);
        break;
      }
    }
    for (qsizetype i = 1; i < stops.size(); ++i) QWidget::setTabOrder(stops[i - 1], stops[i]);
    return false;
  }
};

}  // namespace

void keepTabOrder(QWidget& content) { content.installEventFilter(new TabOrderKeeper(&content)); }

}  // namespace hookscope::ui
