#include <numbers>

#include "core/base/error.h"
#include "core/formats/pt2/aten_tensor.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/rearrange.h"
#include "core/ops/sorting.h"
#include "core/ops/unary.h"

namespace hookscope::pt2 {
namespace {

// `zeros`, `zeros_like` and `new_zeros` differ only in which of `size` and `self` they have.
Shape shapeOf(const Arguments& a) { return a.has("size") ? a.ints("size") : a["self"].shape(); }
DType dtypeOf(const Arguments& a, DType usual = DType::Float32) {
  return a.dtype("dtype").value_or(a.has("self") ? a["self"].dtype() : usual);
}

Tensor filled(const Shape& shape, const Tensor& value, DType dtype) {
  return ops::contiguous(ops::expand(ops::castUnrounded(value, dtype), shape));
}

DType defaultFor(const Tensor& number) { return isFloat(number.dtype()) ? DType::Float32 : number.dtype(); }

Tensor arange(const Arguments& a) {
  const Tensor start = a.has("start") ? a["start"] : Tensor::integer(0);
  const Tensor step = a.has("step") ? a["step"] : Tensor::integer(1);
  const bool floats = isFloat(ops::resultType({start, a["end"], step}));
  return ops::arange(start, a["end"], step, dtypeOf(a, floats ? DType::Float32 : DType::Int64));
}

Tensor evenSteps(const Arguments& a) {
  return ops::linspace(a.number("start"), a.number("end"), a.integer("steps"), DType::Float64);
}

Tensor eye(const Arguments& a) {
  const int64_t rows = a.integer("n");
  return ops::cast(diagonalMask(rows, a.integer("m", rows)), dtypeOf(a));
}

Tensor triangleIndices(const Arguments& a, Tensor (*triangle)(const Tensor&, int64_t)) {
  const Tensor mask = triangle(ops::full({a.integer("row"), a.integer("col")}, 1, DType::Bool), a.integer("offset", 0));
  return ops::cast(ops::transpose(ops::nonzero(mask), 0, 1), dtypeOf(a, DType::Int64));
}

/// level - (1 - level) cos(2πi / period)
Tensor cosineWindow(const Arguments& a, double level) {
  const int64_t length = sizeIn(a, "window_length");
  if (length == 1) return ops::full({1}, 1, dtypeOf(a));
  const auto period = static_cast<double>(a.flag("periodic", true) ? length : length - 1);
  const Tensor angles = ops::cast(ops::positions({length}), DType::Float64) * (2 * std::numbers::pi / period);
  return ops::castUnrounded(a.number("alpha", level) - ops::cos(angles) * a.number("beta", 1 - level), dtypeOf(a));
}

Tensor uniform(const Arguments& a, const Shape& shape) { return ops::randomUniform(shape, a.seed(), DType::Float64); }

Tensor normal(const Arguments& a) {
  const Tensor mean = a.has("mean") ? a["mean"] : Tensor::number(0);
  const Tensor spread = a.has("std") ? a["std"] : Tensor::number(1);
  const bool byTensors = !a.has("size") && !a.has("self");
  const Shape shape = byTensors ? broadcastShapes(mean.shape(), spread.shape()) : shapeOf(a);
  const DType dtype = byTensors ? ops::resultType({mean, spread}) : dtypeOf(a);
  return ops::randomNormal(shape, a.seed(), dtype) * spread.detached() + mean.detached();
}

Tensor randomIntegers(const Arguments& a) {
  const double low = a.number("low", 0);
  const double high = a.number("high");
  if (!(low < high)) fail("there is no integer from {} up to {}", low, high);
  return ops::cast(ops::floor(uniform(a, shapeOf(a)) * (high - low) + low), dtypeOf(a, DType::Int64));
}

void addRandomOps(AtenTable& table) {
  table.add({"rand", "rand_like", "uniform"}, [](const Arguments& a) {
    const double from = a.number("from", 0);
    return ops::randomUniform(shapeOf(a), a.seed(), dtypeOf(a)) * (a.number("to", 1) - from) + from;
  });
  table.add({"randn", "randn_like", "normal", "normal_functional"}, normal);
  table.add({"randint", "randint_like"}, randomIntegers);
  table.add("randperm", [](const Arguments& a) {
    return ops::cast(ops::argSort(uniform(a, {a.integer("n")}), 0, false), dtypeOf(a, DType::Int64));
  });
  const auto bernoulli = [](const Arguments& a, const Tensor& chance) {
    return ops::cast(ops::compare(uniform(a, shapeOf(a)), ops::Comparison::Less, chance), dtypeOf(a));
  };
  table.add("bernoulli.default", [bernoulli](const Arguments& a) { return bernoulli(a, a["self"]); });
  table.add("bernoulli",
            [bernoulli](const Arguments& a) { return bernoulli(a, a.has("p") ? a["p"] : Tensor::number(0.5)); });
  table.add("exponential", [](const Arguments& a) {
    return ops::castUnrounded(ops::log1p(-uniform(a, shapeOf(a))) / -a.number("lambd", 1), dtypeOf(a));
  });
}

}  // namespace

void addCreationOps(AtenTable& table) {
  // Uninitialised memory is zero here, so that a run repeats.
  table.add({"zeros", "zeros_like", "new_zeros", "empty", "empty_like", "new_empty", "empty_strided",
             "new_empty_strided", "empty_permuted"},
            [](const Arguments& a) { return ops::zeros(shapeOf(a), dtypeOf(a)); });
  table.add({"ones", "ones_like", "new_ones"}, [](const Arguments& a) { return ops::full(shapeOf(a), 1, dtypeOf(a)); });
  table.add({"full", "full_like", "new_full"}, [](const Arguments& a) {
    return filled(shapeOf(a), a["fill_value"], dtypeOf(a, defaultFor(a["fill_value"])));
  });
  table.add("scalar_tensor", [](const Arguments& a) { return filled({}, a["s"], dtypeOf(a)); });
  table.add("fill", [](const Arguments& a) { return overwrite(a["self"], a["value"]); });
  addUnary(table, {"zero"}, [](const Tensor& x) { return overwrite(x, Tensor::integer(0)); });
  table.add("arange", arange);
  table.add("linspace", [](const Arguments& a) { return ops::castUnrounded(evenSteps(a), dtypeOf(a)); });
  table.add("logspace", [](const Arguments& a) {
    return ops::castUnrounded(ops::pow(Tensor::number(a.number("base", 10)), evenSteps(a)), dtypeOf(a));
  });
  table.add("eye", eye);
  table.add("tril_indices", [](const Arguments& a) { return triangleIndices(a, ops::lowerTriangle); });
  table.add("triu_indices", [](const Arguments& a) { return triangleIndices(a, ops::upperTriangle); });
  table.add("hann_window", [](const Arguments& a) { return cosineWindow(a, 0.5); });
  table.add("hamming_window", [](const Arguments& a) { return cosineWindow(a, 0.54); });
  addRandomOps(table);
}

}  // namespace hookscope::pt2
