#pragma once

#include <QColor>
#include <QFont>

#include "core/hooks/hook.h"
#include "core/tensor/dtype.h"

class QApplication;

namespace hookscope::ui {

enum class ColourScheme : uint8_t { System, Light, Dark };

/// Sets the style, palette and font. It may be called again; widgets then get a QEvent::PaletteChange.
/// `System` gives way to HOOKSCOPE_THEME=light or dark.
void applyTheme(QApplication& application, ColourScheme scheme = ColourScheme::System);

struct Colours {
  bool isDark = false;
  QColor window;  ///< Toolbars, tabs and the gaps between panels.
  QColor base;    ///< Behind content.
  QColor raised;  ///< Buttons and the nodes of the graph.
  QColor line;
  QColor grid;
  QColor text;
  QColor muted;
  QColor accent;
  QColor selection;  ///< Behind selected text, which keeps its colour.
  QColor danger;
  QColor warning;
  QColor success;
  QColor paused;
};
const Colours& colours();

QColor colourOf(DType dtype);
QColor colourOf(HookKind kind);
/// `share` of the way from one colour to the other.
QColor blend(const QColor& from, const QColor& to, double share);
QColor withAlpha(QColor colour, double alpha);

QFont smallFont();
QFont strongFont();
QFont codeFont();

}  // namespace hookscope::ui
