#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/formats/onnx/families.h"
#include "core/ops/create.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/selection.h"

namespace hookscope::onnx {
namespace {

ops::Combine combineOf(const Arguments& a) {
  return static_cast<ops::Combine>(choice(a, "reduction", {"none", "add", "mul", "max", "min"}));
}

/// One index tensor for each of the first `batchAxes` axes, then one for each column of `indices`.
Tensors coordinatesOf(const Tensor& indices, int64_t batchAxes) {
  if (batchAxes < 0 || batchAxes >= indices.rank())
    fail("indices of shape {} cannot have {} batch axes", toString(indices.shape()), batchAxes);
  Tensors coordinates;
  for (int axis = 0; axis < batchAxes; ++axis) {
    Shape shape(indices.rank() - 1, 1);
    shape[axis] = indices.size(axis);
    coordinates.push_back(ops::positions(shape));
  }
  for (const Tensor& column : unstacked(indices, -1)) coordinates.push_back(column);
  return coordinates;
}

Tensor scatterElements(const Arguments& a) {
  const auto places = ops::Selection::alongAxis(a["data"].shape(), a.integer("axis", 0), a["indices"]);
  return ops::put(a["data"], places, a["updates"], combineOf(a));
}

Tensor writeToCache(const Arguments& a) {
  const Tensor cache = a["past_cache"];
  const Tensor update = a["update"];
  const int64_t axis = a.integer("axis", -2);
  Tensor rows = alongAxis(ops::positions({update.size(axis)}), axis, cache.rank());
  if (a.has("write_indices")) rows = rows + alongAxis(a["write_indices"], 0, cache.rank());
  if (choice(a, "mode", {"linear", "circular"}) == 1) rows = ops::remainder(rows, Tensor::integer(cache.size(axis)));
  return ops::put(cache, ops::Selection::alongAxis(cache.shape(), axis, ops::expand(rows, update.shape())), update,
                  ops::Combine::Replace);
}

Tensor reverseSequence(const Arguments& a) {
  const Tensor x = a["input"];
  const int64_t axis = a.integer("time_axis", 0);
  const Tensor time = alongAxis(ops::positions({x.size(axis)}), axis, x.rank());
  const Tensor lengths = alongAxis(a["sequence_lens"], a.integer("batch_axis", 1), x.rank());
  const Tensor source =
      ops::where(ops::compare(time, Comparison::Less, lengths), lengths - time - Tensor::integer(1), time);
  return ops::gather(x, axis, ops::expand(source, x.shape()));
}

Tensor oneHot(const Arguments& a) {
  const int64_t depth = a.integer("depth");
  const int rank = a["indices"].rank() + 1;
  const int axis = normalizeAxis(a.integer("axis", -1), rank);
  const Tensor given = ops::unsqueeze(ops::cast(a["indices"], DType::Int64), axis);
  const Tensor wanted =
      ops::where(ops::compare(given, Comparison::Less, Tensor::integer(0)), given + Tensor::integer(depth), given);
  return ops::where(ops::equal(wanted, alongAxis(ops::positions({depth}), axis, rank)), ops::select(a["values"], 0, 1),
                    ops::select(a["values"], 0, 0));
}

Tensors unique(const Arguments& a) {
  const Tensor x = a.has("axis") ? a["X"] : ops::reshape(a["X"], {a["X"].count()});
  const int64_t axis = a.integer("axis", 0);
  const Tensor slices = ops::moveAxis(x.detached(), axis, 0);
  std::map<std::vector<double>, Ints> byValue;
  for (int64_t i = 0; i < slices.size(0); ++i) {
    const std::vector<double> values = ops::select(slices, 0, i).toValues();
    if (std::ranges::any_of(values, [&](double value) {
          return std::isnan(value) || (isInteger(x.dtype()) && std::abs(value) >= 0x1p53);
        })) {
      unsupported("Unique over NaN or integers beyond 2^53");
    }
    byValue[values].push_back(i);
  }
  std::vector<Ints> groups;
  groups.reserve(byValue.size());
  for (auto& [values, places] : byValue) groups.push_back(std::move(places));
  if (!a.flag("sorted", true)) std::ranges::sort(groups);
  Ints firsts;
  Ints counts;
  Ints inverse(slices.size(0));
  for (const Ints& places : groups) {
    for (const int64_t place : places) inverse[place] = std::ssize(firsts);
    firsts.push_back(places[0]);
    counts.push_back(std::ssize(places));
  }
  return {ops::indexSelect(x, axis, vectorOf(firsts)), vectorOf(firsts), vectorOf(inverse), vectorOf(counts)};
}

}  // namespace

void addIndexingOps(OpTable& table) {
  table.add("Gather", "index_select", "data indices",
            [](const Arguments& a) { return ops::indexSelect(a["data"], a.integer("axis", 0), a["indices"]); });
  table.add("GatherElements", "gather", "data indices",
            [](const Arguments& a) { return ops::gather(a["data"], a.integer("axis", 0), a["indices"]); });
  table.add("GatherND", "index", "data indices", [](const Arguments& a) {
    return ops::index(a["data"], coordinatesOf(a["indices"], a.integer("batch_dims", 0)));
  });
  table.add("Scatter", "scatter", "data indices updates", scatterElements);
  table.add("ScatterElements", "scatter", "data indices updates", scatterElements);
  table.add("ScatterND", "index_put", "data indices updates", [](const Arguments& a) {
    return ops::put(a["data"], ops::Selection::ofIndices(a["data"].shape(), coordinatesOf(a["indices"], 0)),
                    a["updates"], combineOf(a));
  });
  table.add("TensorScatter", "index_copy", "past_cache update write_indices", writeToCache);
  table.add("ReverseSequence", "flip", "input sequence_lens", reverseSequence);
  table.add("OneHot", "one_hot", "indices depth values", oneHot);
  table.add("Unique", "unique", "X", unique);
  table.add("NonZero", "nonzero", "X", [](const Arguments& a) {
    return ops::transpose(ops::nonzero(a["X"].rank() == 0 ? ops::unsqueeze(a["X"], 0) : a["X"]), 0, 1);
  });
  table.add("Compress", "masked_select", "input condition", [](const Arguments& a) {
    const Tensor x = a.has("axis") ? a["input"] : ops::reshape(a["input"], {a["input"].count()});
    return ops::indexSelect(x, a.integer("axis", 0),
                            ops::select(ops::nonzero(withRank(a["condition"], 1, "condition")), 1, 0));
  });
}

}  // namespace hookscope::onnx
