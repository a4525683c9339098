#include "ui/models/value_text.h"

namespace hookscope::ui {
namespace {

QString textOf(const Dimension& axis) {
  // PyTorch's and ONNX's own symbols, such as s43 and unk__7, tell the user nothing.
  const std::string& symbol = axis.symbol;
  const bool isGenerated =
      (symbol.size() > 1 && symbol[0] == 's' && QChar(symbol[1]).isDigit()) || symbol.starts_with("unk__");
  if (axis.isDynamic() && !isGenerated) return toQt(symbol);
  return axis.size < 0 ? "?" : QString::number(axis.size);
}

}  // namespace

QString subscript(const std::string& key) { return "['" + toQt(key).replace('\\', "\\\\").replace('\'', "\\'") + "']"; }

QString declaredShapeText(const Value& value) {
  if (!value.shape) return "?";
  QStringList sizes;
  for (const Dimension& axis : *value.shape) sizes << textOf(axis);
  return sizes.isEmpty() ? "scalar" : sizes.join(u'×');
}

}  // namespace hookscope::ui
