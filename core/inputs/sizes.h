#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/base/error.h"
#include "core/graph/graph.h"

namespace hookscope {

/// The dynamic sizes that the inputs seen so far have set.
class InputSizes {
 public:
  /// Takes the input's sizes. A shape that breaks its declaration, or disagrees with an earlier input, is an Error.
  void bind(const Value& input, const Shape& shape);
  bool fits(const Value& input, const Shape& shape) const { return !objection(input, shape); }
  /// A shape that fits, with sizes that nothing has set as they were at export.
  Shape choose(const Value& input) const;

 private:
  struct Binding {
    int64_t size = 0;
    std::string input;
    size_t axis = 0;
  };
  using Bindings = std::map<std::string, Binding>;

  std::optional<Error> objection(const Value& input, const Shape& shape) const;

  Bindings bySymbol_;
};

/// The shape in which the input plainly means these values: one sample without its batch axis, a flat list, or a
/// table whose rows are flattened samples. Otherwise, and whenever it fits as it is, the given shape.
Shape plainShape(const Value& input, const Shape& given, bool isTable);

}  // namespace hookscope
