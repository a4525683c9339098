#include "core/graph/graph.h"

#include "core/base/text.h"

namespace hookscope {

std::string declaredShape(const Value& value) {
  if (!value.shape) return "?";
  std::vector<std::string> sizes;
  for (const Dimension& axis : *value.shape)
    sizes.push_back(axis.isDynamic() ? axis.symbol : std::to_string(axis.size));
  return "[" + join(sizes, ", ") + "]";
}

ValueId Graph::addBinding(ValueId outer) {
  const Value& source = values[outer];
  values.push_back({.name = source.name,
                    .dtype = source.dtype,
                    .shape = source.shape,
                    .isNumber = source.isNumber,
                    .boundTo = outer});
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::origin(ValueId value) const {
  while (values[value].boundTo != kNone) value = values[value].boundTo;
  return value;
}

}  // namespace hookscope
