#include "ui/theme/theme.h"

#include <QApplication>
#include <QFontDatabase>
#include <QPalette>
#include <QProcess>
#include <QStyleHints>
#include <QToolTip>
#include <array>

#include "ui/theme/flat_style.h"
#include "ui/theme/focus_ring.h"

namespace hookscope::ui {
namespace {

const Colours kLight{.isDark = false,
                     .window = 0xf3f4f6,
                     .base = 0xffffff,
                     .raised = 0xffffff,
                     .line = 0xd5d9df,
                     .grid = 0xeceef1,
                     .text = 0x1d2229,
                     .muted = 0x667080,
                     .accent = 0x2563d6,
                     .selection = 0xdbe7fc,
                     .danger = 0xcf2a34,
                     .warning = 0xa86500,
                     .success = 0x12805c,
                     .paused = 0xe0a100};
const Colours kDark{.isDark = true,
                    .window = 0x1f2228,
                    .base = 0x16181c,
                    .raised = 0x292d35,
                    .line = 0x383d47,
                    .grid = 0x24272e,
                    .text = 0xe2e5ea,
                    .muted = 0x949dab,
                    .accent = 0x6ca2ff,
                    .selection = 0x263b5e,
                    .danger = 0xff6b72,
                    .warning = 0xf0b24a,
                    .success = 0x4cc79a,
                    .paused = 0xf5c542};
const Colours* current = &kLight;

bool systemIsDark() {
  const QString forced = qEnvironmentVariable("HOOKSCOPE_THEME").toLower();
  if (forced == "dark" || forced == "light") return forced == "dark";
#if QT_VERSION >= QT_VERSION_CHECK(6, 5, 0)
  return QGuiApplication::styleHints()->colorScheme() == Qt::ColorScheme::Dark;
#else
  // Asked once, since later the palette is our own. Before Qt 6.5 GNOME's setting does not reach it.
  static const bool isDark = [] {
    if (QApplication::palette().color(QPalette::Window).lightness() < 128) return true;
    if (!qEnvironmentVariable("XDG_CURRENT_DESKTOP").contains("GNOME")) return false;
    QProcess settings;
    settings.start("gsettings", {"get", "org.gnome.desktop.interface", "color-scheme"});
    return settings.waitForFinished(300) && settings.readAll().contains("dark");
  }();
  return isDark;
#endif
}

/// For what is greyed out.
QColor faintOf(const Colours& c) { return blend(c.muted, c.window, 0.45); }

QPalette paletteOf(const Colours& c) {
  QPalette palette(c.raised, c.window);
  const std::array<std::pair<QPalette::ColorRole, QColor>, 15> roles{{
      {QPalette::WindowText, c.text},
      {QPalette::Text, c.text},
      {QPalette::ButtonText, c.text},
      {QPalette::Base, c.base},
      {QPalette::AlternateBase, blend(c.base, c.window, 0.5)},
      {QPalette::ToolTipBase, c.raised},
      {QPalette::ToolTipText, c.text},
      {QPalette::PlaceholderText, c.muted},
      {QPalette::Highlight, c.accent},
      {QPalette::HighlightedText, c.base},
      {QPalette::Link, c.accent},
      {QPalette::Light, c.raised},
      {QPalette::Midlight, c.grid},
      {QPalette::Mid, c.line},
      {QPalette::Dark, c.line},
  }};
  for (const auto& [role, colour] : roles) palette.setColor(role, colour);
  for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText}) {
    palette.setColor(QPalette::Disabled, role, faintOf(c));
  }
  return palette;
}

QString styleSheetOf(const Colours& c) {
  QString sheet = R"(
    QToolTip { background: @raised; color: @text; border: 1px solid @line; padding: 4px; }
    QToolBar { background: @window; border: none; border-bottom: 1px solid @line; padding: 3px 6px; spacing: 2px; }
    QToolBar::separator { background: @line; width: 1px; margin: 5px 6px; }
    QStatusBar { background: @window; border-top: 1px solid @line; }
    QStatusBar::item { border: none; }
    QProgressBar { background: @line; color: transparent; border: none; border-radius: 3px; max-height: 6px; }
    QProgressBar::chunk { background: @accent; border-radius: 3px; }
    QSplitter::handle { background: @line; }
    QMainWindow::separator { background: @line; width: 1px; height: 1px; }
    QTabWidget::pane { border: none; border-top: 1px solid @line; }
    QTabBar { qproperty-drawBase: 0; }
    QTabBar::tab { background: transparent; color: @muted; padding: 5px 10px; border: none;
                   border-bottom: 2px solid transparent; }
    QTabBar::tab:hover { color: @text; }
    QTabBar::tab:selected { color: @text; border-bottom-color: @accent; }
    QTreeView, QTableView, QListView { border: none; outline: none; gridline-color: @grid;
                                       selection-background-color: @selection; selection-color: @text; }
    QHeaderView { background: @base; }
    QHeaderView::section, QTableCornerButton::section { background: @base; color: @muted; border: none;
                                                        border-bottom: 1px solid @grid; padding: 3px 4px; }
    QLineEdit { background: @base; border: 1px solid @line; border-radius: 4px; padding: 2px 4px; }
    QLineEdit:focus { border-color: @accent; }
    QAbstractSpinBox QLineEdit, QComboBox QLineEdit { border: none; padding: 0; }
    QScrollBar { background: @base; border: none; }
    QScrollBar:vertical { width: 10px; }
    QScrollBar:horizontal { height: 10px; }
    QScrollBar::handle { background: @line; border-radius: 3px; margin: 2px; }
    QScrollBar::handle:vertical { min-height: 24px; }
    QScrollBar::handle:horizontal { min-width: 24px; }
    QScrollBar::handle:hover { background: @muted; }
    QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
    QScrollBar::add-page, QScrollBar::sub-page { background: none; }
    QToolButton[segment="true"] { color: @muted; border: none; border-radius: 4px; padding: 2px 3px; }
    QToolButton[segment="true"]:hover { color: @text; background: @grid; }
    QToolButton[segment="true"]:checked { color: @text; background: @selection; }
    QToolButton[segment="true"]:disabled { color: @faint; }
    QLabel[tone="muted"] { color: @muted; }
    QLabel[tone="danger"] { color: @danger; }
    QLabel[tone="warning"] { color: @warning; }
    QLabel[tone="success"] { color: @success; }
  )";
  const std::array<std::pair<const char*, QColor>, 13> names{{
      {"@window", c.window},
      {"@base", c.base},
      {"@raised", c.raised},
      {"@line", c.line},
      {"@grid", c.grid},
      {"@text", c.text},
      {"@muted", c.muted},
      {"@faint", faintOf(c)},
      {"@accent", c.accent},
      {"@selection", c.selection},
      {"@danger", c.danger},
      {"@warning", c.warning},
      {"@success", c.success},
  }};
  for (const auto& [name, colour] : names) sheet.replace(name, colour.name());
  return sheet;
}

}  // namespace

void applyTheme(QApplication& application, ColourScheme scheme) {
  const bool isDark = scheme == ColourScheme::System ? systemIsDark() : scheme == ColourScheme::Dark;
  current = isDark ? &kDark : &kLight;
  static QMetaObject::Connection following;
  QObject::disconnect(following);
#if QT_VERSION >= QT_VERSION_CHECK(6, 5, 0)
  if (scheme == ColourScheme::System) {
    following = QObject::connect(QGuiApplication::styleHints(), &QStyleHints::colorSchemeChanged, &application,
                                 [&application] { applyTheme(application); });
  }
#endif
  if (application.styleSheet().isEmpty()) QApplication::setStyle(makeFlatStyle());
  showKeyboardFocus(application);
  QFont font = QApplication::font();
  if (QFontDatabase::hasFamily("Inter")) font.setFamily("Inter");
  font.setPointSizeF(9);
  QApplication::setFont(font);
  QApplication::setPalette(paletteOf(*current));
  QToolTip::setFont(font);
  application.setStyleSheet(styleSheetOf(*current));
}

const Colours& colours() { return *current; }

// The floats take Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
QColor colourOf(DType dtype) {
  const bool isDark = current->isDark;
  switch (dtype) {
    case DType::Float32:
      return isDark ? 0x56b4e9 : 0x0072b2;
    case DType::Float16:
      return isDark ? 0xf0a92b : 0xd98200;
    case DType::BFloat16:
      return isDark ? 0x2bbf94 : 0x009e73;
    case DType::Float64:
      return isDark ? 0xdc95bc : 0xb85c90;
    case DType::Bool:
      return isDark ? 0xc9c37a : 0x847c2e;
    default:
      return isDark ? 0x9ca3af : 0x737b87;
  }
}

QColor colourOf(HookKind kind) {
  const bool isDark = current->isDark;
  switch (kind) {
    case HookKind::Pre:
      return isDark ? 0xb39bff : 0x7048d6;
    case HookKind::Forward:
      return isDark ? 0x45c8d2 : 0x0b828c;
    case HookKind::Gradient:
      return isDark ? 0xf58cc0 : 0xc2327e;
    default:
      return isDark ? 0xb9b0a0 : 0x75694f;
  }
}

QColor blend(const QColor& from, const QColor& to, double share) {
  const auto mix = [share](int a, int b) { return qRound(a + (b - a) * share); };
  return {mix(from.red(), to.red()), mix(from.green(), to.green()), mix(from.blue(), to.blue())};
}

QColor withAlpha(QColor colour, double alpha) {
  colour.setAlphaF(static_cast<float>(alpha));
  return colour;
}

QFont smallFont() {
  QFont font = QApplication::font();
  font.setPointSizeF(font.pointSizeF() - 1);
  return font;
}

QFont strongFont() {
  QFont font = QApplication::font();
  font.setWeight(QFont::DemiBold);
  return font;
}

QFont codeFont() {
  QFont font = QFontDatabase::systemFont(QFontDatabase::FixedFont);
  font.setStyleHint(QFont::Monospace);
  font.setPointSizeF(QApplication::font().pointSizeF() - 0.5);
  return font;
}

}  // namespace hookscope::ui
