#include "core/hooks/expression/subscript.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/hooks/expression/strings.h"
#include "core/hooks/expression/values.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"

namespace hookscope::expression {
namespace {

using Kind = IndexItem::Kind;

constexpr int kMostAxes = 32;

struct Range {
  int64_t start;
  int64_t stop;  ///< -1 for a range that runs back through the first item.
  int64_t step;

  bool holds(int64_t position) const { return step > 0 ? position < stop : position > stop; }
};

Range rangeOf(const IndexItem& slice, int64_t size) {
  if (slice.step == 0) fail("the step of a slice cannot be zero");
  const bool forward = slice.step > 0;
  const int64_t low = forward ? 0 : -1;
  const int64_t high = forward ? size : size - 1;
  const auto resolve = [&](std::optional<int64_t> bound, int64_t fallback) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, low, high) : fallback;
  };
  return {resolve(slice.start, forward ? low : high), resolve(slice.stop, forward ? high : low),
          std::clamp(slice.step, -size - 1, size + 1)};
}

Tensor sliceOf(const Tensor& x, int64_t axis, const IndexItem& slice) {
  const int64_t size = x.size(axis);
  const Range range = rangeOf(slice, size);
  if (range.start == 0 && range.stop == size && range.step == 1) return x;
  const auto beforeFirst = [&](int64_t bound) { return bound < 0 ? -size - 1 : bound; };
  return ops::slice(x, axis, beforeFirst(range.start), beforeFirst(range.stop), range.step);
}

/// Undefined for a slice, `None` and `...`.
Tensor pickerOf(const IndexItem& item) {
  if (item.kind != Kind::Value || item.value.isNone()) return {};
  if (std::holds_alternative<std::string>(item.value.constant)) {
    fail("a tensor has no keys such as {}", describe(item.value));
  }
  const Tensor picker = toTensor(item.value).asNumber(false);
  if (isFloat(picker.dtype())) {
    throw error("an index must hold integers or booleans, not {}", describe(item.value))
        .withHint(item.value.isConstant() ? "Divide with // to get an integer." : "Compare it, as in x[mask != 0].");
  }
  return picker.dtype() == DType::Bool ? picker : picker.labelled(DType::Int64);
}

bool isPosition(const Tensor& picker) { return picker.rank() == 0 && picker.dtype() != DType::Bool; }

int axesTakenBy(const IndexItem& item, const Tensor& picker) {
  if (picker.defined()) return picker.dtype() == DType::Bool ? picker.rank() : 1;
  return item.kind == Kind::Slice ? 1 : 0;
}

/// A `...` that stands for no axis still parts the arrays on its two sides, which sends their axes to the front.
/// This gives its position in that case.
std::optional<size_t> partingEllipsis(const Index& index, const Tensors& pickers) {
  const auto ellipsis = std::ranges::find(index, Kind::Ellipsis, &IndexItem::kind) - index.begin();
  const auto middle = pickers.begin() + ellipsis;
  const bool parts = std::ranges::any_of(pickers.begin(), middle, &Tensor::defined) &&
                     std::ranges::any_of(middle, pickers.end(), &Tensor::defined);
  return parts ? std::optional<size_t>(ellipsis) : std::nullopt;
}

Tensor indexTensor(Tensor x, const Index& index) {
  Tensors pickers;
  int taken = 0;
  for (const IndexItem& item : index) {
    pickers.push_back(pickerOf(item));
    taken += axesTakenBy(item, pickers.back());
  }
  if (std::ranges::count(index, Kind::Ellipsis, &IndexItem::kind) > 1) fail("an index can hold only one \"...\"");
  if (taken > x.rank()) fail("{} indices are too many for shape {}", taken, toString(x.shape()));
  const int skipped = x.rank() - taken;
  // Beside an array, NumPy counts a plain integer as one too, which decides where the new axes go.
  const bool isAdvanced = std::ranges::any_of(pickers, [](const Tensor& p) { return p.defined() && !isPosition(p); });
  if (const auto ellipsis = partingEllipsis(index, pickers); ellipsis && isAdvanced && skipped == 0) {
    Index parted = index;
    parted[*ellipsis] = {};
    const auto axesFromIt = std::count_if(pickers.begin() + *ellipsis, pickers.end(), std::not_fn(&Tensor::defined));
    return ops::select(indexTensor(x, parted), -axesFromIt, 0);
  }

  const Shape shape = x.shape();
  Tensors arrays;
  int axis = 0;
  int originalAxis = 0;
  for (size_t i = 0; i < index.size(); ++i) {
    const Tensor& picker = pickers[i];
    const int width = index[i].kind == Kind::Ellipsis ? skipped : axesTakenBy(index[i], picker);
    if (index[i].kind == Kind::Ellipsis) {
      axis += skipped;
      arrays.resize(arrays.size() + skipped);
    } else if (!picker.defined()) {
      x = index[i].kind == Kind::Slice ? sliceOf(x, axis, index[i]) : ops::unsqueeze(x, axis);
      arrays.emplace_back();
      ++axis;
    } else if (isPosition(picker) && (picker.integerAt(0) >= x.size(axis) || picker.integerAt(0) < -x.size(axis))) {
      fail("index {} is outside axis {} of shape {}", picker.integerAt(0), originalAxis, toString(shape));
    } else if (!isAdvanced) {
      x = ops::select(x, axis, picker.integerAt(0));
    } else {
      if (width == 0) x = ops::unsqueeze(x, axis);
      arrays.push_back(picker.rank() == 0 ? ops::reshape(picker, {1}) : picker);
      axis += std::max(width, 1);
    }
    originalAxis += width;
    if (x.rank() > kMostAxes) fail("a tensor can have at most {} axes", kMostAxes);
  }
  return isAdvanced ? ops::index(x, arrays) : x;
}

/// `value` in the target's dtype, broadcast to the shape that the index picked.
Tensor fitted(const Object& value, const Object& target, const Shape& picked) {
  const DType dtype = target.leaf.dtype();
  Tensor values = toTensor(value, target);
  if (values.isNumber() && isInteger(dtype) && !std::isfinite(values.item())) {
    fail("{} cannot be stored in {}", describe(value), describe(target));
  }
  values = rounded([&] { return ops::cast(values, dtype); }).asNumber(false);
  while (values.rank() > picked.size() && values.size(0) == 1) values = ops::select(values, 0, 0);
  const auto fits = [](int64_t size, int64_t wanted) { return size == 1 || size == wanted; };
  if (values.rank() > picked.size() ||
      !std::equal(values.shape().rbegin(), values.shape().rend(), picked.rbegin(), fits)) {
    fail("{} does not fit in a slice of shape {}", describe(value), toString(picked));
  }
  return ops::expand(values, picked);
}

Tensor assignInTensor(const Object& target, const Index& index, const Object& value) {
  // Indexing the elements' own positions tells where each value goes, for any mix of slices and arrays.
  const Tensor& x = target.leaf;
  const Tensor places = indexTensor(ops::positions(x.shape()), index);
  const Tensor values = fitted(value, target, places.shape());
  const Tensor flat = ops::indexPut(ops::reshape(x, {x.count()}), {ops::reshape(places, {places.count()})},
                                    ops::reshape(values, {places.count()}));
  return ops::reshape(flat, x.shape());
}

size_t positionIn(const Object& container, const Index& index) {
  if (container.isConstant()) fail("{} cannot be indexed", describe(container));
  if (index.size() != 1 || index.front().kind != Kind::Value) {
    throw error("{} takes one position or key, and is not a tensor", describe(container))
        .withHint("Pick a tensor from it first, as in output[0][..., 3].");
  }
  const Object& item = index.front().value;
  if (const auto* key = std::get_if<std::string>(&item.constant)) {
    const auto found = std::ranges::find(container.keys, *key);
    if (found != container.keys.end()) return found - container.keys.begin();
    throw error("there is no key '{}' in {}", *key, describe(container)).withHint(suggestion(*key, container.keys));
  }
  const int64_t position = toInteger(item, "a position");
  const auto size = static_cast<int64_t>(container.items.size());
  if (position < -size || position >= size) fail("position {} is outside {}", position, describe(container));
  return position < 0 ? position + size : position;
}

Object substring(const std::string& text, const Index& index) {
  if (index.size() != 1 || index.front().kind == Kind::Ellipsis) fail("a string takes one position or slice");
  const std::vector<std::string> characters = charactersOf(text);
  const auto size = static_cast<int64_t>(characters.size());
  if (index.front().kind == Kind::Value) {
    const int64_t position = toInteger(index.front().value, "a position");
    if (position < -size || position >= size) fail("position {} is outside '{}'", position, text);
    return Object::literal(characters[position < 0 ? position + size : position]);
  }
  const Range range = rangeOf(index.front(), size);
  std::string result;
  for (int64_t i = range.start; range.holds(i); i += range.step) result += characters[i];
  return Object::literal(result);
}

}  // namespace

Object subscript(const Object& object, const Index& index) {
  if (const std::string* text = stringIn(object)) return substring(*text, index);
  if (object.isLeaf()) return Object::of(rounded([&] { return indexTensor(object.leaf, index); }));
  if (object.isConstant() || index.size() != 1 || index.front().kind != Kind::Slice) {
    return object.items[positionIn(object, index)];
  }
  const Range range = rangeOf(index.front(), static_cast<int64_t>(object.items.size()));
  Object result = Object::list();
  for (int64_t i = range.start; range.holds(i); i += range.step) {
    result.items.push_back(object.items[i]);
  }
  return result;
}

Object withItem(Object object, const Index& index, Object value) {
  if (object.isLeaf()) return Object::of(rounded([&] { return assignInTensor(object, index, value); }));
  if (stringIn(object) != nullptr) fail("a part of a string cannot be assigned");
  object.items[positionIn(object, index)] = std::move(value);
  return object;
}

}  // namespace hookscope::expression
