#pragma once

#include <QString>

#include "ui/tutorials/tutorial.h"

class QWidget;

namespace hookscope::ui {

/// Plays the whole tutorial, and writes `NAME.md` and a `NAME-STEP.png` for each picture into `folder`. Returns the
/// page. A step that fails is an Error, and then nothing is written.
Path writePage(const Tutorial& tutorial, const Path& folder);

/// The bytes of a PNG file.
std::string pictureOf(QWidget& window);

/// A caption is plain text, in which backticks mark code.
QString captionAsMarkdown(const std::string& caption);
QString captionAsHtml(const std::string& caption);

}  // namespace hookscope::ui
