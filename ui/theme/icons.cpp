#include "ui/theme/icons.h"

#include <QIconEngine>
#include <QPainter>
#include <QSvgRenderer>

#include "ui/theme/theme.h"

namespace hookscope::ui {
namespace {

/// SVG path data on a grid of 16.
const char* outlineOf(Symbol symbol) {
  switch (symbol) {
    case Symbol::Open:
      return "M2 12.5V3.5H6L7.5 5H12.5V7 M2 12.5L4 7H14.5L12.5 12.5Z";
    case Symbol::Save:
      return "M2.5 2.5H11L13.5 5V13.5H2.5Z M5 2.5V5.5H10 M5 13.5V9H11V13.5";
    case Symbol::Undo:
      return "M5.5 3L2.5 6L5.5 9 M2.5 6H10A3.5 3.5 0 0 1 10 13H7";
    case Symbol::Redo:
      return "M10.5 3L13.5 6L10.5 9 M13.5 6H6A3.5 3.5 0 0 0 6 13H9";
    case Symbol::Run:
      return "M4.5 3L12.5 8L4.5 13Z";
    case Symbol::Pause:
      return "M4.5 3.5H6V12.5H4.5Z M10 3.5H11.5V12.5H10Z";
    case Symbol::Cancel:
      return "M4 4H12V12H4Z";
    case Symbol::StepOver:
      return "M2 8.5A6.2 6.2 0 0 1 13.5 7 M14 3.5V7.5H10 M7 12a1 1 0 1 0 2 0a1 1 0 1 0 -2 0";
    case Symbol::StepInto:
      return "M8 1.5V9 M5 6.2L8 9.2L11 6.2 M7 13a1 1 0 1 0 2 0a1 1 0 1 0 -2 0";
    case Symbol::StepOut:
      return "M8 9.5V2 M5 4.8L8 1.8L11 4.8 M7 13a1 1 0 1 0 2 0a1 1 0 1 0 -2 0";
    case Symbol::Backward:
      return "M2.5 3.5H13.5L8 13Z";
    case Symbol::Add:
      return "M8 3.5V12.5 M3.5 8H12.5";
    case Symbol::Remove:
      return "M4.5 4.5L11.5 11.5 M11.5 4.5L4.5 11.5";
    case Symbol::Up:
      return "M4 10L8 6L12 10";
    case Symbol::Down:
      return "M4 6L8 10L12 6";
    case Symbol::Note:
      return "M2.5 8a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0 -11 0 M8 7.7V10.7 M8 5.2V5.4";
    case Symbol::Passed:
      return "M3.5 8.5L6.5 11.5L12.5 4.5";
    case Symbol::Diagnose:
      return "M1.5 8.5H4.5L6.3 3L9.5 13L11.3 8.5H14.5";
    default:
      return "M8.8 2.6a1.2 1.2 0 1 0 2.4 0a1.2 1.2 0 1 0 -2.4 0 M10 3.8V11A3.2 3.2 0 0 1 3.6 11V8L5.8 10";
  }
}

class SymbolIcon : public QIconEngine {
 public:
  explicit SymbolIcon(Symbol symbol) : symbol_(symbol) {}
  QIconEngine* clone() const override { return new SymbolIcon(symbol_); }

  void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State /*state*/) override {
    const QColor colour = mode == QIcon::Disabled ? blend(colours().muted, colours().window, 0.5) : ownColour();
    const bool isFilled = symbol_ == Symbol::Run || symbol_ == Symbol::Pause || symbol_ == Symbol::Cancel;
    const QString svg = QString(
                            "<svg viewBox='0 0 16 16'><path d='%1' stroke='%2' fill='%3' stroke-width='1.3' "
                            "stroke-linecap='round' stroke-linejoin='round'/></svg>")
                            .arg(outlineOf(symbol_), colour.name(), isFilled ? colour.name() : "none");
    QSvgRenderer(svg.toUtf8()).render(painter, rect);
  }

  QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
    QPixmap result(size);
    result.fill(Qt::transparent);
    QPainter painter(&result);
    paint(&painter, result.rect(), mode, state);
    return result;
  }

 private:
  QColor ownColour() const {
    if (symbol_ == Symbol::Run || symbol_ == Symbol::Passed) return colours().success;
    if (symbol_ == Symbol::Logo || symbol_ == Symbol::Note || symbol_ == Symbol::Diagnose) return colours().accent;
    if (symbol_ == Symbol::Backward) return colourOf(HookKind::Gradient);
    return blend(colours().text, colours().muted, 0.4);
  }

  Symbol symbol_;
};

}  // namespace

QIcon iconOf(Symbol symbol) { return QIcon(new SymbolIcon(symbol)); }

}  // namespace hookscope::ui
