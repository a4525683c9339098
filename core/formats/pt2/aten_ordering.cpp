#include "core/base/error.h"
#include "core/formats/pt2/aten_tensor.h"
#include "core/ops/cumulative.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"
#include "core/ops/sorting.h"

namespace hookscope::pt2 {
namespace {

using Chooser = Tensor (*)(const Tensor&, int64_t);

int64_t axisOf(const Arguments& a) { return a.integer("dim", -1); }

Tensors withValues(const Arguments& a, const Tensor& indices) {
  return {ops::gather(a["self"], axisOf(a), indices), indices};
}

Tensor dropAxis(const Arguments& a, const Tensor& x) {
  return a.flag("keepdim", false) ? x : ops::squeeze(x, {axisOf(a)});
}

/// Values and indices for a choice of one element along the axis.
Tensors chosen(const Arguments& a, const Tensor& indices) {
  return {dropAxis(a, withValues(a, indices).front()), dropAxis(a, indices)};
}

void addChoice(AtenTable& table, std::string_view name, Chooser choose) {
  table.add(name, [choose](const Arguments& a) { return chosen(a, choose(a["self"], axisOf(a))); });
}

void addPosition(AtenTable& table, std::string_view name, Chooser choose) {
  table.add(name, [choose](const Arguments& a) {
    const Tensor x = a["self"];
    if (a.has("dim")) return dropAxis(a, choose(x, axisOf(a)));
    return ops::reshape(choose(ops::flatten(x), 0), Shape(a.flag("keepdim", false) ? x.rank() : 0, 1));
  });
}

Tensor argSort(const Arguments& a) { return ops::argSort(a["self"], axisOf(a), a.flag("descending", false)); }

/// All elements that equal the median share its gradient.
Tensor median(const Tensor& x) {
  const Tensor flat = ops::flatten(x);
  const Tensor middle = ops::gather(flat.detached(), 0, ops::argMedian(flat, 0));
  const Tensor isMiddle = ops::bitwiseOr(ops::equal(flat, middle), ops::isNan(flat));
  return ops::max(ops::index(flat, {isMiddle}));
}

Tensor searchSorted(const Arguments& a, const Tensor& sorted) {
  const Tensor ordered = a.has("sorter") ? ops::gather(sorted, -1, a["sorter"]) : sorted;
  const Tensor places = ops::searchSorted(ordered, a["self"], a.flag("right", false) || a.text("side", "") == "right");
  return a.flag("out_int32", false) ? ops::cast(places, DType::Int32) : places;
}

}  // namespace

void addOrderingOps(AtenTable& table) {
  addChoice(table, "max.dim", ops::argMax);
  addChoice(table, "min.dim", ops::argMin);
  addChoice(table, "median.dim", ops::argMedian);
  addPosition(table, "argmax", ops::argMax);
  addPosition(table, "argmin", ops::argMin);
  addUnary(table, {"median"}, median);
  table.add("argsort", argSort);
  table.add("sort", [](const Arguments& a) { return withValues(a, argSort(a)); });
  table.add("topk", [](const Arguments& a) {
    return withValues(
        a, ops::argTopK(a["self"], axisOf(a), a.integer("k"), a.flag("largest", true), a.flag("sorted", true)));
  });
  table.add("kthvalue", [](const Arguments& a) {
    if (a.integer("k") < 1) fail("k counts from 1, and cannot be {}", a.integer("k"));
    return chosen(a, ops::narrow(argSort(a), axisOf(a), a.integer("k") - 1, 1));
  });
  table.add("cummax", [](const Arguments& a) { return withValues(a, ops::argCumExtreme(a["self"], axisOf(a), true)); });
  table.add("cummin",
            [](const Arguments& a) { return withValues(a, ops::argCumExtreme(a["self"], axisOf(a), false)); });
  table.add("searchsorted", [](const Arguments& a) { return searchSorted(a, a["sorted_sequence"]); });
  table.add("bucketize", [](const Arguments& a) { return searchSorted(a, a["boundaries"]); });
}

}  // namespace hookscope::pt2
