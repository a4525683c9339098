#include <algorithm>

#include "core/base/error.h"
#include "core/formats/paddle/families.h"
#include "core/ops/create.h"
#include "core/ops/layout.h"
#include "core/ops/padding.h"

namespace hookscope::paddle {
namespace {

// A tensor array is held as its elements, stacked on a new first axis.

Tensor writeToArray(const Arguments& a) {
  const Tensor array = a["array"];
  const Tensor row = ops::unsqueeze(a["x"], 0);
  const int64_t position = sizeIn(a, "i");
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

}  // namespace

void addTensorArrayOps(OpTable& table) {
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

}  // namespace hookscope::paddle
