#include <algorithm>

#include "core/base/error.h"
#include "core/formats/paddle/families.h"
#include "core/ops/activations.h"
#include "core/ops/create.h"
#include "core/ops/cumulative.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/padding.h"
#include "core/ops/patches.h"
#include "core/ops/pooling.h"
#include "core/ops/rearrange.h"
#include "core/ops/reduce.h"
#include "core/ops/sorting.h"
#include "core/ops/special.h"
#include "core/ops/unary.h"
#include "core/ops/window.h"

namespace hookscope::paddle {
namespace {

/// The larger or smaller of two, where a NaN loses.
template <Comparison kWins>
Tensor extremeOfNumbers(const Arguments& a) {
  return ops::where(ops::bitwiseOr(ops::compare(a["x"], kWins, a["y"]), ops::isNan(a["y"])), a["x"], a["y"]);
}

template <bool kLargest>
Tensors runningExtreme(const Arguments& a) {
  const Tensor places = ops::argCumExtreme(a["x"], a.integer("axis"), kLargest);
  return {ops::gather(a["x"], a.integer("axis"), places), ops::cast(places, a.dtype("dtype").value_or(DType::Int64))};
}

Tensors kthValue(const Arguments& a) {
  const int64_t axis = a.integer("axis", -1);
  const Tensor place = ops::narrow(ops::argSort(a["x"], axis, false), axis, sizeIn(a, "k") - 1, 1);
  const Tensor value = ops::gather(a["x"], axis, place);
  return a.flag("keepdim", false) ? Tensors{value, place}
                                  : Tensors{ops::squeeze(value, {axis}), ops::squeeze(place, {axis})};
}

Tensor diag(const Arguments& a) {
  const int64_t offset = a.integer("offset", 0);
  if (a["x"].rank() != 1) return ops::diagonal(a["x"], offset, 0, 1);
  const Tensor onDiagonal = ops::embedDiagonal(ops::full(a["x"].shape(), 1, DType::Bool), offset, 0, 1);
  return ops::where(onDiagonal, ops::embedDiagonal(a["x"], offset, 0, 1),
                    ops::full({}, a.number("padding_value", 0), a["x"].dtype()));
}

Tensor crop(const Arguments& a) {
  Tensor x = a["x"];
  const Ints sizes = a.ints("shape");
  const Ints starts = sizesIn(a, "offsets");
  if (std::ssize(sizes) != x.rank() || starts.size() != sizes.size())
    fail("it needs a size and an offset for each axis");
  for (int axis = 0; axis < x.rank(); ++axis) {
    x = ops::narrow(x, axis, starts[axis], sizes[axis] < 0 ? x.size(axis) - starts[axis] : sizes[axis]);
  }
  return x;
}

Tensor indexAdd(const Arguments& a) {
  Tensors indices(normalizeAxis(a.integer("axis", 0), a["x"].rank()));
  indices.push_back(a["index"]);
  return ops::indexPut(a["x"], indices, a["add_value"], true);
}

Tensor maxout(const Arguments& a) {
  const int axis = normalizeAxis(a.integer("axis", 1), a["x"].rank());
  Shape shape = a["x"].shape();
  if (shape.empty()) fail("it needs an axis of channels");
  shape[axis] = a.integer("groups");
  shape.insert(shape.begin() + axis, -1);
  return ops::amax(ops::reshape(a["x"], shape), {axis + 1});
}

ops::Window patchWindow(const Arguments& a) {
  const Ints paddings = a.ints("paddings");
  if (paddings.size() != 4) fail("it needs four paddings");
  const ops::Window window{a.ints("kernel_sizes"),
                           a.ints("strides"),
                           a.ints("dilations"),
                           {paddings[0], paddings[1]},
                           {paddings[2], paddings[3]}};
  return window.completed(2);
}

Tensor unfold(const Arguments& a) {
  const ops::Window window = patchWindow(a);
  return ops::unfoldPatches(a["x"], window, window.placesIn({a["x"].size(-2), a["x"].size(-1)}));
}

Tensor fold(const Arguments& a) {
  const ops::Window window = patchWindow(a);
  const Shape sizes = ops::perAxis(sizesIn(a, "output_sizes"), 2, 0, "output_sizes");
  return ops::foldPatches(a["x"], window, window.placesIn(sizes), sizes);
}

/// A share of the channels comes from the frame before, and as many from the frame after.
Tensor temporalShift(const Arguments& a) {
  if (a.text("data_format", "NCHW") != "NCHW") fail("only the format NCHW is supported");
  const Tensor x = a["x"];
  const Tensor clips = ops::reshape(x, {-1, a.integer("seg_num"), x.size(1), x.size(2) * x.size(3)});
  const double share = static_cast<double>(x.size(1)) * std::clamp(a.number("shift_ratio"), 0.0, 0.5);
  const auto first = static_cast<int64_t>(share);
  const auto second = static_cast<int64_t>(2 * share);
  const Tensors parts = ops::split(clips, 2, {first, second - first, x.size(1) - second});
  const Tensors shifted = {ops::pad(parts[0], {{1, -1}, {}, {}}), ops::pad(parts[1], {{-1, 1}, {}, {}}), parts[2]};
  return ops::reshape(ops::concat(shifted, 2), x.shape());
}

void addRareMath(OpTable& table) {
  table.add("fmax/elementwise_fmax x y", extremeOfNumbers<Comparison::GreaterEqual>);
  table.add("fmin/elementwise_fmin x y", extremeOfNumbers<Comparison::LessEqual>);
  table.add("copysign/ x y", [](const Arguments& a) { return ops::copySign(a["x"], a["y"]); });
  table.add("logit x", [](const Arguments& a) {
    const double margin = a.number("eps", 0);
    return ops::logit(margin > 0 ? ops::clamp(a["x"], Tensor::number(margin), Tensor::number(1 - margin)) : a["x"]);
  });
  table.add("dist x y", [](const Arguments& a) { return ops::vectorNorm(a["x"] - a["y"], a.number("p", 2)); });
  table.add("trace x=Input", [](const Arguments& a) {
    return ops::sum(ops::diagonal(a["x"], a.integer("offset", 0), a.integer("axis1", 0), a.integer("axis2", 1)), {-1});
  });
  table.add("equal_all x y ~equal", [](const Arguments& a) {
    if (a["x"].shape() != a["y"].shape()) return ops::zeros({}, DType::Bool);
    return ops::all(ops::equal(a["x"], a["y"]));
  });
  table.add("is_empty x", [](const Arguments& a) { return ops::full({}, a["x"].count() == 0 ? 1 : 0, DType::Bool); });
  table.add("cummax x >out >indices", runningExtreme<true>);
  table.add("cummin x >out >indices", runningExtreme<false>);
  table.add("kthvalue x >Out >Indices", kthValue);
  table.add("searchsorted sorted_sequence values", [](const Arguments& a) {
    const Tensor places = ops::searchSorted(a["sorted_sequence"], a["values"], a.flag("right", false));
    return ops::cast(places, a.flag("out_int32", false) ? DType::Int32 : DType::Int64);
  });
  table.add("bernoulli x", [](const Arguments& a) {
    return ops::cast(ops::compare(ops::randomUniform(a["x"].shape(), a.seed()), Comparison::Less, a["x"]),
                     a["x"].dtype());
  });
  table.add("randint *shape=ShapeTensor=ShapeTensorList", [](const Arguments& a) {
    const Tensor unit = ops::randomUniform(a.ints("shape"), a.seed(), DType::Float64);
    const Tensor drawn = ops::floor(unit * (a.number("high") - a.number("low"))) + a.number("low");
    return ops::cast(drawn, a.dtype("dtype").value_or(DType::Int64));
  });
}

void addRareLayers(OpTable& table) {
  table.add("diag/diag_v2 x", diag);
  table.add("diag_embed input", [](const Arguments& a) {
    return ops::embedDiagonal(a["input"], a.integer("offset", 0), a.integer("dim1", -2), a.integer("dim2", -1));
  });
  table.add("crop/crop_tensor x *shape=ShapeTensor *offsets=OffsetsTensor", crop);
  table.add("index_add x index add_value", indexAdd);
  table.add("maxout x", maxout);
  table.add("unfold x >Y ~im2col", unfold);
  table.add("fold x >Y ~col2im", fold);
  table.add("unpool x indices *output_size ~max_unpool2d", [](const Arguments& a) {
    return ops::maxUnpool(a["x"], a["indices"], ops::perAxis(a.ints("output_size"), 2, 0, "output_size"));
  });
  table.add("temporal_shift x", temporalShift);
  table.add("rrelu x", [](const Arguments& a) {
    const double lower = a.number("lower");
    const double upper = a.number("upper");
    if (a.flag("is_test", false)) return ops::leakyRelu(a["x"], (lower + upper) / 2);
    return ops::prelu(a["x"], ops::randomUniform(a["x"].shape(), a.seed(), a["x"].dtype()) * (upper - lower) + lower);
  });
  table.add("log_loss input=Predicted label=Labels >Loss", [](const Arguments& a) {
    const double epsilon = a.number("epsilon");
    return -(a["label"] * ops::log(a["input"] + epsilon)) - (1 - a["label"]) * ops::log(1 - a["input"] + epsilon);
  });
}

}  // namespace

void addRareOps(OpTable& table) {
  addRareMath(table);
  addRareLayers(table);
}

}  // namespace hookscope::paddle
