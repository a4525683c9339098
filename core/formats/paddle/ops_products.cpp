#include "core/formats/paddle/families.h"
#include "core/ops/einsum.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/reduce.h"

namespace hookscope::paddle {
namespace {

Tensor transposedIf(bool transposes, const Tensor& x) {
  return transposes && x.rank() > 1 ? ops::transpose(x, -1, -2) : x;
}

Tensor matmul(const Arguments& a) {
  const Tensor product = ops::matmul(transposedIf(a.flag("transpose_x", false), a["x"]),
                                     transposedIf(a.flag("transpose_y", false), a["y"]));
  const double alpha = a.number("alpha", 1);
  return alpha == 1 ? product : product * alpha;
}

/// The product of Paddle 1, which first merges the trailing axes of `x` and the leading axes of `y`.
Tensor flatProduct(const Arguments& a) {
  const Tensor y = ops::flatten(a["y"], 0, sizeIn(a, "y_num_col_dims", 1) - 1);
  const Tensor x = ops::flatten(a["x"], a.integer("x_num_col_dims", 1));
  return ops::tensordot(x, y, {x.rank() - 1}, {0});
}

}  // namespace

void addProducts(OpTable& table) {
  table.add("matmul/matmul_v2,matmul x y .transpose_x=trans_x=transpose_X .transpose_y=trans_y=transpose_Y", matmul);
  table.add("bmm x y", matmul);
  table.add("mv x y=Vec", matmul);
  table.add("/mul x y ~matmul", flatProduct);
  table.add("dot x y", [](const Arguments& a) { return ops::sum(a["x"] * a["y"], {-1}); });
  table.add("linear_v2/ input weight bias ~linear", [](const Arguments& a) {
    return ops::matmulAdd(a["input"], transposedIf(a.flag("transpose_weight", false), a["weight"]),
                          a.optionalTensor("bias"));
  });
  table.add("addmm,baddbmm input x y .alpha=Alpha .beta=Beta", [](const Arguments& a) {
    return ops::matmulAdd(a["x"], a["y"], a["input"], a.number("alpha", 1), a.number("beta", 1));
  });
  table.add("einsum x=Operands", [](const Arguments& a) { return ops::einsum(a.text("equation"), a.tensors("x")); });
}

}  // namespace hookscope::paddle
