#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/error.h"
#include "core/formats/onnx/table.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/padding.h"
#include "core/ops/rearrange.h"
#include "core/ops/selection.h"
#include "core/ops/unary.h"
#include "core/tensor/stored_tensor.h"

namespace hookscope::onnx {
namespace {

using ops::operator*;
using ops::operator+;
using ops::operator-;
using ops::Comparison;

Ints countTo(int64_t count) {
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Tensor vectorOf(const Ints& values) { return Tensor::fromInts(values, {std::ssize(values)}); }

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

Tensor flatten(const Arguments& a) {
  const Shape shape = a["input"].shape();
  const int64_t given = a.integer("axis", 1);
  const auto cut = shape.begin() + (given == shape.size() ? given : normalizeAxis(given, std::ssize(shape)));
  return ops::reshape(a["input"], {elementCount({shape.begin(), cut}), elementCount({cut, shape.end()})});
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
  for (int64_t i = 0; i < count; ++i) sizes.push_back(std::clamp<int64_t>(total - i * each, 0, each));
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
  Ints sizes = a.ints("split", Ints{1});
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
  const Ints sizes = a.ints("shape");
  const Ints axes = a.ints("axes", countTo(x.rank()));
  requireLength(sizes, axes.size(), "shape");
  std::vector<ops::Margin> margins(std::max(x.rank(), 1));
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = sizes[i] - x.size(axes[i]);
    margins[normalizeAxis(axes[i], x.rank())] = {growth / 2, growth - growth / 2};
  }
  return ops::pad(x, margins);
}

void addShaping(OpTable& table) {
  table.add("Identity", "alias", "input", [](const Arguments& a) { return a["input"]; }, kView);
  table.add("Reshape", "reshape", "data shape", reshape, kView);
  table.add("Flatten", "flatten", "input", flatten, kView);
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
  table.add("Concat", "cat", "", [](const Arguments& a) {
    Tensors parts;
    for (size_t i = 0; i < a.inputCount(); ++i) parts.push_back(a.input(i));
    return ops::concat(parts, a.integer("axis"));
  });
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

ops::Combine combineOf(const Arguments& a) {
  return static_cast<ops::Combine>(choice(a, "reduction", {"none", "add", "mul", "max", "min"}));
}

/// One index tensor for each of the first `batchAxes` axes, then one for each column of `indices`.
Tensors coordinatesOf(const Tensor& indices, int64_t batchAxes) {
  if (batchAxes < 0 || batchAxes >= indices.rank())
    fail("indices of shape {} cannot have {} batch axes", toString(indices.shape()), batchAxes);
  Tensors coordinates;
  for (int axis = 0; axis < batchAxes; ++axis) {
    Shape shape(indices.rank() - 1, 1);
    shape[axis] = indices.size(axis);
    coordinates.push_back(ops::positions(shape));
  }
  for (int64_t column = 0; column < indices.size(-1); ++column) coordinates.push_back(ops::select(indices, -1, column));
  return coordinates;
}

Tensor scatterElements(const Arguments& a) {
  const auto places = ops::Selection::alongAxis(a["data"].shape(), a.integer("axis", 0), a["indices"]);
  return ops::put(a["data"], places, a["updates"], combineOf(a));
}

Tensor writeToCache(const Arguments& a) {
  const Tensor cache = a["past_cache"];
  const Tensor update = a["update"];
  const int64_t axis = a.integer("axis", -2);
  Tensor rows = alongAxis(ops::positions({update.size(axis)}), axis, cache.rank());
  if (a.has("write_indices")) rows = rows + alongAxis(a["write_indices"], 0, cache.rank());
  if (choice(a, "mode", {"linear", "circular"}) == 1) rows = ops::remainder(rows, Tensor::integer(cache.size(axis)));
  return ops::put(cache, ops::Selection::alongAxis(cache.shape(), axis, ops::expand(rows, update.shape())), update,
                  ops::Combine::Replace);
}

Tensor reverseSequence(const Arguments& a) {
  const Tensor x = a["input"];
  const int64_t axis = a.integer("time_axis", 0);
  const Tensor time = alongAxis(ops::positions({x.size(axis)}), axis, x.rank());
  const Tensor lengths = alongAxis(a["sequence_lens"], a.integer("batch_axis", 1), x.rank());
  const Tensor source =
      ops::where(ops::compare(time, Comparison::Less, lengths), lengths - time - Tensor::integer(1), time);
  return ops::gather(x, axis, ops::expand(source, x.shape()));
}

Tensor oneHot(const Arguments& a) {
  const int64_t depth = a.integer("depth");
  const int rank = a["indices"].rank() + 1;
  const int axis = normalizeAxis(a.integer("axis", -1), rank);
  const Tensor given = ops::unsqueeze(ops::cast(a["indices"], DType::Int64), axis);
  const Tensor wanted =
      ops::where(ops::compare(given, Comparison::Less, Tensor::integer(0)), given + Tensor::integer(depth), given);
  return ops::where(ops::compare(wanted, Comparison::Equal, alongAxis(ops::positions({depth}), axis, rank)),
                    ops::select(a["values"], 0, 1), ops::select(a["values"], 0, 0));
}

Tensors unique(const Arguments& a) {
  const Tensor x = a.has("axis") ? a["X"] : ops::reshape(a["X"], {a["X"].count()});
  const int64_t axis = a.integer("axis", 0);
  const Tensor slices = ops::moveAxis(x.detached(), axis, 0);
  std::map<std::vector<double>, Ints> byValue;
  for (int64_t i = 0; i < slices.size(0); ++i) {
    const std::vector<double> values = ops::select(slices, 0, i).toValues();
    if (std::ranges::any_of(values, [&](double value) {
          return std::isnan(value) || (isInteger(x.dtype()) && std::abs(value) >= 0x1p53);
        })) {
      unsupported("Unique over NaN or integers beyond 2^53");
    }
    byValue[values].push_back(i);
  }
  std::vector<Ints> groups;
  groups.reserve(byValue.size());
  for (auto& [values, places] : byValue) groups.push_back(std::move(places));
  if (!a.flag("sorted", true)) std::ranges::sort(groups);
  Ints firsts;
  Ints counts;
  Ints inverse(slices.size(0));
  for (const Ints& places : groups) {
    for (const int64_t place : places) inverse[place] = std::ssize(firsts);
    firsts.push_back(places[0]);
    counts.push_back(std::ssize(places));
  }
  return {ops::indexSelect(x, axis, vectorOf(firsts)), vectorOf(firsts), vectorOf(inverse), vectorOf(counts)};
}

void addIndexing(OpTable& table) {
  table.add("Gather", "index_select", "data indices",
            [](const Arguments& a) { return ops::indexSelect(a["data"], a.integer("axis", 0), a["indices"]); });
  table.add("GatherElements", "gather", "data indices",
            [](const Arguments& a) { return ops::gather(a["data"], a.integer("axis", 0), a["indices"]); });
  table.add("GatherND", "index", "data indices", [](const Arguments& a) {
    return ops::index(a["data"], coordinatesOf(a["indices"], a.integer("batch_dims", 0)));
  });
  table.add("Scatter", "scatter", "data indices updates", scatterElements);
  table.add("ScatterElements", "scatter", "data indices updates", scatterElements);
  table.add("ScatterND", "index_put", "data indices updates", [](const Arguments& a) {
    return ops::put(a["data"], ops::Selection::ofIndices(a["data"].shape(), coordinatesOf(a["indices"], 0)),
                    a["updates"], combineOf(a));
  });
  table.add("TensorScatter", "index_copy", "past_cache update write_indices", writeToCache);
  table.add("ReverseSequence", "flip", "input sequence_lens", reverseSequence);
  table.add("OneHot", "one_hot", "indices depth values", oneHot);
  table.add("Unique", "unique", "X", unique);
  table.add("NonZero", "nonzero", "X", [](const Arguments& a) {
    return ops::transpose(ops::nonzero(a["X"].rank() == 0 ? ops::unsqueeze(a["X"], 0) : a["X"]), 0, 1);
  });
  table.add("Compress", "masked_select", "input condition", [](const Arguments& a) {
    const Tensor x = a.has("axis") ? a["input"] : ops::reshape(a["input"], {a["input"].count()});
    return ops::indexSelect(x, a.integer("axis", 0),
                            ops::select(ops::nonzero(withRank(a["condition"], 1, "condition")), 1, 0));
  });
}

Tensor randomValues(const Arguments& a, bool isNormal) {
  const Tensor like = a.optionalTensor("input");
  const Shape shape = like.defined() ? like.shape() : a.ints("shape");
  const DType dtype = a.dtype("dtype").value_or(like.defined() ? like.dtype() : DType::Float32);
  if (isNormal) return ops::randomNormal(shape, a.seed(), dtype) * a.number("scale", 1.0) + a.number("mean", 0.0);
  const double low = a.number("low", 0.0);
  return ops::randomUniform(shape, a.seed(), dtype) * (a.number("high", 1.0) - low) + low;
}

DType requiredDType(const Arguments& a) {
  const std::optional<DType> dtype = a.dtype("dtype");
  if (!dtype) fail("it names no dtype");
  return *dtype;
}

void addCreation(OpTable& table) {
  table.add("Cast", "to", "input", [](const Arguments& a) { return ops::cast(a["input"], requiredDType(a)); }, kView);
  table.add(
      "CastLike", "type_as", "input target_type",
      [](const Arguments& a) { return ops::cast(a["input"], a["target_type"].dtype()); }, kView);
  table.add(
      "BitCast", "view", "input",
      [](const Arguments& a) {
        const DType dtype = requiredDType(a);
        if (bytesInFile(dtype) != bytesInFile(a["input"].dtype()))
          fail("{} and {} differ in width", nameOf(dtype), nameOf(a["input"].dtype()));
        return StoredTensor{dtype, a["input"].shape(), Bytes::from(encodeElements(a["input"]))}.decode();
      },
      kNoGradient);
  table.add("ConstantOfShape", "full", "shape", [](const Arguments& a) {
    const Tensor value = a.has("value") ? a["value"].asNumber(false) : Tensor::integer(0);
    return ops::contiguous(ops::expand(ops::cast(value, a.dtype("dtype").value_or(DType::Float32)), a.ints("shape")));
  });
  table.add(
      "Range", "arange", "start limit delta",
      [](const Arguments& a) {
        const bool goesNowhere = (a["limit"].item() - a["start"].item()) * a["delta"].item() < 0;
        return ops::arange(a["start"], a[goesNowhere ? "start" : "limit"], a["delta"], a["start"].dtype());
      },
      kNoGradient);
  table.add("EyeLike", "eye", "input", [](const Arguments& a) {
    const Tensor x = withRank(a["input"], 2, "input");
    const Tensor offsets = ops::positions({x.size(1)}) - ops::positions({x.size(0), 1});
    return ops::cast(ops::compare(offsets, Comparison::Equal, Tensor::integer(a.integer("k", 0))),
                     a.dtype("dtype").value_or(x.dtype()));
  });
  table.add("RandomNormal", "randn", "", [](const Arguments& a) { return randomValues(a, true); });
  table.add("RandomNormalLike", "randn_like", "input", [](const Arguments& a) { return randomValues(a, true); });
  table.add("RandomUniform", "rand", "", [](const Arguments& a) { return randomValues(a, false); });
  table.add("RandomUniformLike", "rand_like", "input", [](const Arguments& a) { return randomValues(a, false); });
  table.add(
      "Bernoulli", "bernoulli", "input",
      [](const Arguments& a) {
        const Tensor p = a["input"];
        return ops::cast(ops::compare(ops::randomUniform(p.shape(), a.seed()), Comparison::Less, p),
                         a.dtype("dtype").value_or(p.dtype()));
      },
      kNoGradient);
}

}  // namespace

void addLayoutOps(OpTable& table) {
  addShaping(table);
  addIndexing(table);
  addCreation(table);
}

}  // namespace hookscope::onnx
