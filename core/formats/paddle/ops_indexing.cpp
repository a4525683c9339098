#include "core/base/error.h"
#include "core/formats/paddle/families.h"
#include "core/ops/create.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/scatter.h"
#include "core/ops/selection.h"

namespace hookscope::paddle {
namespace {

/// In a legacy file an end of -1 with a negative step means "through the first element".
enum class MinusOne { IsLast, IsBeforeFirst };

Tensor sliced(Tensor x, const Arguments& a, const char* stepsName, MinusOne minusOne = MinusOne::IsLast) {
  const Ints axes = a.ints("axes");
  const Ints starts = a.ints("starts");
  const Ints ends = a.ints("ends");
  const Ints steps = a.ints(stepsName, Ints(axes.size(), 1));
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    fail("it needs one start, end and step for each of its {} axes", axes.size());
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const bool isOpen = minusOne == MinusOne::IsBeforeFirst && steps[i] < 0 && ends[i] == -1;
    // `x[-1]`, with an index that is computed, arrives as -1:0.
    const bool isLast = starts[i] == -1 && ends[i] == 0 && steps[i] > 0 && !a.ints("decrease_axis", Ints()).empty();
    const int64_t size = x.size(axes[i]);
    x = ops::slice(x, axes[i], starts[i], isOpen ? -size - 1 : (isLast ? size : ends[i]), steps[i]);
  }
  const Ints dropped = a.ints("decrease_axis", a.ints("decrease_axes", Ints()));
  for (const int64_t axis : dropped) {
    if (x.size(axis) != 1) fail("the index along axis {} is out of range", axis);
  }
  return dropped.empty() ? x : ops::squeeze(x, dropped);
}

Tensor setValue(const Arguments& a) {
  const Tensor x = a["x"];
  const auto view = [&](const Tensor& whole) {
    return unsqueezed(sliced(whole, a, "steps"), a.ints("none_axes", Ints()));
  };
  Tensor values = a.has("value") ? a["value"] : listed(a, "values", a.ints("shape", Ints{-1}), x.dtype());
  const Tensor places = view(ops::positions(x.shape()));
  while (values.rank() > places.rank() && values.size(0) == 1) values = ops::select(values, 0, 0);
  return ops::reshape(ops::indexPut(ops::reshape(x, {-1}), {places}, values), x.shape());
}

/// One index tensor for each column of the last axis.
Tensors coordinates(const Tensor& index) { return unstacked(index, -1); }

/// A column of indices counts as a list of them.
Tensor withoutColumnAxis(const Tensor& index) {
  return index.rank() == 2 && index.size(1) == 1 ? ops::select(index, 1, 0) : index;
}

Tensor scatter(const Arguments& a) {
  const Tensors rows = {withoutColumnAxis(a["index"])};
  if (a.flag("overwrite", true)) return ops::indexPut(a["x"], rows, a["updates"]);
  return ops::indexPut(ops::indexPut(a["x"], rows, Tensor::integer(0)), rows, a["updates"], true);
}

Tensor putAlongAxis(const Arguments& a) {
  static const std::map<std::string, ops::Combine> kWays = {
      {"assign", ops::Combine::Replace},    {"add", ops::Combine::Add},  {"mul", ops::Combine::Multiply},
      {"multiply", ops::Combine::Multiply}, {"amax", ops::Combine::Max}, {"amin", ops::Combine::Min}};
  const Tensor x = a["arr"];
  const auto places = ops::Selection::alongAxis(x.shape(), a.integer("axis"), a["indices"]);
  const Tensor values = ops::scatterSource(a["values"], a["indices"]);
  const std::string way = a.text("reduce", "assign");
  const bool includesOwn = a.flag("include_self", true);
  if (way == "mean") return ops::putMean(x, places, values, includesOwn);
  if (!kWays.contains(way)) fail("it cannot reduce by \"{}\"", way);
  return (includesOwn || way == "assign" ? ops::put : ops::putWithoutOwn)(x, places, values, kWays.at(way));
}

/// Unlike PyTorch, Paddle answers the padding id with zeros whatever its row holds.
Tensor embedding(const Tensor& ids, const Arguments& a) {
  const int64_t padding = a.integer("padding_idx", -1);
  Tensor rows = ops::embedding(a["weight"], ids);
  if (padding < 0) return rows;
  const Tensor isPadding = ops::equal(ops::unsqueeze(ids, -1), Tensor::integer(padding));
  return ops::maskedFill(rows, isPadding, Tensor::number(0));
}

}  // namespace

void addIndexingOps(OpTable& table) {
  constexpr std::string_view kBounds = " *starts=StartsTensor=StartsTensorList *ends=EndsTensor=EndsTensorList";
  table.add(fmt::format("slice input{}", kBounds), [](const Arguments& a) { return sliced(a["input"], a, "strides"); });
  table.add("strided_slice/ x *starts *ends *strides ~slice",
            [](const Arguments& a) { return sliced(a["x"], a, "strides"); });
  table.add(fmt::format("/strided_slice x=Input{} *strides=StridesTensor=StridesTensorList ~slice", kBounds),
            [](const Arguments& a) { return sliced(a["x"], a, "strides", MinusOne::IsBeforeFirst); });
  table.add("set_value/ x *starts *ends *steps ~slice_scatter", setValue);
  table.add(
      fmt::format("set_value_with_tensor/set_value x=Input value=ValueTensor{} *steps=StepsTensorList{} ~slice_scatter",
                  kBounds, kValues),
      setValue);
  table.add("gather x index *axis ~index_select", [](const Arguments& a) {
    return ops::indexSelect(a["x"], a.integer("axis", 0), withoutColumnAxis(a["index"]));
  });
  table.add("index_select x index .axis=dim",
            [](const Arguments& a) { return ops::indexSelect(a["x"], a.integer("axis", 0), a["index"]); });
  table.add("gather_nd x index ~index", [](const Arguments& a) { return ops::index(a["x"], coordinates(a["index"])); });
  table.add("index_sample x index ~gather", [](const Arguments& a) { return ops::gather(a["x"], 1, a["index"]); });
  table.add("take_along_axis arr=Input indices=Index .axis=Axis >Result ~gather",
            [](const Arguments& a) { return ops::gather(a["arr"], a.integer("axis"), a["indices"]); });
  table.add(
      "put_along_axis arr=Input indices=Index values=Value .axis=Axis .reduce=Reduce .include_self=Include_self "
      ">Result ~scatter",
      putAlongAxis);
  table.add("scatter x index=Ids updates ~index_put", scatter);
  table.add("scatter_nd_add x index updates ~index_put",
            [](const Arguments& a) { return ops::indexPut(a["x"], coordinates(a["index"]), a["updates"], true); });
  table.add("index_put x indices value >out", [](const Arguments& a) {
    return ops::indexPut(a["x"], a.tensors("indices"), a["value"], a.flag("accumulate", false));
  });
  table.add("masked_select x mask >Y", [](const Arguments& a) { return maskedSelect(a["x"], a["mask"]); });
  table.add("masked_fill/ x mask value",
            [](const Arguments& a) { return ops::maskedFill(a["x"], a["mask"], ops::reshape(a["value"], {})); });
  table.add("nonzero/where_index condition", [](const Arguments& a) { return ops::nonzero(a["condition"]); });
  table.add("embedding/lookup_table_v2 x=Ids weight=W", [](const Arguments& a) { return embedding(a["x"], a); });
  table.add("/lookup_table x=Ids weight=W ~embedding",
            [](const Arguments& a) { return embedding(ops::squeeze(a["x"], {-1}), a); });
}

}  // namespace hookscope::paddle
