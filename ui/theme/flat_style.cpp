#include "ui/theme/flat_style.h"

#include <QPainter>
#include <QProxyStyle>
#include <QStyleOption>

#include "ui/theme/theme.h"

namespace hookscope::ui {
namespace {

constexpr int kSignSize = 28;

QColor strongLine() { return blend(colours().line, colours().muted, 0.5); }

void paintBox(QPainter& painter, const QStyleOption& option, const QColor& outline, const QBrush& fill, double radius) {
  const bool hasKeys = option.state.testFlags(QStyle::State_HasFocus | QStyle::State_KeyboardFocusChange);
  painter.save();
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(hasKeys ? colours().accent : outline);
  painter.setBrush(fill);
  painter.drawRoundedRect(QRectF(option.rect).adjusted(0.5, 0.5, -0.5, -0.5), radius, radius);
  painter.restore();
}

/// For a message box.
QIcon signOf(const QString& glyph, const QColor& colour) {
  constexpr int kSize = 3 * kSignSize;
  QPixmap pixmap(kSize, kSize);
  pixmap.fill(Qt::transparent);
  QFont font = strongFont();
  font.setPixelSize(kSize * 2 / 3);
  QPainter painter(&pixmap);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(Qt::NoPen);
  painter.setBrush(colour);
  painter.drawEllipse(pixmap.rect());
  painter.setPen(colours().base);
  painter.setFont(font);
  painter.drawText(pixmap.rect(), Qt::AlignCenter, glyph);
  painter.end();
  return pixmap;
}

class FlatStyle : public QProxyStyle {
 public:
  FlatStyle() : QProxyStyle("Fusion") {}

  void drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                     const QWidget* widget) const override {
    const Colours& c = colours();
    if (element == PE_PanelScrollAreaCorner) {
      painter->fillRect(option->rect, c.base);
    } else if (element == PE_PanelButtonCommand) {
      const bool isHovered = option->state.testFlags(State_MouseOver | State_Enabled);
      const bool isDown = option->state.testAnyFlags(State_Sunken | State_On);
      const auto* button = qstyleoption_cast<const QStyleOptionButton*>(option);
      const bool isDefault = button && button->features.testFlag(QStyleOptionButton::DefaultButton) &&
                             option->state.testFlag(State_Enabled);
      paintBox(*painter, *option, c.line,
               isDown || isDefault ? c.selection : blend(c.raised, c.muted, isHovered ? 0.1 : 0), 4);
    } else if (element == PE_PanelMenu) {
      paintBox(*painter, *option, strongLine(), c.raised, 0);
    } else if (element != PE_FrameMenu) {
      QProxyStyle::drawPrimitive(element, option, painter, widget);
      if (element == PE_IndicatorCheckBox) paintBox(*painter, *option, strongLine(), Qt::NoBrush, 1);
    }
  }

  void drawControl(ControlElement element, const QStyleOption* option, QPainter* painter,
                   const QWidget* widget) const override {
    const auto* item = qstyleoption_cast<const QStyleOptionMenuItem*>(option);
    if (!item) return QProxyStyle::drawControl(element, option, painter, widget);
    if (element == CE_MenuItem && item->menuItemType == QStyleOptionMenuItem::Separator) {
      return painter->fillRect(item->rect.left() + 5, item->rect.center().y(), item->rect.width() - 10, 1,
                               colours().line);
    }
    // As in the lists, so that an item's icon still shows.
    QStyleOptionMenuItem quiet = *item;
    quiet.palette.setColor(QPalette::Highlight, colours().selection);
    quiet.palette.setColor(QPalette::HighlightedText, colours().text);
    QProxyStyle::drawControl(element, &quiet, painter, widget);
  }

  void drawComplexControl(ComplexControl control, const QStyleOptionComplex* option, QPainter* painter,
                          const QWidget* widget) const override {
    QProxyStyle::drawComplexControl(control, option, painter, widget);
    if (control != CC_SpinBox) return;
    paintBox(*painter, *option, option->state.testFlag(State_HasFocus) ? colours().accent : colours().line, {}, 2);
  }

  int styleHint(StyleHint hint, const QStyleOption* option, const QWidget* widget,
                QStyleHintReturn* details) const override {
    return hint == SH_DialogButtonBox_ButtonsHaveIcons ? 0 : QProxyStyle::styleHint(hint, option, widget, details);
  }

  int pixelMetric(PixelMetric metric, const QStyleOption* option, const QWidget* widget) const override {
    return metric == PM_MessageBoxIconSize ? kSignSize : QProxyStyle::pixelMetric(metric, option, widget);
  }

  QIcon standardIcon(StandardPixmap icon, const QStyleOption* option, const QWidget* widget) const override {
    if (icon == SP_MessageBoxQuestion) return signOf("?", colours().accent);
    if (icon == SP_MessageBoxWarning) return signOf("!", colours().warning);
    return QProxyStyle::standardIcon(icon, option, widget);
  }
};

}  // namespace

QStyle* makeFlatStyle() { return new FlatStyle; }

}  // namespace hookscope::ui
