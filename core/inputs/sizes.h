#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/base/error.h"
#include "core/graph/graph.h"

namespace hookscope {

/// A size that the file leaves out is neither fixed nor dynamic.
inline bool isFixed(const Dimension& dimension) { return !dimension.isDynamic() && dimension.size >= 0; }

/// The dynamic sizes that the inputs seen so far have set.
class InputSizes {
 public:
  /// Takes the input's sizes. A shape that breaks its declaration, or disagrees with an earlier input, is an Error.
  void bind(const Value& input, const Shape& shape);
  bool fits(const Value& input, const Shape& shape) const { return !objection(input, shape); }
  /// An export may give one size several symbols, such as the lengths of the ids and of their mask. After this, a
  /// size that nothing has set follows the one of this input that it equalled at export.
  void lead(const Value& input, const Shape& shape);
  /// It fits, and follows the leading inputs.
  bool suits(const Value& input, const Shape& shape) const;
  /// A shape that suits, with sizes that nothing has set as they were at export.
  Shape choose(const Value& input) const;

 private:
  struct Binding {
    int64_t size = 0;
    std::string input;
    size_t axis = 0;
  };
  using Bindings = std::map<std::string, Binding>;

  std::optional<Error> objection(const Value& input, const Shape& shape) const;
  std::optional<int64_t> followedSize(const Value& input, size_t axis) const;

  std::vector<std::pair<const Value*, Shape>> leaders_;
  Bindings bySymbol_;
};

/// The shape in which the input plainly means these values: one sample without its batch axis, a flat list, or a
/// table whose rows are flattened samples. Otherwise, and whenever it fits as it is, the given shape.
Shape plainShape(const Value& input, const Shape& given, bool isTable);

}  // namespace hookscope
