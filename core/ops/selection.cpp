#include "core/ops/selection.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/pointwise.h"
#include "core/tensor/convert.h"
#include "core/tensor/copy.h"
#include "core/tensor/loop.h"

namespace hookscope::ops {
namespace {

Tensor checkedOffsets(const Tensor& indices, const Shape& from, int axis) {
  if (!isInteger(indices.dtype()) && indices.count() > 0)
    fail("indices must be integers, not {}", nameOf(indices.dtype()));
  const int64_t size = from[axis];
  const int64_t stride = rowMajorStrides(from)[axis];
  const Tensor distinct = heldAs(withoutRepeats(indices), DType::Int64);
  return mapElements<int64_t, int64_t>(DType::Int64, {distinct}, [=](int64_t index) {
    if (index < -size || index >= size) fail("index {} is out of range for axis {} of size {}", index, axis, size);
    return (index < 0 ? index + size : index) * stride;
  });
}

/// One entry for each axis of `from`, with each mask replaced by the coordinates that it picks.
Tensors integerIndices(const Shape& from, const Tensors& indices) {
  Tensors result;
  for (const Tensor& index : indices) {
    if (!index.defined() || (index.dtype() != DType::Bool && index.dtype() != DType::UInt8)) {
      result.push_back(index);
      continue;
    }
    const size_t axis = result.size();
    if (axis + index.rank() > from.size() ||
        !std::equal(index.shape().begin(), index.shape().end(), from.begin() + axis)) {
      fail("a mask of shape {} does not fit shape {} at axis {}", toString(index.shape()), toString(from), axis);
    }
    const Tensor coordinates = nonzero(index);
    for (int i = 0; i < index.rank(); ++i) result.push_back(select(coordinates, 1, i));
  }
  if (result.size() > from.size()) fail("{} indices are too many for shape {}", result.size(), toString(from));
  result.resize(from.size());
  return result;
}

bool isZeroDimMask(const Tensor& index) { return index.defined() && index.dtype() == DType::Bool && index.rank() == 0; }

/// Operands: the row-major selection itself, the offsets, the tensor selected from, and any values.
StridedLoop loopOver(const Selection& selection, const Ints& valueStrides) {
  const Shape& shape = selection.shape;
  return {shape, {rowMajorStrides(shape), broadcastStrides(selection.offsets, shape), selection.strides, valueStrides}};
}

template <class T, class F>
void combineTyped(const Tensor& target, const Selection& selection, const Tensor& values, const F& f) {
  const StridedLoop loop = loopOver(selection, broadcastStrides(values, selection.shape));
  const StridedLoop::Offsets& steps = loop.steps();
  // On one thread, since places may repeat.
  loop.forEachRun(0, loop.count(), [&](const StridedLoop::Offsets& first, int64_t length) {
    const int64_t* offsets = selection.offsets.data<int64_t>() + first[1];
    T* places = target.mutableData<T>() + first[2];
    const T* arriving = values.data<T>() + first[3];
    for (int64_t i = 0; i < length; ++i) {
      T& place = places[offsets[i * steps[1]] + i * steps[2]];
      place = static_cast<T>(f(place, arriving[i * steps[3]]));
    }
  });
}

void combineInto(const Tensor& target, const Selection& selection, const Tensor& values, Combine combine) {
  if (target.dtype() == DType::Bool && combine == Combine::Add) combine = Combine::Max;
  visitElement(target.dtype(), [&]<class T>(T) {
    const auto with = [&](const auto& f) { combineTyped<T>(target, selection, values, f); };
    switch (combine) {
      case Combine::Replace:
        return with([](T, T y) { return y; });
      case Combine::Add:
        return with([](T x, T y) { return wrapping(x) + wrapping(y); });
      case Combine::Multiply:
        return with([](T x, T y) { return wrapping(x) * wrapping(y); });
      case Combine::Max:
        return with([](T x, T y) { return x < y || isNanValue(y) ? y : x; });
      case Combine::Min:
        return with([](T x, T y) { return y < x || isNanValue(y) ? y : x; });
    }
  });
}

/// All that equal the extreme share its gradient.
Tensors extremeGradients(const Tensor& grad, const Tensor& x, const Selection& selection, const Tensor& values,
                         const Tensor& result) {
  const Tensor ownWins = heldAs(equal(x, result), grad.dtype());
  const Tensor valueWins = equal(values, take(result, selection));
  const Tensor share = grad / put(ownWins, selection, valueWins, Combine::Add);
  return {ownWins * share, valueWins * take(share, selection)};
}

/// Each factor gets the product of the others, which a division finds unless the factor is zero.
Tensors productGradients(const Tensor& grad, const Tensor& x, const Selection& selection, const Tensor& values,
                         const Tensor& result) {
  const Tensor one = Tensor::number(1);
  const Tensor isZero = logicalNot(values);
  const Tensor nonzeroValues = where(isZero, one, values);
  const Tensor zeroCounts = take(put(zerosLike(grad), selection, isZero, Combine::Add), selection);
  const Tensor ofZero = take(grad * put(x, selection, nonzeroValues, Combine::Multiply), selection);
  return {grad * put(full(x.shape(), 1, x.dtype()), selection, values, Combine::Multiply),
          where(bitwiseAnd(isZero, equal(zeroCounts, one)), ofZero, take(grad * result, selection) / nonzeroValues)};
}

}  // namespace

Selection Selection::ofSlices(const Shape& from, int64_t axis, const Tensor& indices) {
  const int along = normalizeAxis(axis, static_cast<int64_t>(from.size()));
  if (indices.dtype() == DType::Bool) fail("indices must be integers, not bool");
  const Shape shape = from.empty() ? Shape{1} : from;
  Tensors all(along + 1);
  all.back() = isInteger(indices.dtype()) ? indices.labelled(DType::Int64) : indices;
  return ofIndices(shape, all);
}

Selection Selection::alongAxis(const Shape& from, int64_t axis, const Tensor& indices) {
  const int along = normalizeAxis(axis, static_cast<int64_t>(from.size()));
  const Shape shape = from.empty() ? Shape{1} : from;
  bool fits = std::max(indices.rank(), 1) == shape.size();
  for (int i = 0; fits && i < indices.rank(); ++i) fits = i == along || indices.shape()[i] <= shape[i];
  if (!fits && indices.count() > 0) {
    fail("indices of shape {} do not fit shape {} along axis {}", toString(indices.shape()), toString(from), axis);
  }
  Ints strides = rowMajorStrides(shape);
  strides[along] = 0;
  strides.resize(indices.rank());
  return {indices.shape(), strides, checkedOffsets(indices, shape, along)};
}

Selection Selection::ofIndices(const Shape& from, const Tensors& indices) {
  if (const auto mask = std::ranges::find_if(indices, isZeroDimMask); mask != indices.end()) {
    // It indexes a new axis of size 1.
    Tensors before(indices.begin(), mask);
    size_t axis = 0;
    for (const Tensor& index : before) axis += index.defined() && index.dtype() == DType::Bool ? index.rank() : 1;
    const auto split = from.begin() + std::min(axis, from.size());
    Shape widened(from.begin(), split);
    widened.push_back(1);
    widened.insert(widened.end(), split, from.end());
    Tensors others = indices;
    others[before.size()] = reshape(*mask, {1});
    return ofIndices(widened, others);
  }
  const Tensors perAxis = integerIndices(from, indices);
  const Ints fromStrides = rowMajorStrides(from);
  Selection result{.offsets = Tensor::fromInts({0}, {})};
  Shape picked;
  std::vector<int> indexed;
  for (int axis = 0; axis < from.size(); ++axis) {
    if (perAxis[axis].defined()) {
      picked = broadcastShapes(picked, perAxis[axis].shape());
      result.offsets = result.offsets + checkedOffsets(perAxis[axis], from, axis);
      indexed.push_back(axis);
    } else {
      result.shape.push_back(from[axis]);
      result.strides.push_back(fromStrides[axis]);
    }
  }
  // The picked axes stand where the indices stood, unless a slice comes between those: then they go first.
  const bool adjacent = !indexed.empty() && indexed.back() - indexed.front() + 1 == indexed.size();
  const int place = adjacent ? indexed.front() : 0;
  Shape offsetShape = result.offsets.shape();
  offsetShape.insert(offsetShape.end(), result.shape.size() - place, 1);
  result.offsets = reshape(result.offsets, offsetShape);
  result.shape.insert(result.shape.begin() + place, picked.begin(), picked.end());
  result.strides.insert(result.strides.begin() + place, picked.size(), 0);
  return result;
}

Tensor take(const Tensor& x, const Selection& selection) {
  const Tensor source = x.contiguous();
  const Tensor result = Tensor::empty(x.dtype(), selection.shape);
  const StridedLoop loop = loopOver(selection, result.strides());
  const StridedLoop::Offsets& steps = loop.steps();
  visitElement(x.dtype(), [&]<class T>(T) {
    loop.forEachRunInParallel([&](const StridedLoop::Offsets& first, int64_t length) {
      T* out = result.mutableData<T>() + first[0];
      const int64_t* offsets = selection.offsets.data<int64_t>() + first[1];
      const T* places = source.data<T>() + first[2];
      if (steps[1] == 0) return copyRun(x.dtype(), places + *offsets, steps[2], out, 1, length);
      for (int64_t i = 0; i < length; ++i) out[i] = places[offsets[i * steps[1]] + i * steps[2]];
    });
  });
  return recordGradient(result, {x}, [shape = x.shape(), selection](const Tensor& grad, const Needs&) {
    const Tensor total = zeros(shape, grad.dtype());
    combineInto(total, selection, grad, Combine::Add);
    return Tensors{total};
  });
}

Tensor put(const Tensor& x, const Selection& selection, const Tensor& values, Combine combine) {
  const Tensor arriving = expand(heldAs(values, x.dtype()), selection.shape);
  const Tensor result = Tensor::empty(x.dtype(), x.shape());
  copyElements(x, result);
  combineInto(result, selection, arriving, combine);
  if (combine == Combine::Replace || combine == Combine::Add) {
    return recordGradient(result, {x, values}, [selection, combine](const Tensor& grad, const Needs& needs) {
      const bool erases = needs[0] && combine == Combine::Replace;
      return Tensors{erases ? put(grad, selection, Tensor::number(0), combine) : grad,
                     needs[1] ? take(grad, selection) : Tensor()};
    });
  }
  return recordGradient(result, {x, values}, [=](const Tensor& grad, const Needs&) {
    return (combine == Combine::Multiply ? productGradients : extremeGradients)(grad, x, selection, arriving, result);
  });
}

}  // namespace hookscope::ops
