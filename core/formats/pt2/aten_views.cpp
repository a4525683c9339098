#include <algorithm>
#include <limits>

#include "core/base/error.h"
#include "core/formats/pt2/aten_tensor.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/rearrange.h"
#include "core/tensor/loop.h"
#include "core/tensor/stored_tensor.h"

namespace hookscope::pt2 {
namespace {

constexpr AtenTable::Traits kView = AtenTable::kView;

Tensor reverseAxes(const Tensor& x) {
  Ints axes = countTo(x.rank());
  std::ranges::reverse(axes);
  return ops::permute(x, axes);
}

Tensor unflatten(const Arguments& a) {
  const Tensor x = a["self"];
  const int axis = normalizeAxis(a.integer("dim"), x.rank());
  const Ints sizes = ops::reshape(Tensor::boolean(false).viewAs({x.size(axis)}, {0}, 0), a.ints("sizes")).shape();
  Shape shape = x.rank() == 0 ? Shape{1} : x.shape();
  shape.insert(shape.erase(shape.begin() + axis), sizes.begin(), sizes.end());
  return ops::reshape(x, shape);
}

Tensor moveAxes(const Arguments& a) {
  Tensor x = a["self"];
  const Ints sources = a.ints("source");
  const Ints targets = a.ints("destination");
  if (sources.size() != targets.size()) fail("axes {} cannot move to {}", toString(sources), toString(targets));
  if (x.rank() == 0) return x;
  Ints order(x.rank(), -1);
  for (size_t i = 0; i < sources.size(); ++i)
    order[normalizeAxis(targets[i], x.rank())] = normalizeAxis(sources[i], x.rank());
  for (const int64_t axis : countTo(x.rank())) {
    const auto open = std::ranges::find(order, -1);
    if (open != order.end() && std::ranges::count(order, axis) == 0) *open = axis;
  }
  return ops::permute(x, order);
}

/// The same bytes as another dtype.
Tensor reinterpret(const Arguments& a) {
  const Tensor x = a["self"];
  const DType dtype = a.dtype("dtype").value_or(x.dtype());
  Shape shape = x.shape();
  const int64_t bytes = x.size(-1) * bytesInFile(x.dtype());
  if (bytes % bytesInFile(dtype) != 0 || (shape.empty() && bytes != bytesInFile(dtype))) {
    fail("{} {} cannot be viewed as {}", nameOf(x.dtype()), toString(shape), nameOf(dtype));
  }
  if (!shape.empty()) shape.back() = bytes / bytesInFile(dtype);
  return StoredTensor{.dtype = dtype, .shape = shape, .bytes = Bytes::from(encodeElements(x))}.decode();
}

Tensors splitEvery(const Tensor& x, int64_t axis, int64_t size) {
  const int64_t length = x.size(axis);
  if (length == 0) return {x};
  if (size <= 0) fail("shape {} cannot be split into parts of {}", toString(x.shape()), size);
  Ints sizes(checkedPartCount(length / size), size);
  if (length % size != 0) sizes.push_back(length % size);
  return ops::split(x, axis, sizes);
}

int64_t partCount(int64_t asked) {
  if (asked == 0) fail("a tensor cannot be split into no parts");
  return checkedPartCount(asked);
}

Tensors chunk(const Arguments& a) {
  const int64_t axis = a.integer("dim", 0);
  const int64_t count = partCount(a.integer("chunks"));
  const int64_t length = a["self"].size(axis);
  return length == 0 ? Tensors(count, a["self"]) : splitEvery(a["self"], axis, (length + count - 1) / count);
}

Tensors tensorSplit(const Arguments& a) {
  const Tensor x = a["self"];
  const int64_t axis = a.integer("dim", 0);
  const int64_t length = x.size(axis);
  if (a.has("sections")) {
    const int64_t count = partCount(a.integer("sections"));
    Ints sizes(count, length / count);
    std::fill_n(sizes.begin(), length % count, length / count + 1);
    return ops::split(x, axis, sizes);
  }
  Ints ends = a.ints("indices");
  ends.push_back(length);
  Tensors parts;
  for (size_t i = 0; i < ends.size(); ++i) parts.push_back(ops::slice(x, axis, i == 0 ? 0 : ends[i - 1], ends[i]));
  return parts;
}

/// The order of self's axes in PyTorch's memory, which strides refer to and which need not be the order here.
Ints frameworkOrder(const Arguments& a) {
  const Tensor x = a["self"];
  if (!a.has("exported_layout")) {
    if (!x.isContiguous()) fail("strides into a transposed or sliced tensor are not supported");
    return countTo(x.rank());
  }
  // Sizes, strides and the offset, as they were at export.
  const Ints layout = a.ints("exported_layout");
  if (layout.size() != 2 * x.rank() + 1) fail("the tensor has other axes than it had at export");
  const Shape sizes(layout.begin(), layout.begin() + x.rank());
  const Ints strides(layout.begin() + x.rank(), layout.end() - 1);
  const std::vector<int> order = memoryOrder(strides);
  const Ints dense = denseStrides(sizes, order);
  bool isWhole = layout.back() == 0;
  for (int axis = 0; axis < x.rank(); ++axis) isWhole = isWhole && (sizes[axis] == 1 || strides[axis] == dense[axis]);
  if (!isWhole) fail("strides into a sliced or broadcast tensor are not supported");
  return {order.begin(), order.end()};
}

Tensor asStrided(const Arguments& a) {
  return ops::asStrided(ops::permute(a["self"], frameworkOrder(a)), a.ints("size"), a.ints("stride"),
                        a.integer("storage_offset", 0));
}

Tensor asStridedScatter(const Arguments& a) {
  const Ints order = frameworkOrder(a);
  const Tensor result = ops::assignStrided(ops::permute(a["self"], order), a.ints("size"), a.ints("stride"),
                                           a.integer("storage_offset", 0), a["src"]);
  Ints inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[normalizeAxis(order[i], result.rank())] = static_cast<int64_t>(i);
  return ops::permute(result, inverse);
}

/// A view, and its `_scatter` form, which writes `src` there.
void addPart(AtenTable& table, const std::string& name, ops::ViewOf (*viewOf)(const Arguments&)) {
  table.add(name, [viewOf](const Arguments& a) { return viewOf(a)(a["self"]); }, kView);
  table.add(name + "_scatter",
            [viewOf](const Arguments& a) { return ops::assignToView(a["self"], viewOf(a), a["src"]); });
}

void addParts(AtenTable& table) {
  addPart(table, "slice", [](const Arguments& a) -> ops::ViewOf {
    return [axis = a.integer("dim", 0), start = a.integer("start", 0), step = a.integer("step", 1),
            end = a.integer("end", std::numeric_limits<int64_t>::max())](const Tensor& x) {
      return ops::slice(x, axis, start, end, step);
    };
  });
  addPart(table, "select", [](const Arguments& a) -> ops::ViewOf {
    return
        [axis = a.integer("dim"), index = a.integer("index")](const Tensor& x) { return ops::select(x, axis, index); };
  });
  addPart(table, "diagonal", [](const Arguments& a) -> ops::ViewOf {
    return [offset = a.integer("offset", 0), rows = a.integer("dim1", 0),
            columns = a.integer("dim2", 1)](const Tensor& x) { return ops::diagonal(x, offset, rows, columns); };
  });
  table.add(
      "narrow",
      [](const Arguments& a) {
        return ops::narrow(a["self"], a.integer("dim"), a.integer("start"), a.integer("length"));
      },
      kView);
  table.add(
      "unfold",
      [](const Arguments& a) {
        return ops::slidingWindows(a["self"], a.integer("dimension"), a.integer("size"), a.integer("step"));
      },
      kView);
  table.add("as_strided", asStrided, kView);
  table.add("as_strided_scatter", asStridedScatter);
  table.add(
      {"split", "unsafe_split"},
      [](const Arguments& a) { return splitEvery(a["self"], a.integer("dim", 0), a.integer("split_size")); }, kView);
  table.add(
      {"split_with_sizes", "unsafe_split_with_sizes", "split.sizes"},
      [](const Arguments& a) {
        return ops::split(a["self"], a.integer("dim", 0), a.ints(a.has("split_sizes") ? "split_sizes" : "split_size"));
      },
      kView);
  table.add({"chunk", "unsafe_chunk"}, chunk, kView);
  table.add({"tensor_split.sections", "tensor_split.indices"}, tensorSplit, kView);
  table.add("unbind", [](const Arguments& a) { return unstacked(a["self"], a.integer("dim", 0)); }, kView);
}

void addReshapes(AtenTable& table) {
  table.add(
      {"view", "_unsafe_view"}, [](const Arguments& a) { return ops::reshape(a["self"], a.ints("size")); }, kView);
  table.add("reshape", [](const Arguments& a) { return ops::reshape(a["self"], a.ints("shape")); }, kView);
  addBinary(
      table, {"view_as", "reshape_as"},
      [](const Tensor& x, const Tensor& other) { return ops::reshape(x, other.shape()); }, kView);
  table.add(
      {"flatten", "ravel"},
      [](const Arguments& a) { return ops::flatten(a["self"], a.integer("start_dim", 0), a.integer("end_dim", -1)); },
      kView);
  table.add("unflatten", unflatten, kView);
  table.add("unsqueeze", [](const Arguments& a) { return ops::unsqueeze(a["self"], a.integer("dim")); }, kView);
  table.add(
      "squeeze", [](const Arguments& a) { return ops::squeeze(a["self"], a.ints("dim", countTo(a["self"].rank()))); },
      kView);
  addUnary(table, {"atleast_1d.default"}, [](const Tensor& x) { return x.rank() < 1 ? ops::flatten(x) : x; }, kView);
  addUnary(
      table, {"atleast_2d.default"}, [](const Tensor& x) { return x.rank() < 2 ? ops::reshape(x, {1, x.count()}) : x; },
      kView);
  table.add(
      {"expand", "broadcast_to"}, [](const Arguments& a) { return ops::expand(a["self"], a.ints("size")); }, kView);
  addBinary(
      table, {"expand_as"}, [](const Tensor& x, const Tensor& other) { return ops::expand(x, other.shape()); }, kView);

  table.add("permute", [](const Arguments& a) { return ops::permute(a["self"], a.ints("dims")); }, kView);
  table.add(
      {"transpose", "swapdims"},
      [](const Arguments& a) { return ops::transpose(a["self"], a.integer("dim0"), a.integer("dim1")); }, kView);
  table.add(
      "swapaxes", [](const Arguments& a) { return ops::transpose(a["self"], a.integer("axis0"), a.integer("axis1")); },
      kView);
  table.add({"movedim", "moveaxis"}, moveAxes, kView);
  addUnary(table, {"t", "numpy_T", "matrix_H"}, reverseAxes, kView);
  addUnary(table, {"mT", "mH", "adjoint"}, [](const Tensor& x) { return ops::transpose(x, -2, -1); }, kView);
}

/// Tensors never change and kernels take any strides, so most of these have nothing to do.
void addCopiesAndCasts(AtenTable& table) {
  const UnaryFunction same = [](const Tensor& x) { return x; };
  addUnary(table, {"alias", "contiguous", "lift_fresh", "positive", "real", "conj", "resolve_conj", "resolve_neg"},
           same, kView);
  addUnary(table, {"clone"}, same);
  addUnary(table, {"detach"}, [](const Tensor& x) { return x.detached(); }, kView);
  table.add("to", selfAsDType, kView);
  table.add("_to_copy", selfAsDType);
  addBinary(
      table, {"type_as", "to.other"}, [](const Tensor& x, const Tensor& other) { return ops::cast(x, other.dtype()); },
      kView);
  table.add("view.dtype", reinterpret);
  table.add("copy", [](const Arguments& a) { return overwrite(a["self"], a["src"]); });
}

}  // namespace

void addViews(AtenTable& table) {
  addReshapes(table);
  addParts(table);
  addCopiesAndCasts(table);
}

}  // namespace hookscope::pt2
