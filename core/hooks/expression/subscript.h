#pragma once

#include <optional>
#include <vector>

#include "core/graph/tree.h"

namespace hookscope::expression {

/// What stands between two commas of a subscript.
struct IndexItem {
  enum class Kind : uint8_t { Value, Slice, Ellipsis };

  Kind kind = Kind::Value;
  Object value;
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};
using Index = std::vector<IndexItem>;

/// `object[index]`: NumPy's indexing for a tensor. Lists and dicts take a position, and a key if they have keys.
Object subscript(const Object& object, const Index& index);
/// A copy of `object` after `object[index] = value`. A tensor keeps its dtype and shape.
Object withItem(Object object, const Index& index, Object value);

}  // namespace hookscope::expression
