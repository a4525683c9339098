#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hookscope {

using Ints = std::vector<int64_t>;
using Shape = Ints;

/// A negative size, or a count that overflows, is an Error.
int64_t elementCount(const Shape& shape);
Ints rowMajorStrides(const Shape& shape);
/// An axis counted from the end becomes one counted from the start. Axes 0 and -1 are allowed at rank 0.
int normalizeAxis(int64_t axis, int64_t rank);
Shape broadcastShapes(const Shape& a, const Shape& b);
/// `[2, 8, 32]`
std::string toString(const Shape& shape);

}  // namespace hookscope
