#include "ui/tutorials/highlight.h"

#include <QLabel>
#include <QMenu>
#include <QMenuBar>
#include <QPainter>
#include <QScrollArea>
#include <QTabBar>
#include <QTabWidget>
#include <QToolButton>
#include <QTreeView>
#include <algorithm>

namespace hookscope::ui {
namespace {

constexpr int kTickMilliseconds = 100;
constexpr int kRingWidth = 3;
/// No dtype, hook or alarm has this colour, and it stands out in light and dark.
constexpr QColor kRingColour(0xff, 0x1f, 0xc8);

/// `part` gives a rectangle within the widget.
template <class Widget, class Part>
std::function<QRect()> placeIn(QWidget& window, Widget& widget, Part part) {
  return [&window, part, guarded = QPointer<Widget>(&widget)] {
    if (!guarded || !guarded->isVisibleTo(&window)) return QRect();
    QRect place = part(*guarded);
    for (const QWidget* inner = guarded; inner != &window; inner = inner->parentWidget()) {
      place = place.intersected(inner->rect()).translated(inner->pos());
    }
    return place;
  };
}

class MenuLabel : public QLabel {
 public:
  using QLabel::QLabel;

 protected:
  void mousePressEvent(QMouseEvent* /*event*/) override {
    for (QLabel* label : parent()->findChildren<QLabel*>(objectName())) label->deleteLater();
  }
};

}  // namespace

void Pointer::add(const Pointer& other) {
  places += other.places;
  menus += other.menus;
}

Pointer pointAt(QWidget& window, QWidget& control) {
  for (QWidget* around = control.parentWidget(); around; around = around->parentWidget()) {
    if (auto* area = qobject_cast<QScrollArea*>(around)) area->ensureWidgetVisible(&control, 0, 2 * kRingWidth);
  }
  Pointer pointer{{placeIn(window, control, [](const QWidget& widget) { return widget.rect(); })}};
  for (const QTabWidget* tabs : window.findChildren<QTabWidget*>()) {
    if (const int tab = tabs->indexOf(&control); tab >= 0) {
      pointer.places << placeIn(window, *tabs->tabBar(), [tab](const QTabBar& bar) { return bar.tabRect(tab); });
    }
  }
  return pointer;
}

Pointer pointAtCommand(QWidget& window, const QAction& command) {
  for (QToolButton* button : window.findChildren<QToolButton*>()) {
    if (button->defaultAction() == &command && button->isVisibleTo(&window)) return pointAt(window, *button);
  }
  auto* bar = window.findChild<QMenuBar*>();
  for (QAction* title : bar->actions()) {
    const QPoint corner = bar->mapTo(&window, bar->actionGeometry(title).bottomLeft()) + QPoint(0, 1);
    Pointer pointer = pointIntoMenu(window, *title->menu(), corner, command);
    if (pointer.menus.isEmpty()) continue;
    pointer.places << placeIn(window, *bar, [title](const QMenuBar& menus) { return menus.actionGeometry(title); });
    return pointer;
  }
  return {};
}

Pointer pointIntoMenu(const QWidget& window, QMenu& menu, const QPoint& corner, const QAction& item) {
  menu.ensurePolished();
  menu.resize(menu.sizeHint());
  const QPoint inside(std::max(0, std::min(corner.x(), window.width() - menu.width())),
                      std::max(0, std::min(corner.y(), window.height() - menu.height())));
  for (QAction* action : menu.actions()) {
    const QRect row = menu.actionGeometry(action);
    Pointer pointer;
    if (action->menu()) pointer = pointIntoMenu(window, *action->menu(), inside + QPoint(menu.width(), row.y()), item);
    if (action != &item && pointer.menus.isEmpty()) continue;
    pointer.menus.prepend({menu.grab(), inside, row});
    return pointer;
  }
  return {};
}

Pointer pointAtSelection(QWidget& window) {
  return {{placeIn(window, *window.findChild<QTreeView*>("modelTree"), [](const QTreeView& tree) {
    const QRect row = tree.visualRect(tree.currentIndex());
    return QRect(0, row.y(), tree.viewport()->width(), row.height()).translated(tree.viewport()->pos());
  })}};
}

Highlight::Highlight(QWidget& window) : QWidget(&window) {
  setAttribute(Qt::WA_TransparentForMouseEvents);
  connect(&tick_, &QTimer::timeout, this, &Highlight::followLayout);
  tick_.start(kTickMilliseconds);
}

void Highlight::setPointer(const Pointer& pointer) {
  for (const QPointer<QWidget>& menu : std::exchange(menus_, {})) delete menu;
  pointer_ = pointer;
  for (const MenuPicture& menu : pointer.menus) {
    auto* label = new MenuLabel(parentWidget());
    label->setObjectName("tutorial-menu");
    label->setPixmap(menu.pixmap);
    label->setGeometry({menu.corner, menu.pixmap.deviceIndependentSize().toSize()});
    label->show();
    menus_ << label;
  }
  followLayout();
  raise();
  show();
}

void Highlight::followLayout() {
  setGeometry(parentWidget()->rect());
  QList<QRect> rings;
  for (const auto& place : std::as_const(pointer_.places)) rings << place();
  for (int i = 0; i < menus_.size(); ++i) {
    if (menus_[i]) rings << pointer_.menus[i].item.translated(pointer_.menus[i].corner);
  }
  if (std::exchange(rings_, rings) != rings) update();
}

void Highlight::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(QPen(kRingColour, kRingWidth));
  QRegion besideMenus = rect();
  for (const QPointer<QWidget>& menu : std::as_const(menus_)) besideMenus -= menu ? menu->geometry() : QRect();
  const QRectF room = QRectF(rect()).adjusted(1.5, 1.5, -1.5, -1.5);
  for (int i = 0; i < rings_.size(); ++i) {
    if (rings_[i].isEmpty()) continue;
    painter.setClipRegion(i < pointer_.places.size() ? besideMenus : QRegion(rect()));
    painter.drawRoundedRect(QRectF(rings_[i]).adjusted(-kRingWidth, -2, kRingWidth, 2) & room, 4, 4);
  }
}

}  // namespace hookscope::ui
