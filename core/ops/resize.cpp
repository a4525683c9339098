#include "core/ops/resize.h"

#include <algorithm>
#include <cmath>

#include "core/base/threads.h"
#include "core/ops/autograd.h"
#include "core/ops/indexing.h"
#include "core/ops/window.h"
#include "core/ops/working_type.h"

namespace hookscope::ops {
namespace {

/// Keys' cubic convolution kernel.
double cubicWeight(double distance, double a) {
  const double x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : 0;
}

/// Where the samples of one axis lie. Real is the tensor's own precision: as in PyTorch, its rounding decides
/// which element is the nearest.
template <class Real>
class Sampler {
 public:
  Sampler(int64_t from, int64_t to, double scale, const Resizing& resizing) : from_(from), to_(to), how_(resizing) {
    if (how_.alignment == Alignment::Corners) {
      step_ = to > 1 ? static_cast<Real>(from - 1) / (to - 1) : 0;
    } else {
      step_ = scale > 0 ? static_cast<Real>(1 / scale) : static_cast<Real>(from) / to;
    }
  }

  int64_t nearest(int64_t i) const {
    return inside(std::floor(how_.alignment == Alignment::Starts ? position(i) : center(i)));
  }

  Taps taps(int64_t i) const {
    const bool isLinear = how_.interpolation == Interpolation::Linear;
    if (from_ == to_ && (isLinear || how_.antialias)) return {{i, 1}};
    if (how_.antialias) return filtered(i, isLinear);
    const Real at = isLinear ? std::max<Real>(position(i), 0) : position(i);
    const Real below = std::min<Real>(std::floor(at), from_ - 1);
    const double past = std::clamp<Real>(at - below, 0, 1);
    if (isLinear) return {{inside(below), 1 - past}, {inside(below + 1), past}};
    Taps result;
    for (const int offset : {-1, 0, 1, 2})
      result.push_back({inside(below + offset), cubicWeight(offset - past, -0.75)});
    return result;
  }

 private:
  int64_t inside(double index) const { return index > 0 ? std::min<double>(index, from_ - 1) : 0; }
  Real position(int64_t i) const {
    return how_.alignment == Alignment::Centers ? step_ * (i + Real{0.5}) - Real{0.5} : step_ * i;
  }
  Real center(int64_t i) const {
    return how_.alignment == Alignment::Corners ? position(i) + Real{0.5} : step_ * (i + Real{0.5});
  }

  /// When shrinking, the filter widens so that every input element counts.
  Taps filtered(int64_t i, bool isLinear) const {
    const double width = std::max<Real>(step_, 1);
    const double support = (isLinear ? 1 : 2) * width;
    const double middle = step_ * (i + Real{0.5});
    Taps result;
    double total = 0;
    for (int64_t j = inside(middle - support + 0.5); j <= inside(middle + support - 0.5); ++j) {
      const double distance = (j - middle + 0.5) / width;
      result.push_back({j, isLinear ? std::max(1 - std::abs(distance), 0.0) : cubicWeight(distance, -0.5)});
      total += result.back().weight;
    }
    for (Tap& tap : result) tap.weight /= total != 0 ? total : 1;
    return result;
  }

  int64_t from_;
  int64_t to_;
  const Resizing& how_;
  Real step_;
};

template <class Real>
Tensor resizeAxis(const Tensor& x, int axis, int64_t size, double scale, const Resizing& resizing) {
  const Sampler<Real> sampler(x.size(axis), size, scale, resizing);
  if (resizing.interpolation == Interpolation::Nearest) {
    const Tensor indices = Tensor::empty(DType::Int64, {size});
    for (int64_t i = 0; i < size; ++i) indices.mutableData<int64_t>()[i] = sampler.nearest(i);
    return indexSelect(x, axis, indices);
  }
  requireFloat(x, "interpolation");
  std::vector<Taps> outputs(size);
  for (int64_t i = 0; i < size; ++i) outputs[i] = sampler.taps(i);
  return resampleAxis(x, axis, outputs);
}

}  // namespace

Tensor resampleAxis(const Tensor& x, int64_t axis, const std::vector<Taps>& outputs) {
  const int along = normalizeAxis(axis, x.rank());
  const int64_t from = x.size(along);
  const int64_t to = outputs.size();
  Shape shape = x.shape();
  shape[along] = to;
  const Tensor in = x.contiguous();
  const Tensor result = Tensor::empty(x.dtype(), shape);
  const int64_t length = elementCount(lastSizes(shape, x.rank() - along - 1));
  visitFloat(x.dtype(), [&]<class T>(T) {
    parallelFor(result.count() / std::max<int64_t>(length, 1), grainFor(length), [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        T* out = result.mutableData<T>() + line * length;
        std::fill_n(out, length, T{0});
        for (const Tap& tap : outputs[line % to]) {
          const T* values = in.data<T>() + (line / to * from + tap.index) * length;
          const T weight = tap.weight;
          for (int64_t i = 0; i < length; ++i) out[i] += weight * values[i];
        }
      }
    });
  });
  return recordGradient(result, {x}, [outputs, along, from](const Tensor& grad, const Needs&) {
    std::vector<Taps> inputs(from);
    for (int64_t i = 0; i < outputs.size(); ++i) {
      for (const Tap& tap : outputs[i]) inputs[tap.index].push_back({i, tap.weight});
    }
    return Tensors{resampleAxis(asWorking(grad), along, inputs)};
  });
}

Tensor resize(const Tensor& x, const Shape& sizes, const Resizing& resizing) {
  const int axes = static_cast<int>(sizes.size());
  if (elementCount(lastSizes(x.shape(), axes)) == 0 || elementCount(sizes) == 0) {
    fail("shape {} cannot be resized to {}: no size may be 0", toString(x.shape()), toString(sizes));
  }
  Tensor result = x;
  for (int i = axes; i-- > 0;) {
    const double scale = i < resizing.scales.size() ? resizing.scales[i] : 0;
    result = visitFloat(x.dtype(), [&]<class Real>(Real) {
      return resizeAxis<Real>(result, x.rank() - axes + i, sizes[i], scale, resizing);
    });
  }
  return result;
}

}  // namespace hookscope::ops
