#include "core/ops/normalization.h"

#include <cmath>
#include <limits>
#include <span>

#include "core/base/threads.h"
#include "core/ops/autograd.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"
#include "core/ops/rows.h"
#include "core/ops/window.h"
#include "core/ops/working_type.h"

namespace hookscope::ops {
namespace {

template <class T>
const T* dataOrNull(const Tensor& tensor) {
  return tensor.defined() ? tensor.data<T>() : nullptr;
}

/// A weight, bias or statistic as a row-major vector in the working dtype of `x`.
Tensor asVector(const Tensor& values, int64_t count, const Tensor& x, const char* what) {
  if (!values.defined()) return values;
  if (values.count() != count) {
    fail("the {} has shape {}, but an input of shape {} needs {} values", what, toString(values.shape()),
         toString(x.shape()), count);
  }
  const Tensor working = asWorking(values, x.dtype());
  return working.rank() == 1 ? working : reshape(working, {count});
}

Tensor packed(const Tensor& tensor) { return tensor.defined() ? tensor.contiguous() : tensor; }

/// Squares whose sum overflows make zeros, as in PyTorch. Once even their mean does, its layer and group norms
/// give NaN for most row lengths, and so ours always do.
enum class Kind { Rms, Layer, Batch };

struct Moments {
  double mean = 0;
  double variance = 0;
};

template <class T>
bool varianceOverflows(std::span<const T> row, double mean) {
  double variance = 0;
  for (const T value : row) variance += (value - mean) * (value - mean) / row.size();
  return variance > std::numeric_limits<T>::max();
}

template <class T>
Moments momentsOf(const T* row, int64_t length, Kind kind) {
  const auto sumsAround = rows::kernels<T>().sumsAround;
  double sum = 0;
  double squares = 0;
  sumsAround(row, length, 0, sum, squares);
  if (kind == Kind::Rms) return {0, static_cast<T>(squares) / length};
  // The second pass also mends the first one's rounding, so a constant row comes out as exact zeros.
  const T center = sum / length;
  sumsAround(row, length, center, sum, squares);
  const T total = std::max(squares - sum * sum / length, 0.0);
  const bool isLost = kind == Kind::Layer && std::isinf(total) && varianceOverflows<T>({row, row + length}, center);
  return {center + sum / length, isLost ? std::numeric_limits<T>::quiet_NaN() : total / length};
}

template <class T>
void normalizeRows(const Tensor& x, const T* weight, const T* bias, double epsilon, Kind kind, const Normalized& out) {
  const auto rescale = rows::kernels<T>().rescale;
  const int64_t length = x.size(1);
  parallelFor(x.size(0), grainFor(length), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* in = x.data<T>() + row * length;
      const auto [mean, variance] = momentsOf(in, length, kind);
      const T inverseStd = 1 / std::sqrt(variance + epsilon);
      rescale(in, length, mean, inverseStd, weight, bias, out.values.mutableData<T>() + row * length);
      out.mean.mutableData<T>()[row] = mean;
      out.variance.mutableData<T>()[row] = variance;
      out.inverseStd.mutableData<T>()[row] = inverseStd;
    }
  });
}

/// `x` is a matrix in its working dtype, with one weight and bias a column. The statistics are columns.
Normalized normalizeRows(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon, Kind kind) {
  const auto column = [&] { return Tensor::empty(x.dtype(), {x.size(0), 1}); };
  Normalized out{Tensor::empty(x.dtype(), x.shape()), column(), column(), column()};
  const Tensor in = x.contiguous();
  visitFloat(x.dtype(), [&]<class T>(T) {
    normalizeRows<T>(in, dataOrNull<T>(packed(weight)), dataOrNull<T>(packed(bias)), epsilon, kind, out);
  });
  const auto rule = [in, weight, kind, center = out.mean, factor = out.inverseStd](const Tensor& arriving,
                                                                                   const Needs& needs) {
    const Tensor grad = asWorking(arriving);
    const Tensor standard = (in - center) * factor;
    Tensors gradients{Tensor(), needs[1] ? grad * standard : Tensor(), grad};
    if (needs[0]) {
      const Tensor inner = weight.defined() ? grad * weight : grad;
      const Tensor across = inner - standard * mean(inner * standard, {1}, true);
      gradients[0] = (kind == Kind::Rms ? across : across - mean(inner, {1}, true)) * factor;
    }
    return gradients;
  };
  out.values = recordGradient(out.values, {x, weight, bias}, rule);
  return out;
}

Normalized finished(const Normalized& rows, const Tensor& values, const Tensor& x, const Shape& statistics) {
  return {castUnrounded(reshape(values, x.shape()), x.dtype()), reshape(rows.mean, statistics),
          reshape(rows.variance, statistics), reshape(rows.inverseStd, statistics)};
}

Normalized normalizeLastAxes(const Tensor& x, const Shape& shape, const Tensor& weight, const Tensor& bias,
                             double epsilon, Kind kind) {
  requireFloat(x, "a norm");
  if (shape.size() > x.rank() || lastSizes(x.shape(), static_cast<int>(shape.size())) != shape) {
    fail("shape {} does not end in the normalized shape {}", toString(x.shape()), toString(shape));
  }
  const Shape statistics = withLastSizes(x.shape(), Shape(shape.size(), 1));
  const int64_t length = elementCount(shape);
  const Normalized rows =
      normalizeRows(reshape(asWorking(x), {elementCount(statistics), length}), asVector(weight, length, x, "weight"),
                    asVector(bias, length, x, "bias"), epsilon, kind);
  return finished(rows, rows.values, x, statistics);
}

void checkImages(const Tensor& x) {
  requireFloat(x, "a norm");
  if (x.rank() < 2) fail("shape {} has no batch and channel axes to normalize by", toString(x.shape()));
}

int64_t areaOf(const Tensor& x) { return elementCount(lastSizes(x.shape(), x.rank() - 2)); }

/// A vector that broadcasts along the channels of `x`.
Tensor alongChannels(const Tensor& vector, const Tensor& x) {
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.size(1);
  return reshape(vector, shape);
}

/// One multiply-add an element, in the layout that `x` has.
template <class T>
Tensor scaleChannels(const Tensor& x, const std::vector<T>& factors, const std::vector<T>& offsets) {
  const auto& kernels = rows::kernels<T>();
  const int64_t channels = x.size(1);
  const bool isLast = channels > 1 && isChannelsLast(x);
  const Tensor in = isLast ? x : x.contiguous();
  Tensor result = Tensor::empty(x.dtype(), x.shape(), in.strides());
  if (x.count() == 0) return result;
  const int64_t length = isLast ? channels : areaOf(x);
  parallelFor(x.count() / length, grainFor(length), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* from = in.data<T>() + row * length;
      T* to = result.mutableData<T>() + row * length;
      if (isLast) {
        kernels.rescale(from, length, 0, 1, factors.data(), offsets.data(), to);
      } else {
        kernels.multiplyAdd(from, length, factors[row % channels], offsets[row % channels], to);
      }
    }
  });
  return result;
}

template <class T>
Tensor applyStatistics(const Tensor& x, const T* mean, const T* variance, const T* weight, const T* bias, T epsilon) {
  const int64_t channels = x.size(1);
  std::vector<T> factors(channels);
  std::vector<T> offsets(channels);
  for (int64_t i = 0; i < channels; ++i) factors[i] = 1 / std::sqrt(variance[i] + epsilon);
  for (int64_t i = 0; weight != nullptr && i < channels; ++i) factors[i] *= weight[i];
  for (int64_t i = 0; i < channels; ++i) offsets[i] = (bias != nullptr ? bias[i] : 0) - mean[i] * factors[i];
  return scaleChannels(x, factors, offsets);
}

Tensor weighChannels(Tensor images, const Tensor& weight, const Tensor& bias) {
  const int64_t channels = images.size(1);
  if (weight.defined()) images = images * alongChannels(asVector(weight, channels, images, "weight"), images);
  if (bias.defined()) images = images + alongChannels(asVector(bias, channels, images, "bias"), images);
  return images;
}

Normalized normalizeGroups(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double epsilon,
                           Kind kind) {
  checkImages(x);
  if (groups < 1 || x.size(1) % groups != 0) {
    fail("the channels of shape {} do not divide into {} groups", toString(x.shape()), groups);
  }
  const Tensor matrix = reshape(asWorking(x), {x.size(0) * groups, x.size(1) / groups * areaOf(x)});
  const Normalized rows = normalizeRows(matrix, {}, {}, epsilon, kind);
  return finished(rows, weighChannels(reshape(rows.values, x.shape()), weight, bias), x, {x.size(0), groups});
}

Ints axesExcept(int rank, int kept) {
  Ints axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != kept) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

Normalized layerNorm(const Tensor& x, const Shape& shape, const Tensor& weight, const Tensor& bias, double epsilon) {
  return normalizeLastAxes(x, shape, weight, bias, epsilon, Kind::Layer);
}

Normalized rmsNorm(const Tensor& x, const Shape& shape, const Tensor& weight, double epsilon) {
  return normalizeLastAxes(x, shape, weight, {}, epsilon, Kind::Rms);
}

Normalized groupNorm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double epsilon) {
  return normalizeGroups(x, groups, weight, bias, epsilon, Kind::Layer);
}

Normalized instanceNorm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon) {
  checkImages(x);
  return normalizeGroups(x, x.size(1), weight, bias, epsilon, Kind::Batch);
}

Normalized batchNorm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon) {
  checkImages(x);
  const Tensor byChannel = transpose(asWorking(x), 0, 1);
  const Normalized rows =
      normalizeRows(reshape(byChannel, {x.size(1), x.size(0) * areaOf(x)}), {}, {}, epsilon, Kind::Batch);
  const Tensor standard = transpose(reshape(rows.values, byChannel.shape()), 0, 1);
  return finished(rows, weighChannels(standard, weight, bias), x, {x.size(1)});
}

Tensor batchNormWith(const Tensor& x, const Tensor& mean, const Tensor& variance, const Tensor& weight,
                     const Tensor& bias, double epsilon) {
  checkImages(x);
  if (!mean.defined() || !variance.defined()) fail("a norm in evaluation mode needs a running mean and variance");
  const Tensor center = asVector(mean, x.size(1), x, "running mean");
  const Tensor spread = asVector(variance, x.size(1), x, "running variance");
  const Tensor scale = asVector(weight, x.size(1), x, "weight");
  const Tensor shift = asVector(bias, x.size(1), x, "bias");
  const Tensor result = visitFloat(x.dtype(), [&]<class T>(T) {
    return applyStatistics<T>(x, dataOrNull<T>(packed(center)), dataOrNull<T>(packed(spread)),
                              dataOrNull<T>(packed(scale)), dataOrNull<T>(packed(shift)), epsilon);
  });
  // Only the weight's gradient needs the input, which is large.
  const Tensor kept = isRecording({scale}) ? x : Tensor();
  const auto rule = [kept, center, spread, scale, epsilon](const Tensor& arriving, const Needs& needs) {
    const Tensor grad = asWorking(arriving);
    const Tensor inverseStd = rsqrt(spread + epsilon);
    const Ints others = axesExcept(grad.rank(), 1);
    Tensors gradients(3);
    if (needs[0]) gradients[0] = grad * alongChannels(scale.defined() ? inverseStd * scale : inverseStd, grad);
    if (needs[1]) gradients[1] = sum(grad * (asWorking(kept) - alongChannels(center, grad)), others) * inverseStd;
    if (needs[2]) gradients[2] = sum(grad, others);
    return gradients;
  };
  return recordGradient(result, {x, scale, shift}, rule);
}

Tensor normExceptAxis(const Tensor& x, int64_t axis, double order) {
  if (axis == -1) return vectorNorm(x, order);
  const Ints others = axesExcept(x.rank(), normalizeAxis(axis, x.rank()));
  return others.empty() ? abs(x) : vectorNorm(x, order, others, true);
}

Tensor weightNorm(const Tensor& direction, const Tensor& length, int64_t axis) {
  requireFloat(direction, "a norm");
  const Tensor working = asWorking(direction);
  return castUnrounded(working * (asWorking(length, working.dtype()) / normExceptAxis(working, axis)),
                       direction.dtype());
}

}  // namespace hookscope::ops
