#include <algorithm>

#include "core/base/error.h"
#include "core/formats/onnx/families.h"
#include "core/ops/layout.h"
#include "core/ops/padding.h"
#include "core/ops/rearrange.h"

namespace hookscope::onnx {
namespace {

void requireLength(const Ints& values, size_t length, const char* name) {
  if (values.size() != length) fail("{} must hold {} numbers, not {}", name, length, toString(values));
}

Tensor reshape(const Arguments& a) {
  const Tensor x = a["data"];
  Shape shape = a.ints("shape");
  for (int axis = 0; axis < shape.size() && !a.flag("allowzero", false); ++axis) {
    if (shape[axis] == 0) shape[axis] = x.size(axis);
  }
  return ops::reshape(x, shape);
}

Tensor squeeze(const Arguments& a) {
  const Tensor x = a["data"];
  const Ints axes = a.ints("axes", Ints());
  for (const int64_t axis : axes) {
    if (x.size(axis) != 1) fail("axis {} of shape {} cannot be squeezed", axis, toString(x.shape()));
  }
  return ops::squeeze(x, axes.empty() ? countTo(x.rank()) : axes);
}

Tensor unsqueeze(const Arguments& a) {
  Tensor x = a["data"];
  Ints axes = a.ints("axes");
  for (int64_t& axis : axes) axis = normalizeAxis(axis, x.rank() + std::ssize(axes));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) x = ops::unsqueeze(x, axis);
  return x;
}

Tensor slice(const Arguments& a) {
  Tensor x = a["data"];
  const Ints starts = a.ints("starts");
  const Ints ends = a.ints("ends");
  const Ints axes = a.ints("axes", countTo(std::ssize(starts)));
  const Ints steps = a.ints("steps", Ints(starts.size(), 1));
  requireLength(ends, starts.size(), "ends");
  requireLength(axes, starts.size(), "axes");
  requireLength(steps, starts.size(), "steps");
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t size = x.size(axes[i]);
    const int64_t step = std::clamp(steps[i], -size - 1, size + 1);
    // Going backwards, a start before the first element still takes it, and the largest integer means no end.
    const bool hasNoEnd = step < 0 && (ends[i] == INT64_MAX || ends[i] == INT32_MAX);
    x = ops::slice(x, axes[i], std::clamp(starts[i], -size, size),
                   hasNoEnd ? -size - 1 : std::clamp(ends[i], -size - 1, size), step);
  }
  return x;
}

/// Parts of `each` elements, and a last one with what is left.
Ints evenSizes(int64_t total, int64_t each, int64_t count) {
  Ints sizes;
  for (int64_t i = 0; i < checkedPartCount(count); ++i) sizes.push_back(std::clamp<int64_t>(total - i * each, 0, each));
  return sizes;
}

Tensors split(const Arguments& a, const Usage& usage) {
  const int64_t axis = a.integer("axis", 0);
  const int64_t total = a["input"].size(axis);
  const auto count = static_cast<int64_t>(usage.outputs);
  const Ints sizes = a.ints("split", Ints());
  return ops::split(a["input"], axis, sizes.empty() ? evenSizes(total, (total + count - 1) / count, count) : sizes);
}

Tensor partOfSplit(const Arguments& a) {
  const Tensor x = a["input"];
  const int64_t axis = a.integer("axis", 0);
  const int64_t position = a.integer("position");
  if (!a.has("split") && !a.flag("keepdims", true)) return ops::select(x, axis, position);
  Ints sizes = sizesIn(a, "split", Ints{1});
  if (!a.has("split") || a["split"].rank() == 0) {
    if (sizes[0] < 1) fail("a part cannot have {} elements", sizes[0]);
    sizes = evenSizes(x.size(axis), sizes[0], (x.size(axis) + sizes[0] - 1) / sizes[0]);
  }
  if (position < -std::ssize(sizes) || position >= std::ssize(sizes))
    fail("there is no part {} among {}", position, sizes.size());
  return ops::split(x, axis, sizes)[position < 0 ? position + sizes.size() : position];
}

Tensor pad(const Arguments& a) {
  Tensor x = a["data"];
  const Ints axes = a.ints("axes", countTo(x.rank()));
  const Ints pads = a.ints("pads");
  requireLength(pads, 2 * axes.size(), "pads");
  if (x.rank() == 0) return x;
  std::vector<ops::Margin> margins(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) margins[normalizeAxis(axes[i], x.rank())] = {pads[i], pads[i + axes.size()]};
  const auto mode = static_cast<ops::PadMode>(choice(a, "mode", {"constant", "reflect", "edge", "wrap"}));
  const Tensor value = a.optionalTensor("value");
  return ops::pad(x, margins, mode, value.defined() && value.count() == 1 ? ops::reshape(value, {}) : Tensor());
}

Tensor centerCropPad(const Arguments& a) {
  const Tensor x = a["input_data"];
  const Ints sizes = sizesIn(a, "shape");
  const Ints axes = a.ints("axes", countTo(x.rank()));
  requireLength(sizes, axes.size(), "shape");
  std::vector<ops::Margin> margins(std::max(x.rank(), 1));
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = sizes[i] - x.size(axes[i]);
    margins[normalizeAxis(axes[i], x.rank())] = {growth / 2, growth - growth / 2};
  }
  return ops::pad(x, margins);
}

}  // namespace

void addLayoutOps(OpTable& table) {
  table.add("Identity", "alias", "input", [](const Arguments& a) { return a["input"]; }, kView);
  table.add("Reshape", "reshape", "data shape", reshape, kView);
  table.add(
      "Flatten", "flatten", "input", [](const Arguments& a) { return asMatrix(a["input"], a.integer("axis", 1)); },
      kView);
  table.add("Squeeze", "squeeze", "data axes", squeeze, kView);
  table.add("Unsqueeze", "unsqueeze", "data axes", unsqueeze, kView);
  table.add("Slice", "slice", "data starts ends axes steps", slice, kView);
  table.add("Split", "split", "input split", split, kView);
  table.add("SequenceAt", "split", "input position split", partOfSplit, kView);
  table.add(
      "Transpose", "permute", "data",
      [](const Arguments& a) {
        Ints reversed = countTo(a["data"].rank());
        std::ranges::reverse(reversed);
        return ops::permute(a["data"], a.ints("perm", reversed));
      },
      kView);
  table.add(
      "Expand", "expand", "input shape",
      [](const Arguments& a) { return ops::expand(a["input"], broadcastShapes(a["input"].shape(), a.ints("shape"))); },
      kView);
  table.add("Concat", "cat", "", [](const Arguments& a) { return ops::concat(inputsOf(a), a.integer("axis")); });
  table.add("Tile", "repeat", "input repeats",
            [](const Arguments& a) { return ops::tile(a["input"], a.ints("repeats")); });
  table.add("Pad", "pad", "data pads value axes", pad);
  table.add("CenterCropPad", "pad", "input_data shape", centerCropPad);
  table.add("Trilu", "triu", "input k", [](const Arguments& a) {
    return (a.flag("upper", true) ? ops::upperTriangle : ops::lowerTriangle)(a["input"], a.integer("k", 0));
  });
  table.add("Shape", "size", "data", [](const Arguments& a) {
    return ops::slice(vectorOf(a["data"].shape()), 0, a.integer("start", 0), a.integer("end", INT32_MAX));
  });
  table.add("Size", "numel", "data", [](const Arguments& a) { return Tensor::fromInts({a["data"].count()}, {}); });
}

}  // namespace hookscope::onnx
