#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/formats/pt2/aten_tensor.h"
#include "core/ops/create.h"
#include "core/ops/cumulative.h"
#include "core/ops/elementwise.h"
#include "core/ops/geometry.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/rearrange.h"
#include "core/ops/reduce.h"

namespace hookscope::pt2 {
namespace {

Ints axesOf(const Arguments& a) { return a.ints("dim", Ints{}); }
bool keepsAxes(const Arguments& a) { return a.flag("keepdim", false); }
Tensor reduce(const Arguments& a, Reducer reducer, const Tensor& x) { return reducer(x, axesOf(a), keepsAxes(a)); }

/// Sums of integers are int64, unless the call names a dtype.
Tensor inAskedDType(const Arguments& a, const Tensor& result) {
  return ops::castUnrounded(result, a.dtype("dtype").value_or(result.dtype()));
}

void addReducer(AtenTable& table, Names names, Reducer reducer) {
  table.add(names, [reducer](const Arguments& a) { return inAskedDType(a, reduce(a, reducer, selfAsDType(a))); });
}

void addTruthReducer(AtenTable& table, std::string_view name, Reducer reducer) {
  table.add(name, [reducer](const Arguments& a) {
    // Here alone, an empty list means no axis.
    const Tensor x = a["self"];
    const Tensor result = a.has("dim") && axesOf(a).empty() ? ops::cast(x, DType::Bool) : reduce(a, reducer, x);
    return x.dtype() == DType::UInt8 ? ops::cast(result, DType::UInt8) : result;
  });
}

void addRunning(AtenTable& table, std::string_view name, Tensor (*f)(const Tensor&, int64_t)) {
  table.add(name, [f](const Arguments& a) { return inAskedDType(a, f(selfAsDType(a), a.integer("dim"))); });
}

void addSpread(AtenTable& table, const std::string& name, Tensor (*f)(const Tensor&, const Ints&, double, bool)) {
  const auto spread = [f](const Arguments& a) {
    return f(a["self"], axesOf(a), a.number("correction", a.flag("unbiased", true) ? 1 : 0), keepsAxes(a));
  };
  table.add(name, spread);
  table.add(name + "_mean",
            [spread](const Arguments& a) { return Tensors{spread(a), reduce(a, ops::mean, a["self"])}; });
}

Tensor nanSum(const Tensor& x, const Ints& axes, bool keepAxes) {
  return ops::sum(ops::where(ops::isNan(x), Tensor::integer(0), x), axes, keepAxes);
}

Tensor nanMean(const Tensor& x, const Ints& axes, bool keepAxes) {
  return nanSum(x, axes, keepAxes) / ops::sum(ops::logicalNot(ops::isNan(x)), axes, keepAxes);
}

Tensor vectorNorm(const Arguments& a) {
  return ops::vectorNorm(selfAsDType(a), a.number("ord", a.number("p", 2)), axesOf(a), keepsAxes(a));
}

Tensor matrixNorm(const Arguments& a) {
  const Tensor x = selfAsDType(a);
  const Ints axes = a.ints("dim", Ints{-2, -1});
  if (axes.size() != 2) fail("a matrix norm needs two axes, not {}", toString(axes));
  const bool named = !a.has("ord") || std::holds_alternative<std::string>(a.find("ord")->constant);
  if (named && a.text("ord", "fro") == "fro") return ops::vectorNorm(x, 2, axes, keepsAxes(a));
  const double order = named ? 2 : a.number("ord");
  if (std::abs(order) != 1 && !std::isinf(order)) fail("matrix norms that need singular values are not supported");
  const Tensor sums = ops::sum(ops::abs(x), {axes[std::isinf(order) ? 1 : 0]}, true);
  return (order > 0 ? ops::amax : ops::amin)(sums, axes, keepsAxes(a));
}

Tensor difference(const Arguments& a) {
  Tensors parts{a.optionalTensor("prepend"), a["self"], a.optionalTensor("append")};
  std::erase_if(parts, [](const Tensor& part) { return !part.defined(); });
  const int64_t axis = a.integer("dim", -1);
  const int64_t times = a.integer("n", 1);
  Tensor result = times == 0 ? a["self"] : ops::concat(parts, axis);
  for (int64_t i = 0; i < times && result.size(axis) > 0; ++i) result = ops::difference(result, axis);
  return result;
}

void addGeometry(AtenTable& table) {
  table.add("dist", [](const Arguments& a) { return ops::vectorNorm(a["self"] - a["other"], a.number("p", 2)); });
  table.add({"cdist", "_cdist_forward", "_euclidean_dist"},
            [](const Arguments& a) { return ops::distancesBetweenRows(a["x1"], a["x2"], a.number("p", 2)); });
  table.add({"pdist", "_pdist_forward"}, [](const Arguments& a) {
    const Tensor square = ops::distancesBetweenRows(a["self"], a["self"], a.number("p", 2));
    return ops::index(square, {ops::upperTriangle(ops::full(square.shape(), 1, DType::Bool), 1)});
  });
  table.add("linalg_cross", [](const Arguments& a) { return ops::cross(a["self"], a["other"], a.integer("dim", -1)); });
  table.add("cross", [](const Arguments& a) {
    const Shape shape = a["self"].shape();
    return ops::cross(a["self"], a["other"], a.integer("dim", std::ranges::find(shape, 3) - shape.begin()));
  });
}

}  // namespace

void addReductions(AtenTable& table) {
  addReducer(table, {"sum"}, ops::sum);
  addReducer(table, {"mean"}, ops::mean);
  addReducer(table, {"prod"}, ops::prod);
  addReducer(table, {"nansum"}, nanSum);
  addReducer(table, {"nanmean"}, nanMean);
  addReducer(table, {"amax"}, ops::amax);
  addReducer(table, {"amin"}, ops::amin);
  addUnary(table, {"max"}, ops::max);
  addUnary(table, {"min"}, ops::min);
  addReducer(table, {"logsumexp", "special_logsumexp"}, ops::logSumExp);
  addTruthReducer(table, "all", ops::all);
  addTruthReducer(table, "any", ops::any);
  addSpread(table, "var", ops::variance);
  addSpread(table, "std", ops::standardDeviation);
  table.add("aminmax", [](const Arguments& a) {
    return Tensors{reduce(a, ops::amin, a["self"]), reduce(a, ops::amax, a["self"])};
  });
  table.add("count_nonzero", [](const Arguments& a) { return reduce(a, ops::sum, ops::cast(a["self"], DType::Bool)); });
  table.add("sum_to_size", [](const Arguments& a) { return ops::sumToShape(a["self"], a.ints("size")); });
  addUnary(table, {"trace"}, [](const Tensor& x) { return ops::sum(ops::diagonal(x, 0, 0, 1)); });

  table.add({"linalg_vector_norm", "norm", "frobenius_norm"}, vectorNorm);
  table.add("linalg_matrix_norm", matrixNorm);
  table.add("linalg_norm", [](const Arguments& a) {
    const size_t axes = a.has("dim") ? axesOf(a).size() : a["self"].rank();
    return a.has("ord") && axes == 2 ? matrixNorm(a) : vectorNorm(a);
  });

  addGeometry(table);

  addRunning(table, "cumsum", ops::cumSum);
  addRunning(table, "cumprod", ops::cumProd);
  addRunning(table, "logcumsumexp", ops::logCumSumExp);
  table.add("diff", difference);
}

}  // namespace hookscope::pt2
