#include "core/train/optimizer.h"

#include <cmath>

#include "core/base/threads.h"
#include "core/ops/create.h"
#include "core/tensor/convert.h"

namespace hookscope {
namespace {

constexpr double kBeta1 = 0.9;
constexpr double kBeta2 = 0.999;
constexpr double kEpsilon = 1e-8;
constexpr double kAdamWeightDecay = 0.01;
constexpr int64_t kGrain = 1 << 15;

}  // namespace

template <class T>
void Optimizer::update(const T* parameter, const T* gradient, T* result, int64_t count) {
  const bool isAdam = spec_.optimizer == OptimizerKind::AdamW;
  const auto rate = static_cast<T>(spec_.learningRate);
  const auto decay = static_cast<T>(spec_.weightDecay.value_or(isAdam ? kAdamWeightDecay : 0));
  const auto momentum = static_cast<T>(spec_.momentum);
  const auto stepSize = static_cast<T>(spec_.learningRate / (1 - std::pow(kBeta1, steps_)));
  const auto squareCorrection = static_cast<T>(std::sqrt(1 - std::pow(kBeta2, steps_)));
  T* mean = mean_.defined() ? mean_.mutableData<T>() : nullptr;
  T* meanSquare = isAdam ? meanSquare_.mutableData<T>() : nullptr;
  parallelFor(count, kGrain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end && isAdam; ++i) {
      mean[i] += T(1 - kBeta1) * (gradient[i] - mean[i]);
      meanSquare[i] = T(kBeta2) * meanSquare[i] + T(1 - kBeta2) * gradient[i] * gradient[i];
      result[i] = parameter[i] * (1 - rate * decay) -
                  stepSize * mean[i] / (std::sqrt(meanSquare[i]) / squareCorrection + T(kEpsilon));
    }
    for (int64_t i = begin; i < end && !isAdam; ++i) {
      T direction = decay == 0 ? gradient[i] : gradient[i] + decay * parameter[i];
      if (mean != nullptr) direction = mean[i] = momentum * mean[i] + direction;
      result[i] = parameter[i] - rate * direction;
    }
  });
}

Tensor Optimizer::step(const Tensor& parameter, const Tensor& gradient) {
  const DType dtype = promoteTypes(parameter.dtype(), DType::Float32);
  if (steps_++ == 0) {
    const bool isAdam = spec_.optimizer == OptimizerKind::AdamW;
    if (isAdam || spec_.momentum != 0) mean_ = ops::zeros(parameter.shape(), dtype).contiguous();
    if (isAdam) meanSquare_ = ops::zeros(parameter.shape(), dtype).contiguous();
  }
  const Tensor old = convert(parameter, dtype).contiguous();
  const Tensor slope = convert(gradient, dtype).contiguous();
  Tensor result = Tensor::empty(dtype, parameter.shape());
  if (dtype == DType::Float64) {
    update(old.data<double>(), slope.data<double>(), result.mutableData<double>(), result.count());
  } else {
    update(old.data<float>(), slope.data<float>(), result.mutableData<float>(), result.count());
  }
  return result;
}

}  // namespace hookscope
