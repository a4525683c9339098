#pragma once

#include <QString>
#include <string_view>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

class QLabel;
class QWidget;

namespace hookscope::ui {

QString toQt(std::string_view text);

/// `0.1234`, `6.55e4`, `1e-7`, `NaN`, `-inf`
QString formatNumber(double value, int digits = 4);
/// The shortest text that reads back as the same value; 16-bit floats are shown as float32 is.
QString formatExact(double value, DType dtype);
/// `12,288`
QString formatCount(int64_t count);
/// `1 op`, `412 ops`
QString formatCount(int64_t count, const QString& noun);
/// `1×8×32`, or `scalar`
QString formatShape(const Shape& shape);
/// `84 µs`, `3.1 ms`, `0.21 s`
QString formatSeconds(double seconds);
QString formatBytes(size_t bytes);
/// `f32`, `bf16`, `i64`
QString shortName(DType dtype);

/// A tooltip that shows `text` as it is, line by line, whatever markup it holds.
QString plainTooltip(const QString& text);
/// For menus, tabs and buttons, where `&` would mark a shortcut.
QString plainCaption(QString text);

enum class Tone : uint8_t { Normal, Muted, Danger, Warning, Success };
/// A label that never reads its text as markup. Its tone follows the theme.
QLabel* plainLabel(const QString& text = {}, Tone tone = Tone::Normal, QWidget* parent = nullptr);
void setTone(QLabel& label, Tone tone);

}  // namespace hookscope::ui
