#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/base/error.h"
#include "core/formats/paddle/op_table.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/padding.h"
#include "core/ops/rearrange.h"
#include "core/ops/scatter.h"
#include "core/ops/selection.h"

namespace hookscope::paddle {
namespace {

using ops::operator*;
using ops::operator+;

DType dtypeIn(const Arguments& a, DType fallback = DType::Float32) { return a.dtype("dtype").value_or(fallback); }

Tensor filled(const Shape& shape, const Arguments& a, DType dtype) {
  const Object* value = a.find("value");
  if (value != nullptr && value->isLeaf())
    return ops::expand(ops::reshape(ops::cast(value->leaf.detached(), dtype), {}), shape);
  // A legacy `value` is a float32, and its text is exact.
  const std::string text = a.text("str_value", "");
  char* end = nullptr;
  const double spelled = std::strtod(text.c_str(), &end);
  return ops::full(shape, !text.empty() && *end == '\0' ? spelled : a.number("value", 0), dtype);
}

Tensor listed(const Arguments& a, const char* name, const Shape& shape, DType dtype) {
  const auto count = static_cast<int64_t>(a.numbers(name).size());
  return ops::reshape(isFloat(dtype) ? Tensor::fromValues(a.numbers(name), {count}, dtype)
                                     : Tensor::fromInts(a.ints(name), {count}, dtype),
                      shape);
}

Tensor scalar(const Tensor& x) { return ops::reshape(x.detached(), {}); }

Tensor shapeOf(const Tensor& x, DType dtype) { return Tensor::fromInts(x.shape(), {x.rank()}, dtype); }

constexpr std::string_view kShape = " *shape=ShapeTensor=ShapeTensorList";
constexpr std::string_view kValues =
    " .values=fp32_values=fp64_values=fp16_values=int32_values=int64_values=bool_values";

void addCreation(OpTable& table) {
  const auto full = [](const Arguments& a) { return filled(a.ints("shape", Ints()), a, dtypeIn(a)); };
  table.add(fmt::format("full,full_with_tensor/fill_constant *value=ValueTensor{}", kShape), full);
  table.add(fmt::format("empty,zeros{} ~full", kShape), full);
  const auto fullLike = [](const Arguments& a) { return filled(a["x"].shape(), a, dtypeIn(a, a["x"].dtype())); };
  table.add("full_like,fill,empty_like/fill_any_like,fill_any,fill_zeros_like x *value", fullLike);
  table.add("full_/ x", full);
  table.add("full_batch_size_like/fill_constant_batch_size_like input ~full", [](const Arguments& a) {
    Shape shape = a.ints("shape");
    if (shape.empty()) fail("its shape has no batch axis");
    shape[normalizeAxis(a.integer("output_dim_idx", 0), std::ssize(shape))] =
        a["input"].size(a.integer("input_dim_idx", 0));
    return filled(shape, a, dtypeIn(a));
  });
  table.add("full_int_array/ ~tensor",
            [](const Arguments& a) { return listed(a, "value", {-1}, dtypeIn(a, DType::Int64)); });
  const auto assignValue = [](const Arguments& a) { return listed(a, "values", a.ints("shape"), dtypeIn(a)); };
  table.add(fmt::format("assign_value{} ~tensor", kValues), assignValue);
  table.add("assign_value_/ output ~tensor", assignValue);
  table.add("arange/range start end step", [](const Arguments& a) {
    return ops::arange(scalar(a["start"]), scalar(a["end"]), scalar(a["step"]), dtypeIn(a, a["start"].dtype()));
  });
  table.add("linspace *start *stop *number=Num", [](const Arguments& a) {
    return ops::linspace(a.number("start"), a.number("stop"), a.integer("number"), dtypeIn(a));
  });
  table.add("eye *num_rows *num_columns", [](const Arguments& a) {
    const int64_t rows = a.integer("num_rows");
    const int64_t columns = a.integer("num_columns", -1);
    const Tensor across = ops::positions({columns < 0 ? rows : columns});
    return ops::cast(ops::compare(ops::positions({rows, 1}), ops::Comparison::Equal, across), dtypeIn(a));
  });
  table.add(fmt::format("uniform/uniform_random{} *min *max ~rand", kShape), [](const Arguments& a) {
    return ops::randomUniform(a.ints("shape"), a.seed(), dtypeIn(a)) * (a.number("max") - a.number("min")) +
           a.number("min");
  });
  table.add(fmt::format("gaussian/gaussian_random{} ~randn", kShape), [](const Arguments& a) {
    return ops::randomNormal(a.ints("shape"), a.seed(), dtypeIn(a)) * a.number("std", 1) + a.number("mean", 0);
  });
  table.add("one_hot/one_hot_v2 x *num_classes=depth_tensor=depth", [](const Arguments& a) {
    const Tensor classes = ops::positions({a.integer("num_classes")});
    return ops::cast(ops::compare(ops::unsqueeze(a["x"], -1), ops::Comparison::Equal, classes), DType::Float32);
  });
  table.add("sequence_mask x *max_len=MaxLenTensor=maxlen >Y", [](const Arguments& a) {
    int64_t steps = a.integer("max_len", -1);
    if (steps < 0 && a["x"].count() > 0) steps = std::ranges::max(a["x"].toInts());
    const Tensor mask = ops::compare(ops::positions({steps}), ops::Comparison::Less, ops::unsqueeze(a["x"], -1));
    return ops::cast(mask, a.dtype("out_dtype").value_or(DType::Int64));
  });
  table.add("shape input ~size", [](const Arguments& a) { return shapeOf(a["input"], DType::Int32); });
  table.add("shape64 input ~size", [](const Arguments& a) { return shapeOf(a["input"], DType::Int64); });
  table.add("numel/size x=Input", [](const Arguments& a) { return Tensor::fromInts({a["x"].count()}, {}); });
  table.add("cast x .dtype=out_dtype ~to", [](const Arguments& a) { return ops::cast(a["x"], dtypeIn(a)); });
  const auto identity = [](const Arguments& a) { return a["x"]; };
  table.add("assign,memcpy,memcpy_d2h,memcpy_h2d/assign,memcpy,rnn_memory_helper x ~clone", identity);
  table.add("assign_out_/ x output ~clone", identity);
  table.add("print x=In ~alias", identity);
  table.add("share_data x ~detach", [](const Arguments& a) { return a["x"].detached(); });
}

Tensor reshape(const Arguments& a) {
  const Tensor x = a["x"];
  Shape shape = a.ints("shape");
  for (int axis = 0; axis < std::min<int64_t>(std::ssize(shape), x.rank()); ++axis) {
    if (shape[axis] == 0 && x.count() > 0) shape[axis] = x.size(axis);
  }
  return ops::reshape(x, shape);
}

Tensor unsqueezed(Tensor x, const Ints& axes) {
  for (const int64_t axis : axes) x = ops::unsqueeze(x, axis);
  return x;
}

Tensors split(const Arguments& a) {
  const Tensor x = a["x"];
  const int64_t axis = a.integer("axis", 0);
  Ints sizes = a.ints("sections", Ints());
  if (sizes.empty()) {
    const int64_t parts = a.integer("num");
    if (parts <= 0 || parts > std::max<int64_t>(x.size(axis), 1)) {
      fail("axis {} of {} cannot be split into {} parts", axis, toString(x.shape()), parts);
    }
    sizes.assign(parts, x.size(axis) / parts);
  } else if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end()) {
    *rest = x.size(axis) - std::accumulate(sizes.begin(), sizes.end(), int64_t{1});
  }
  return ops::split(x, axis, sizes);
}

Tensors unstacked(const Tensor& x, int64_t axis) {
  Tensors parts;
  for (int64_t i = 0; i < x.size(axis); ++i) parts.push_back(ops::select(x, axis, i));
  return parts;
}

Tensor roll(const Arguments& a) {
  const Ints shifts = a.ints("shifts");
  Ints axes = a.ints("axis", Ints());
  Tensor x = axes.empty() ? ops::reshape(a["x"], {-1}) : a["x"];
  if (axes.empty()) axes = {0};
  if (axes.size() != shifts.size()) fail("it has {} shifts for {} axes", shifts.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) x = ops::roll(x, axes[i], shifts[i]);
  return ops::reshape(x, a["x"].shape());
}

Tensors meshgrid(const Arguments& a) {
  Tensors grids = a.tensors("inputs");
  Shape shape;
  for (const Tensor& line : grids) shape.push_back(line.count());
  for (size_t axis = 0; axis < grids.size(); ++axis) {
    Shape along(shape.size(), 1);
    along[axis] = shape[axis];
    grids[axis] = ops::expand(ops::reshape(grids[axis], along), shape);
  }
  return grids;
}

Tensors broadcastTogether(const Arguments& a) {
  Tensors tensors = a.tensors("input");
  Shape shape;
  for (const Tensor& x : tensors) shape = broadcastShapes(shape, x.shape());
  for (Tensor& x : tensors) x = ops::expand(x, shape);
  return tensors;
}

void addLayout(OpTable& table) {
  table.add("broadcast_tensors input=X", broadcastTogether);
  table.add("reshape/reshape2,reshape x *shape=ShapeTensor", reshape);
  table.add("view_shape/ x ~view", [](const Arguments& a) { return ops::reshape(a["x"], a.ints("dims")); });
  table.add("transpose/transpose2,transpose x .perm=axis ~permute",
            [](const Arguments& a) { return ops::permute(a["x"], a.ints("perm")); });
  table.add("squeeze/squeeze2,squeeze x *axis=axes", [](const Arguments& a) {
    const Ints axes = a.ints("axis", Ints());
    return ops::squeeze(a["x"], axes.empty() ? ops::positions({a["x"].rank()}).toInts() : axes);
  });
  table.add("unsqueeze/unsqueeze2,unsqueeze x *axis=AxesTensorList=AxesTensor=axes",
            [](const Arguments& a) { return unsqueezed(a["x"], a.ints("axis")); });
  table.add("flatten/flatten_contiguous_range x",
            [](const Arguments& a) { return ops::flatten(a["x"], a.integer("start_axis"), a.integer("stop_axis")); });
  table.add("/flatten2,flatten x ~flatten", [](const Arguments& a) {
    const Shape shape = a["x"].shape();
    const auto middle = shape.begin() + std::clamp<int64_t>(a.integer("axis", 1), 0, std::ssize(shape));
    return ops::reshape(a["x"], {elementCount({shape.begin(), middle}), elementCount({middle, shape.end()})});
  });
  table.add("expand/expand_v2 x *shape=expand_shapes_tensor",
            [](const Arguments& a) { return ops::expand(a["x"], a.ints("shape")); });
  table.add("expand_as/expand_as_v2 x y=target_tensor", [](const Arguments& a) {
    return ops::expand(a["x"], a.has("y") ? a["y"].shape() : a.ints("target_shape"));
  });
  table.add(
      "tile/tile,expand x *repeat_times=RepeatTimes=repeat_times_tensor=ExpandTimes=expand_times_tensor=expand_times",
      [](const Arguments& a) { return ops::tile(a["x"], a.ints("repeat_times")); });
  table.add("concat x *axis=AxisTensor ~cat",
            [](const Arguments& a) { return ops::concat(a.tensors("x"), a.integer("axis", 0)); });
  table.add("stack x >Y", [](const Arguments& a) { return ops::stack(a.tensors("x"), a.integer("axis", 0)); });
  table.add("split x *sections=SectionsTensorList *axis=AxisTensor", split);
  table.add("split_with_num/ x *axis ~split", split);
  const auto unbind = [](const Arguments& a) { return unstacked(a["x"], a.integer("axis", 0)); };
  table.add("unbind x", unbind);
  table.add("unstack x >Y ~unbind", unbind);
  table.add("flip,reverse x *axis", [](const Arguments& a) { return ops::flip(a["x"], a.ints("axis")); });
  table.add("roll x *shifts=ShiftsTensor", roll);
  table.add(
      "repeat_interleave,repeat_interleave_with_tensor_index/repeat_interleave x *repeats=RepeatsTensor=Repeats "
      ".axis=dim",
      [](const Arguments& a) { return ops::repeatInterleave(a["x"], a.integer("axis"), a["repeats"]); });
  table.add("meshgrid inputs=X", meshgrid);
  table.add("tril/ x", [](const Arguments& a) { return ops::lowerTriangle(a["x"], a.integer("diagonal", 0)); });
  table.add("triu/ x", [](const Arguments& a) { return ops::upperTriangle(a["x"], a.integer("diagonal", 0)); });
  table.add("/tril_triu x ~tril", [](const Arguments& a) {
    return (a.flag("lower") ? ops::lowerTriangle : ops::upperTriangle)(a["x"], a.integer("diagonal", 0));
  });
  table.add("diagonal x=Input", [](const Arguments& a) {
    return ops::diagonal(a["x"], a.integer("offset", 0), a.integer("axis1", 0), a.integer("axis2", 1));
  });
}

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
  const Tensor isPadding = ops::compare(ops::unsqueeze(ids, -1), ops::Comparison::Equal, Tensor::integer(padding));
  return ops::maskedFill(rows, isPadding, Tensor::number(0));
}

void addIndexing(OpTable& table) {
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
  table.add("masked_select x mask >Y", [](const Arguments& a) {
    const Shape shape = broadcastShapes(a["x"].shape(), a["mask"].shape());
    return ops::index(ops::expand(a["x"], shape), {ops::expand(a["mask"], shape)});
  });
  table.add("masked_fill/ x mask value",
            [](const Arguments& a) { return ops::maskedFill(a["x"], a["mask"], ops::reshape(a["value"], {})); });
  table.add("nonzero/where_index condition", [](const Arguments& a) { return ops::nonzero(a["condition"]); });
  table.add("embedding/lookup_table_v2 x=Ids weight=W", [](const Arguments& a) { return embedding(a["x"], a); });
  table.add("/lookup_table x=Ids weight=W ~embedding",
            [](const Arguments& a) { return embedding(ops::squeeze(a["x"], {-1}), a); });
}

// A tensor array is held as its elements, stacked on a new first axis.

Tensor writeToArray(const Arguments& a) {
  const Tensor array = a["array"];
  const Tensor row = ops::unsqueeze(a["x"], 0);
  const int64_t position = a.integer("i");
  const int64_t length = array.size(0);
  if (position < 0) fail("it writes to place {} of a tensor array", position);
  if (length == 0 || (length == 1 && position == 0)) {
    std::vector<ops::Margin> margins(row.rank());
    margins[0].before = position;
    return position == 0 ? row : ops::pad(row, margins);
  }
  const Shape held(array.shape().begin() + 1, array.shape().end());
  if (held != a["x"].shape()) {
    fail("the tensor array holds tensors of shape {}, and Hookscope cannot add one of shape {}", toString(held),
         toString(a["x"].shape()));
  }
  Shape gap = row.shape();
  gap[0] = std::max<int64_t>(position - length, 0);
  return ops::concat({ops::slice(array, 0, 0, position), ops::zeros(gap, row.dtype()), row,
                      ops::slice(array, 0, position + 1, length)},
                     0);
}

Tensors arrayToTensor(const Arguments& a) {
  const Tensors elements = unstacked(a["x"], 0);
  if (elements.empty()) fail("the tensor array is empty");
  const int64_t axis = a.integer("axis", 0);
  const bool stacks = a.flag("use_stack", false);
  const double size =
      axis < elements[0].rank() && elements[0].rank() > 0 ? static_cast<double>(elements[0].size(axis)) : 1;
  return {(stacks ? ops::stack : ops::concat)(elements, axis), ops::full({std::ssize(elements)}, size, DType::Int32)};
}

int64_t onlyInteger(const Arguments& a, const char* name) {
  const Ints values = a.ints(name);
  if (values.size() != 1) fail("argument {} must be one number", name);
  return values[0];
}

void addArrays(OpTable& table) {
  table.add("create_array", [](const Arguments& a) { return ops::zeros({0}, dtypeIn(a)); });
  table.add("array_write_/write_to_array array x i", writeToArray);
  table.add("array_read/read_from_array array=X i",
            [](const Arguments& a) { return ops::select(a["array"], 0, a.integer("i")); });
  table.add("slice_array_dense/ input *starts",
            [](const Arguments& a) { return ops::select(a["input"], 0, onlyInteger(a, "starts")); });
  table.add("slice_array/ input *starts *ends", [](const Arguments& a) {
    return ops::slice(a["input"], 0, onlyInteger(a, "starts"), onlyInteger(a, "ends"));
  });
  table.add("array_length/lod_array_length x",
            [](const Arguments& a) { return Tensor::fromInts({a["x"].size(0)}, {1}); });
  table.add("array_to_tensor/tensor_array_to_tensor x >Out >OutIndex ~cat", arrayToTensor);
  // It joins the two `conditional_block`s of a legacy if and else.
  table.add("/select_input x mask ~where", [](const Arguments& a) {
    const Tensors choices = a.tensors("x");
    const int64_t choice = a.integer("mask");
    if (choice < 0 || choice >= std::ssize(choices)) fail("it has no input {}", choice);
    return choices[choice];
  });
}

}  // namespace

void addTensorOps(OpTable& table) {
  addCreation(table);
  addLayout(table);
  addIndexing(table);
  addArrays(table);
}

}  // namespace hookscope::paddle
