#include "core/formats/common_ops.h"

#include <numeric>

#include "core/base/error.h"
#include "core/ops/create.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/rearrange.h"
#include "core/ops/window.h"

namespace hookscope {
namespace {

int64_t checkedSize(int64_t size, std::string_view name) {
  if (size < -INT32_MAX || size > INT32_MAX) fail("argument {} must lie within ±{}, not at {}", name, INT32_MAX, size);
  return size;
}

}  // namespace

int64_t sizeIn(const Arguments& a, std::string_view name, std::optional<int64_t> fallback) {
  return checkedSize(a.integer(name, fallback), name);
}

Ints sizesIn(const Arguments& a, std::string_view name, const std::optional<Ints>& fallback) {
  Ints sizes = a.ints(name, fallback);
  for (const int64_t size : sizes) checkedSize(size, name);
  return sizes;
}

Tensors inputsOf(const Arguments& a) {
  Tensors inputs;
  for (size_t i = 0; i < a.inputCount(); ++i) inputs.push_back(a.input(i));
  return inputs;
}

Ints countTo(int64_t count) {
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Shape imageSizes(const Tensor& x) {
  if (x.rank() < 3)
    fail("an image needs a batch axis, channels and a size, and this has shape {}", toString(x.shape()));
  return ops::lastSizes(x.shape(), x.rank() - 2);
}

int64_t checkedPartCount(int64_t count) {
  constexpr int64_t kMostParts = 1'000'000;
  if (count < 0 || count > kMostParts) fail("a tensor cannot be split into {} parts", count);
  return count;
}

Tensor asMatrix(const Tensor& x, int64_t axis) {
  const Shape& shape = x.shape();
  const auto cut = shape.begin() + (axis == x.rank() || x.rank() == 0 ? x.rank() : normalizeAxis(axis, x.rank()));
  return ops::reshape(x, {elementCount({shape.begin(), cut}), elementCount({cut, shape.end()})});
}

Tensors unstacked(const Tensor& x, int64_t axis) {
  Tensors parts(checkedPartCount(x.size(axis)));
  for (int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = ops::select(x, axis, i);
  return parts;
}

Tensors broadcastTogether(Tensors tensors) {
  Shape shape;
  for (const Tensor& tensor : tensors) shape = broadcastShapes(shape, tensor.shape());
  for (Tensor& tensor : tensors) tensor = ops::expand(tensor, shape);
  return tensors;
}

Tensors meshgrid(Tensors vectors) {
  for (size_t axis = 0; axis < vectors.size(); ++axis) {
    Shape shape(vectors.size(), 1);
    shape[axis] = vectors[axis].count();
    vectors[axis] = ops::reshape(vectors[axis], shape);
  }
  return broadcastTogether(std::move(vectors));
}

Tensor rolled(const Tensor& x, const Ints& shifts, const Ints& axes) {
  if (axes.empty() && shifts.size() == 1) return ops::reshape(ops::roll(ops::flatten(x), 0, shifts[0]), x.shape());
  if (axes.size() != shifts.size()) fail("shifts {} do not match axes {}", toString(shifts), toString(axes));
  Tensor result = x;
  for (size_t i = 0; i < axes.size(); ++i) result = ops::roll(result, axes[i], shifts[i]);
  return result;
}

Tensor maskedSelect(const Tensor& x, const Tensor& mask) {
  const Tensors both = broadcastTogether({x, mask});
  return ops::index(both[0], {both[1]});
}

Tensor diagonalMask(int64_t rows, int64_t columns, int64_t offset) {
  return ops::equal(ops::positions({rows, 1}) + Tensor::integer(offset), ops::positions({columns}));
}

Tensor repeatHeads(const Tensor& shared, int64_t heads) {
  const int64_t own = shared.size(-3);
  if (own == heads || own == 0) return shared;
  if (heads % own != 0) fail("{} heads of keys and values cannot serve {} of queries", own, heads);
  Shape grouped = shared.shape();
  grouped.insert(grouped.end() - 2, heads / own);
  return ops::flatten(ops::expand(ops::unsqueeze(shared, -3), grouped), -4, -3);
}

}  // namespace hookscope
