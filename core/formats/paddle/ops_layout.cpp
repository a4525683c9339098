#include <algorithm>
#include <numeric>

#include "core/base/error.h"
#include "core/formats/paddle/families.h"
#include "core/ops/layout.h"
#include "core/ops/rearrange.h"

namespace hookscope::paddle {
namespace {

Tensor reshape(const Arguments& a) {
  const Tensor x = a["x"];
  Shape shape = a.ints("shape");
  for (int axis = 0; axis < std::min<int64_t>(std::ssize(shape), x.rank()); ++axis) {
    if (shape[axis] == 0 && x.count() > 0) shape[axis] = x.size(axis);
  }
  return ops::reshape(x, shape);
}

Tensors split(const Arguments& a) {
  const Tensor x = a["x"];
  const int64_t axis = a.integer("axis", 0);
  Ints sizes = sizesIn(a, "sections", Ints());
  if (sizes.empty()) {
    const int64_t parts = a.integer("num");
    if (parts <= 0 || parts > std::max<int64_t>(x.size(axis), 1)) {
      fail("axis {} of {} cannot be split into {} parts", axis, toString(x.shape()), parts);
    }
    sizes.assign(checkedPartCount(parts), x.size(axis) / parts);
  } else if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end()) {
    *rest = x.size(axis) - std::accumulate(sizes.begin(), sizes.end(), int64_t{1});
  }
  return ops::split(x, axis, sizes);
}

}  // namespace

void addLayoutOps(OpTable& table) {
  table.add("broadcast_tensors input=X", [](const Arguments& a) { return broadcastTogether(a.tensors("input")); });
  table.add("reshape/reshape2,reshape x *shape=ShapeTensor", reshape);
  table.add("view_shape/ x ~view", [](const Arguments& a) { return ops::reshape(a["x"], a.ints("dims")); });
  table.add("transpose/transpose2,transpose x .perm=axis ~permute",
            [](const Arguments& a) { return ops::permute(a["x"], a.ints("perm")); });
  table.add("squeeze/squeeze2,squeeze x *axis=axes", [](const Arguments& a) {
    const Ints axes = a.ints("axis", Ints());
    return ops::squeeze(a["x"], axes.empty() ? countTo(a["x"].rank()) : axes);
  });
  table.add("unsqueeze/unsqueeze2,unsqueeze x *axis=AxesTensorList=AxesTensor=axes",
            [](const Arguments& a) { return unsqueezed(a["x"], a.ints("axis")); });
  table.add("flatten/flatten_contiguous_range x",
            [](const Arguments& a) { return ops::flatten(a["x"], a.integer("start_axis"), a.integer("stop_axis")); });
  table.add("/flatten2,flatten x ~flatten", [](const Arguments& a) { return asMatrix(a["x"], a.integer("axis", 1)); });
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
  table.add("roll x *shifts=ShiftsTensor",
            [](const Arguments& a) { return rolled(a["x"], a.ints("shifts"), a.ints("axis", Ints())); });
  table.add(
      "repeat_interleave,repeat_interleave_with_tensor_index/repeat_interleave x *repeats=RepeatsTensor=Repeats "
      ".axis=dim",
      [](const Arguments& a) { return ops::repeatInterleave(a["x"], a.integer("axis"), a["repeats"]); });
  table.add("meshgrid inputs=X", [](const Arguments& a) { return meshgrid(a.tensors("inputs")); });
  table.add("tril/ x", [](const Arguments& a) { return ops::lowerTriangle(a["x"], a.integer("diagonal", 0)); });
  table.add("triu/ x", [](const Arguments& a) { return ops::upperTriangle(a["x"], a.integer("diagonal", 0)); });
  table.add("/tril_triu x ~tril", [](const Arguments& a) {
    return (a.flag("lower") ? ops::lowerTriangle : ops::upperTriangle)(a["x"], a.integer("diagonal", 0));
  });
  table.add("diagonal x=Input", [](const Arguments& a) {
    return ops::diagonal(a["x"], a.integer("offset", 0), a.integer("axis1", 0), a.integer("axis2", 1));
  });
}

}  // namespace hookscope::paddle
