#include "ui/theme/focus_ring.h"

#include <QApplication>
#include <QPainter>
#include <QPointer>
#include <QTabBar>
#include <algorithm>
#include <array>

#include "ui/theme/theme.h"

namespace hookscope::ui {
namespace {

bool showsItsOwnFocus(const QWidget& widget) {
  constexpr std::array kClasses{"QLineEdit", "QAbstractSpinBox", "QComboBox", "QPushButton", "QCheckBox", "QMenuBar"};
  const bool hasCursor = widget.inherits("QPlainTextEdit") && !widget.property("readOnly").toBool();
  return hasCursor || widget.window()->windowType() == Qt::Popup || widget.isWindow() ||
         std::ranges::any_of(kClasses, [&](const char* name) { return widget.inherits(name); });
}

/// It belongs to the window, so that a plot that is saved does not have it.
class Ring : public QWidget {
 public:
  explicit Ring(QWidget& target) : QWidget(target.window()), target_(&target) {
    setObjectName("focus-ring");
    setAttribute(Qt::WA_TransparentForMouseEvents);
    connect(&target, &QObject::destroyed, this, &QObject::deleteLater);
    if (auto* tabs = qobject_cast<QTabBar*>(&target)) connect(tabs, &QTabBar::currentChanged, this, &Ring::follow);
    follow();
    show();
  }

  void follow() {
    if (!target_) return;
    const auto* tabs = qobject_cast<const QTabBar*>(target_);
    QRect place = tabs ? tabs->tabRect(tabs->currentIndex()) : target_->rect();
    for (const QWidget* inner = target_; !inner->isWindow(); inner = inner->parentWidget()) {
      place = place.intersected(inner->rect()).translated(inner->pos());
    }
    setGeometry(place);
  }

 protected:
  void paintEvent(QPaintEvent* /*event*/) override {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(colours().accent, 1.5));
    painter.drawRoundedRect(QRectF(rect()).adjusted(0.75, 0.75, -0.75, -0.75), 4, 4);
  }

 private:
  QPointer<QWidget> target_;
};

class FocusWatch : public QObject {
 public:
  using QObject::QObject;

 protected:
  bool eventFilter(QObject* watched, QEvent* event) override {
    const QEvent::Type type = event->type();
    if (type == QEvent::ShortcutOverride || type == QEvent::KeyPress) usesKeys_ = true;
    if (type == QEvent::MouseButtonPress) usesKeys_ = false;
    if (type == QEvent::MouseButtonPress || type == QEvent::FocusOut) removeRing();
    if (type == QEvent::FocusIn && usesKeys_ && watched->isWidgetType()) {
      removeRing();
      if (auto& widget = static_cast<QWidget&>(*watched); !showsItsOwnFocus(widget)) ring_ = new Ring(widget);
    }
    if ((type == QEvent::Move || type == QEvent::Resize) && ring_ && watched != ring_) ring_->follow();
    return false;
  }

 private:
  void removeRing() {
    if (Ring* ring = std::exchange(ring_, nullptr)) {
      ring->hide();
      ring->deleteLater();
    }
  }

  bool usesKeys_ = false;
  QPointer<Ring> ring_;
};

}  // namespace

void showKeyboardFocus(QApplication& application) {
  static QPointer<FocusWatch> watch;
  if (!watch) watch = new FocusWatch(&application);
  application.installEventFilter(watch);
}

}  // namespace hookscope::ui
