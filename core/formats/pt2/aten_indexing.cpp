#include <cmath>

#include "core/base/error.h"
#include "core/formats/pt2/aten_tensor.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"
#include "core/ops/scatter.h"
#include "core/ops/sorting.h"
#include "core/ops/unary.h"

namespace hookscope::pt2 {
namespace {

using ops::Combine;
using ops::Selection;

Selection slicesOf(const Arguments& a) {
  return Selection::ofSlices(a["self"].shape(), a.integer("dim"), ops::flatten(a["index"]));
}

Tensor putReduced(const Arguments& a, const Selection& selection, const Tensor& values, const std::string& reduce) {
  const bool includeSelf = a.flag("include_self", true);
  const auto put = [&](Combine combine) {
    return (includeSelf ? ops::put : ops::putWithoutOwn)(a["self"], selection, values, combine);
  };
  if (reduce.empty()) return put(Combine::Replace);
  if (reduce == "sum" || reduce == "add") return put(Combine::Add);
  if (reduce == "prod" || reduce == "multiply") return put(Combine::Multiply);
  if (reduce == "amax") return put(Combine::Max);
  if (reduce == "amin") return put(Combine::Min);
  if (reduce != "mean") fail("reduce must be sum, prod, mean, amax or amin, not {}", reduce);
  return ops::putMean(a["self"], selection, values, includeSelf);
}

Tensor scatter(const Arguments& a, const std::string& reduce) {
  return putReduced(a, Selection::alongAxis(a["self"].shape(), a.integer("dim"), a["index"]),
                    ops::scatterSource(firstOf(a, {"src", "value"}), a["index"]), reduce);
}

Tensor indexSelect(const Arguments& a) {
  const Tensor result = ops::take(a["self"], slicesOf(a));
  return a["self"].rank() == 0 ? ops::reshape(result, {}) : result;
}

Tensor takeAlongAxis(const Arguments& a) {
  const Tensor x = a["self"];
  const Tensor indices = a["indices"];
  if (!a.has("dim")) return ops::gather(ops::flatten(x), 0, ops::flatten(indices));
  if (x.rank() != indices.rank() || x.rank() == 0) return ops::gather(x, a.integer("dim"), indices);
  const int axis = normalizeAxis(a.integer("dim"), x.rank());
  const auto withLength = [axis](Shape shape, int64_t length) {
    shape[axis] = length;
    return shape;
  };
  const Shape common = broadcastShapes(withLength(x.shape(), 1), withLength(indices.shape(), 1));
  return ops::gather(ops::expand(x, withLength(common, x.size(axis))), axis,
                     ops::expand(indices, withLength(common, indices.size(axis))));
}

/// How often each id from 0 to `size` occurs, or the sum of its weights.
Tensor tally(const Tensor& ids, int64_t size, const Tensor& weights) {
  return ops::put(ops::zeros({size}, weights.dtype()), Selection::ofSlices({size}, 0, ids), weights, Combine::Add);
}

Tensor embedding(const Arguments& a) {
  const Tensor ids = a["indices"];
  const int64_t padding = a.integer("padding_idx", -1);
  Tensor rows = ops::embedding(a["weight"], ids, padding < 0 ? std::nullopt : std::optional(padding));
  if (!a.flag("scale_grad_by_freq", false)) return rows;
  return ops::recordGradient(rows, {rows}, [ids, size = a["weight"].size(0)](const Tensor& grad, const ops::Needs&) {
    return Tensors{grad / ops::unsqueeze(ops::indexSelect(tally(ids, size, Tensor::integer(1)), 0, ids), -1)};
  });
}

/// The three results after the bags are notes for PyTorch's own backward kernel, which `F.embedding_bag` drops.
/// They are empty here.
Tensors embeddingBag(const Arguments& a) {
  constexpr int64_t kMean = 1;
  constexpr int64_t kMax = 2;
  const Tensor ids = a["indices"];
  const Tensor starts = a["offsets"];
  const int64_t bagCount = starts.count() - (a.flag("include_last_offset", false) ? 1 : 0);
  const Tensor owners = ops::searchSorted(starts, ops::positions(ids.shape()), true) - Tensor::integer(1);
  const Tensor counts =
      ops::bitwiseAnd(ops::compare(ids, ops::Comparison::NotEqual, Tensor::integer(a.integer("padding_idx", -1))),
                      ops::compare(owners, ops::Comparison::Less, Tensor::integer(bagCount)));
  Tensor rows = embedding(a);
  if (a.has("per_sample_weights")) rows = rows * ops::unsqueeze(a["per_sample_weights"], -1);
  rows = ops::index(rows, {counts});

  const Tensor empty = ops::zeros({bagCount, rows.size(-1)}, rows.dtype());
  const Selection places = Selection::ofSlices(empty.shape(), 0, ops::index(owners, {counts}));
  const int64_t mode = a.integer("mode", 0);
  const Tensor bags = mode == kMean
                          ? ops::putMean(empty, places, rows, false)
                          : ops::putWithoutOwn(empty, places, rows, mode == kMax ? Combine::Max : Combine::Add);
  const Tensor unused = ops::zeros({0}, ids.dtype());
  return {bags, unused, unused, unused};
}

/// Equal bins from `min` to `max`, or over the values' own range if those are equal.
Tensor histogram(const Arguments& a) {
  const Tensor x = ops::flatten(a["self"].detached());
  const int64_t bins = a.integer("bins", 100);
  double low = a.number("min", 0);
  double high = a.number("max", 0);
  if (low == high && x.count() > 0) {
    low = ops::min(x).item();
    high = ops::max(x).item();
  }
  if (low == high) {
    low -= 1;
    high += 1;
  }
  if (bins <= 0 || !(low < high) || !std::isfinite(high - low))
    fail("there are no {} bins from {} to {}", bins, low, high);
  const Tensor inside = ops::equal(ops::clamp(x, Tensor::number(low), Tensor::number(high)), x);
  const Tensor places = ops::floor((ops::index(x, {inside}) - low) * Tensor::integer(bins) / (high - low));
  const Tensor ids = ops::minimum(ops::cast(places, DType::Int64), Tensor::integer(bins - 1));
  return ops::castUnrounded(tally(ids, bins, Tensor::integer(1)), x.dtype());
}

/// One more than the largest of ids that may not be negative.
int64_t classCount(const Tensor& ids) {
  if (ids.count() == 0) return 0;
  if (ops::amin(ids).item() < 0) fail("class {} is negative", ops::amin(ids).item());
  return (ops::amax(ids) + Tensor::integer(1)).integerAt(0);
}

Tensor oneHot(const Arguments& a) {
  const int64_t needed = classCount(a["self"]);
  const int64_t asked = a.integer("num_classes", -1);
  if (asked >= 0 && needed > asked) fail("class {} is out of range for {} classes", needed - 1, asked);
  const Tensor classes = ops::positions({std::max(asked, needed)});
  return ops::cast(ops::equal(ops::unsqueeze(a["self"], -1), classes), DType::Int64);
}

Tensor binCount(const Arguments& a) {
  Tensor weights = a.has("weights") ? a["weights"] : Tensor::integer(1);
  if (a.has("weights") && weights.dtype() != DType::Float32) weights = ops::cast(weights, DType::Float64);
  return tally(a["self"], std::max(classCount(a["self"]), a.integer("minlength", 0)), weights);
}

Tensors coordinatesOf(const Tensor& mask) {
  return unstacked(ops::nonzero(mask.rank() == 0 ? ops::flatten(mask) : mask), 1);
}

void addReads(AtenTable& table) {
  table.add("embedding", embedding);
  table.add({"index", "_unsafe_index"}, [](const Arguments& a) { return ops::index(a["self"], a.tensors("indices")); });
  table.add("index_select", indexSelect);
  table.add("gather", [](const Arguments& a) { return ops::gather(a["self"], a.integer("dim"), a["index"]); });
  table.add("take", [](const Arguments& a) { return ops::indexSelect(ops::flatten(a["self"]), 0, a["index"]); });
  table.add("take_along_dim", takeAlongAxis);
  table.add("masked_select", [](const Arguments& a) { return maskedSelect(a["self"], a["mask"]); });
  addUnary(table, {"nonzero", "argwhere"}, ops::nonzero);
  table.add({"nonzero_numpy", "where.default"},
            [](const Arguments& a) { return coordinatesOf(firstOf(a, {"self", "condition"})); });
  table.add({"embedding_bag", "_embedding_bag", "_embedding_bag_forward_only"}, embeddingBag);
  table.add("histc", histogram);
  table.add("one_hot", oneHot);
  table.add("bincount", binCount);
}

void addWrites(AtenTable& table) {
  table.add({"index_put", "_unsafe_index_put"}, [](const Arguments& a) {
    return ops::indexPut(a["self"], a.tensors("indices"), a["values"], a.flag("accumulate", false));
  });
  table.add({"index_copy", "index_fill", "index_reduce"}, [](const Arguments& a) {
    return putReduced(a, slicesOf(a), firstOf(a, {"source", "value"}), a.text("reduce", ""));
  });
  table.add("index_add",
            [](const Arguments& a) { return putReduced(a, slicesOf(a), timesAlpha(a, a["source"]), "sum"); });
  table.add({"scatter", "scatter_reduce"}, [](const Arguments& a) { return scatter(a, a.text("reduce", "")); });
  table.add("scatter_add", [](const Arguments& a) { return scatter(a, "sum"); });
  table.add("masked_fill", [](const Arguments& a) { return ops::maskedFill(a["self"], a["mask"], a["value"]); });
  table.add("masked_scatter", [](const Arguments& a) { return ops::maskedScatter(a["self"], a["mask"], a["source"]); });
  table.add("fill_diagonal", [](const Arguments& a) {
    if (a["self"].rank() != 2 || a.flag("wrap", false)) fail("only the one diagonal of a matrix can be filled");
    return ops::assignToView(a["self"], [](const Tensor& x) { return ops::diagonal(x, 0, 0, 1); }, a["fill_value"]);
  });
}

}  // namespace

void addIndexingOps(AtenTable& table) {
  addReads(table);
  addWrites(table);
}

}  // namespace hookscope::pt2
