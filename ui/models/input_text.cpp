#include "ui/models/input_text.h"

#include <QRegularExpression>

#include "core/base/text.h"
#include "core/session/session_file.h"
#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

std::string formatFrom(const Tensor& tensor, int axis, int64_t& position) {
  if (axis < tensor.rank()) {
    std::vector<std::string> items(tensor.size(axis));
    for (std::string& item : items) item = formatFrom(tensor, axis + 1, position);
    return "[" + join(items, ", ") + "]";
  }
  const int64_t at = position++;
  if (tensor.dtype() == DType::Bool) return tensor.integerAt(at) != 0 ? "true" : "false";
  if (isInteger(tensor.dtype())) return std::to_string(tensor.integerAt(at));
  if (tensor.dtype() == DType::Float64) return fmt::format("{}", tensor.at(at));
  return fmt::format("{}", static_cast<float>(tensor.at(at)));
}

}  // namespace

Tensor parseValues(const std::string& text) {
  std::string values = lowerCase(trimmed(text));
  if (values.empty()) throw Error("there are no values").withHint("Type nested lists, such as [[1, 2, 3]].");
  if (!values.starts_with('[') && values.find(',') != std::string::npos) values = "[" + values + "]";
  try {
    // The session's own reader, so that whatever is typed can also be saved.
    return parseSession("model = 'model'\n[inputs.typed]\nvalues = " + values + "\n", "typed").inputs.at(0).values;
  } catch (const Error& cause) {
    throw Error(cause.message()).withHint("Type nested lists, such as [[1, 2, 3]].");
  }
}

std::string formatValues(const Tensor& tensor) {
  int64_t position = 0;
  return formatFrom(tensor, 0, position);
}

std::vector<std::string> parseList(const std::string& text) {
  std::vector<std::string> items;
  for (const std::string_view part : split(text, ',')) {
    if (!trimmed(part).empty()) items.emplace_back(trimmed(part));
  }
  return items;
}

std::optional<Shape> parseShape(const std::string& text) {
  if (trimmed(text).empty()) return std::nullopt;
  static const QRegularExpression separators(R"([\s,x×\[\]()]+)");
  Shape shape;
  for (const QString& size : toQt(text).split(separators, Qt::SkipEmptyParts)) {
    bool isNumber = false;
    shape.push_back(size.toLongLong(&isNumber));
    if (!isNumber || shape.back() < 0) {
      throw error("\"{}\" is not a size", size.toStdString()).withHint("Type a shape such as 1, 3, 224, 224.");
    }
  }
  return shape;
}

}  // namespace hookscope::ui
