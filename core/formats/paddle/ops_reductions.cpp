#include "core/base/error.h"
#include "core/formats/paddle/families.h"
#include "core/ops/create.h"
#include "core/ops/cumulative.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/rearrange.h"
#include "core/ops/reduce.h"
#include "core/ops/sorting.h"

namespace hookscope::paddle {
namespace {

Ints reducedAxes(const Arguments& a) { return a.flag("reduce_all", false) ? Ints() : a.ints("axis", Ints()); }

Tensor flattenedIfAsked(const Arguments& a) { return a.flag("flatten", false) ? ops::reshape(a["x"], {-1}) : a["x"]; }

Tensor cumulativeSum(const Arguments& a) {
  const int64_t axis = a.flag("flatten", false) ? 0 : a.integer("axis", -1);
  const auto ordered = [&](const Tensor& x) { return a.flag("reverse", false) ? ops::flip(x, {axis}) : x; };
  Tensor x = ordered(flattenedIfAsked(a));
  if (a.flag("exclusive", false) && x.count() > 0) {
    x = ops::concat({ops::zerosLike(ops::narrow(x, axis, 0, 1)), ops::slice(x, axis, 0, -1)}, axis);
  }
  return ordered(ops::castUnrounded(ops::cumSum(x, axis), x.dtype() == DType::Bool ? DType::Int64 : x.dtype()));
}

void addReductions(OpTable& table) {
  constexpr std::pair<const char*, Reducer> kReductions[] = {
      {"sum/reduce_sum", ops::sum},        {"mean/reduce_mean", ops::mean},     {"prod/reduce_prod", ops::prod},
      {"max/reduce_max ~amax", ops::amax}, {"min/reduce_min ~amin", ops::amin}, {"amax/reduce_amax", ops::amax},
      {"amin/reduce_amin", ops::amin},     {"all/reduce_all", ops::all},        {"any/reduce_any", ops::any},
      {"logsumexp", ops::logSumExp}};
  for (const auto& [names, function] : kReductions) {
    table.add(std::string(names) + " x *axis=dim .keepdim=keep_dim .dtype=out_dtype",
              [reduce = function](const Arguments& a) {
                const std::optional<DType> dtype = a.dtype("dtype");
                return reduce(dtype ? ops::cast(a["x"], *dtype) : a["x"], reducedAxes(a), a.flag("keepdim", false));
              });
  }
  table.add("mean_all/mean x ~mean", [](const Arguments& a) { return ops::mean(a["x"]); });
  table.add("var/ x", [](const Arguments& a) {
    return ops::variance(a["x"], reducedAxes(a), a.number("correction", 1), a.flag("keepdim", false));
  });
  table.add("p_norm x ~linalg_vector_norm", [](const Arguments& a) {
    const Ints axes = a.flag("asvector", false) ? Ints() : a.ints("axis");
    return ops::vectorNorm(a["x"], a.number("porder", 2), axes, a.flag("keepdim", false));
  });
  table.add("frobenius_norm x *axis=dim",
            [](const Arguments& a) { return ops::vectorNorm(a["x"], 2, reducedAxes(a), a.flag("keep_dim", false)); });
  table.add("norm x", [](const Arguments& a) {
    return a["x"] / ops::sqrt(ops::sum(a["x"] * a["x"], a.ints("axis"), true) + a.number("epsilon", 1e-10));
  });
  table.add("cumsum x *axis", cumulativeSum);
  table.add("cumprod x", [](const Arguments& a) {
    if (a.flag("exclusive", false) || a.flag("reverse", false))
      fail("an exclusive or reversed product is not supported");
    return ops::cumProd(a["x"], a.integer("dim"));
  });
}

template <Tensor (*kFind)(const Tensor&, int64_t)>
Tensor positionOfExtreme(const Arguments& a) {
  const bool isFlat = a.flag("flatten", false);
  const int64_t axis = isFlat ? 0 : a.integer("axis");
  Tensor found = kFind(flattenedIfAsked(a), axis);
  if (!a.flag("keepdims", false)) {
    found = ops::squeeze(found, {axis});
  } else if (isFlat) {
    found = ops::reshape(found, Shape(a["x"].rank(), 1));
  }
  return ops::cast(found, a.dtype("dtype").value_or(DType::Int64));
}

void addOrdering(OpTable& table) {
  table.add("argmax/arg_max x *axis", positionOfExtreme<ops::argMax>);
  table.add("argmin/arg_min x *axis", positionOfExtreme<ops::argMin>);
  table.add("argsort x >Out >Indices ~sort", [](const Arguments& a) {
    const int64_t axis = a.integer("axis", -1);
    const Tensor order = ops::argSort(a["x"], axis, a.flag("descending", false));
    return Tensors{ops::gather(a["x"], axis, order), order};
  });
  table.add("topk/top_k_v2,top_k x *k >Out >Indices", [](const Arguments& a) {
    const int64_t axis = a.integer("axis", -1);
    const Tensor order = ops::argTopK(a["x"], axis, a.integer("k"), a.flag("largest", true));
    return Tensors{ops::gather(a["x"], axis, order), order};
  });
}

}  // namespace

void addReductionOps(OpTable& table) {
  addReductions(table);
  addOrdering(table);
}

}  // namespace hookscope::paddle
