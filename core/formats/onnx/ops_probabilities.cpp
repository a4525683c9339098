#include <algorithm>
#include <random>

#include "core/base/error.h"
#include "core/formats/onnx/families.h"
#include "core/ops/create.h"
#include "core/ops/dropout.h"
#include "core/ops/layout.h"
#include "core/ops/loss.h"
#include "core/ops/softmax.h"
#include "core/ops/sorting.h"

namespace hookscope::onnx {
namespace {

Tensor hardmax(const Tensor& x, int64_t axis) {
  const Tensor places = alongAxis(ops::positions({x.size(axis)}), axis, x.rank());
  return ops::cast(ops::equal(places, ops::argMax(x, axis)), x.dtype());
}

Tensor likelihoodLoss(const Arguments& a, const Tensor& logProbabilities) {
  constexpr ops::Reduction kReductions[] = {ops::Reduction::Mean, ops::Reduction::Sum, ops::Reduction::None};
  const ops::ClassLoss settings{a.optionalTensor("weight"),
                                kReductions[choice(a, "reduction", {"mean", "sum", "none"})],
                                a.integer("ignore_index", INT64_MIN)};
  return ops::negativeLogLikelihood(logProbabilities, ops::cast(a["target"], DType::Int64), settings).loss;
}

/// The standard leaves the generator open. This is its reference implementation's: NumPy's `RandomState(seed)`.
Tensor seededKeepMask(const Shape& shape, double rate, int64_t seed) {
  if (!(rate >= 0 && rate < 1)) fail("its ratio must be at least 0 and less than 1, not {}", rate);
  std::mt19937 twister(static_cast<uint32_t>(seed));
  const Tensor keep = Tensor::empty(DType::Bool, shape);
  std::generate_n(keep.mutableData<uint8_t>(), keep.count(), [&] {
    const uint64_t high = twister() >> 5;
    const uint64_t low = twister() >> 6;
    return static_cast<double>(high << 26 | low) * 0x1p-53 >= rate;
  });
  return keep;
}

Tensors dropout(const Arguments& a, const Usage& usage) {
  const Tensor x = a["data"];
  const double rate = a.flag("training_mode", false) ? a.number("ratio", 0.5) : 0;
  if (rate == 0)
    return {x, usage.outputs > 1 ? ops::full(x.shape(), 1, usage.opset < 10 ? x.dtype() : DType::Bool) : Tensor()};
  const Tensor keep =
      a.has("seed") ? seededKeepMask(x.shape(), rate, a.integer("seed")) : ops::keepMask(x.shape(), rate, a.seed());
  return {ops::dropOutside(x, keep, rate), keep};
}

}  // namespace

void addProbabilityOps(OpTable& table) {
  const auto add = [&](const char* type, const char* canonical, Tensor (*run)(const Tensor&, int64_t)) {
    table.add(type, canonical, "input", [run](const Arguments& a, const Usage& usage) {
      const Tensor x = a["input"];
      if (usage.opset >= 13) return run(x, a.integer("axis", -1));
      return ops::reshape(run(ops::flatten(x, a.integer("axis", std::min(1, x.rank() - 1)), -1), -1), x.shape());
    });
  };
  add("Softmax", "softmax", ops::softmax);
  add("LogSoftmax", "log_softmax", ops::logSoftmax);
  add("Hardmax", "one_hot", hardmax);
  table.add("NegativeLogLikelihoodLoss", "nll_loss", "input target weight",
            [](const Arguments& a) { return likelihoodLoss(a, a["input"]); });
  table.add("SoftmaxCrossEntropyLoss", "cross_entropy_loss", "scores target weight", [](const Arguments& a) {
    const Tensor logProbabilities = ops::logSoftmax(a["scores"], 1);
    return Tensors{likelihoodLoss(a, logProbabilities), logProbabilities};
  });
  table.add("Dropout", "dropout", "data ratio training_mode", dropout);
}

}  // namespace hookscope::onnx
