#include <algorithm>
#include <cmath>

#include "core/formats/onnx/families.h"
#include "core/ops/create.h"
#include "core/ops/cumulative.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/padding.h"
#include "core/ops/rearrange.h"
#include "core/ops/reduce.h"
#include "core/ops/sorting.h"

namespace hookscope::onnx {
namespace {

/// Over no elements, an extreme is the dtype's opposite end.
template <bool kLargest>
Tensor extreme(const Tensor& x, const Ints& axes, bool keepAxes) {
  if (x.count() > 0) return (kLargest ? ops::amax : ops::amin)(x, axes, keepAxes);
  if (isInteger(x.dtype())) unsupported("the extreme of no integers");
  const double end = x.dtype() == DType::Bool ? static_cast<double>(!kLargest) : (kLargest ? -HUGE_VAL : HUGE_VAL);
  return ops::full(ops::sum(x, axes, keepAxes).shape(), end, x.dtype());
}

void addReductions(OpTable& table) {
  const auto add = [&](const char* type, const char* canonical, Reducer reduce) {
    table.add(type, canonical, "data axes", [reduce](const Arguments& a) {
      const Tensor x = a["data"];
      const Ints axes = a.ints("axes", Ints());
      const Tensor wide = isInteger(x.dtype()) && reduce != extreme<true> && reduce != extreme<false> &&
                                  reduce != ops::sum && reduce != ops::prod
                              ? ops::cast(x, DType::Float64)
                              : x;
      const bool reducesNothing = axes.empty() && a.flag("noop_with_empty_axes", false);
      return ops::castUnrounded(
          reducesNothing ? reduce(ops::unsqueeze(wide, 0), {0}, false) : reduce(wide, axes, a.flag("keepdims", true)),
          x.dtype());
    });
  };
  add("ReduceSum", "sum", ops::sum);
  add("ReduceMean", "mean", ops::mean);
  add("ReduceProd", "prod", ops::prod);
  add("ReduceMax", "amax", extreme<true>);
  add("ReduceMin", "amin", extreme<false>);
  add("ReduceL1", "norm",
      [](const Tensor& x, const Ints& axes, bool keep) { return ops::sum(ops::abs(x), axes, keep); });
  add("ReduceL2", "norm",
      [](const Tensor& x, const Ints& axes, bool keep) { return ops::vectorNorm(x, 2, axes, keep); });
  add("ReduceSumSquare", "sum",
      [](const Tensor& x, const Ints& axes, bool keep) { return ops::sum(x * x, axes, keep); });
  add("ReduceLogSum", "logsumexp",
      [](const Tensor& x, const Ints& axes, bool keep) { return ops::log(ops::sum(x, axes, keep)); });
  add("ReduceLogSumExp", "logsumexp", [](const Tensor& x, const Ints& axes, bool keep) {
    return x.count() > 0 ? ops::logSumExp(x, axes, keep) : extreme<true>(x, axes, keep);
  });
}

Tensor positionOfExtreme(const Arguments& a, Tensor (*find)(const Tensor&, int64_t)) {
  const Tensor x = a["data"];
  const int64_t axis = a.integer("axis", 0);
  const Tensor found = a.flag("select_last_index", false)
                           ? Tensor::integer(x.size(axis) - 1) - find(ops::flip(x, {axis}), axis)
                           : find(x, axis);
  return a.flag("keepdims", true) ? found : ops::squeeze(found, {axis});
}

Tensor accumulated(const Arguments& a, Tensor (*accumulate)(const Tensor&, int64_t), int64_t neutral) {
  const int axis = normalizeAxis(a.integer("axis"), a["x"].rank());
  const auto ordered = [&](const Tensor& x) { return a.flag("reverse", false) ? ops::flip(x, {axis}) : x; };
  Tensor x = ordered(a["x"]);
  if (a.flag("exclusive", false) && x.count() > 0) {
    std::vector<ops::Margin> margins(std::max(x.rank() - axis, 1));
    margins[0] = {1, -1};
    x = ops::pad(x, margins, ops::PadMode::Constant, Tensor::integer(neutral));
  }
  return ops::castUnrounded(ordered(accumulate(x, axis)), x.dtype());
}

void addOrdering(OpTable& table) {
  table.add("ArgMax", "argmax", "data", [](const Arguments& a) { return positionOfExtreme(a, ops::argMax); });
  table.add("ArgMin", "argmin", "data", [](const Arguments& a) { return positionOfExtreme(a, ops::argMin); });
  table.add("CumSum", "cumsum", "x axis", [](const Arguments& a) { return accumulated(a, ops::cumSum, 0); });
  table.add("CumProd", "cumprod", "x axis", [](const Arguments& a) { return accumulated(a, ops::cumProd, 1); });
  table.add("TopK", "topk", "X k", [](const Arguments& a) {
    const int64_t axis = a.integer("axis", -1);
    // Equal values come in the order of their positions.
    const Tensor indices = ops::narrow(ops::argSort(a["X"], axis, a.flag("largest", true)), axis, 0, a.integer("k"));
    return Tensors{ops::gather(a["X"], axis, indices), indices};
  });
}

}  // namespace

void addReductionOps(OpTable& table) {
  addReductions(table);
  addOrdering(table);
}

}  // namespace hookscope::onnx
