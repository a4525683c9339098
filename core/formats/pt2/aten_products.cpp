#include "core/base/error.h"
#include "core/formats/pt2/aten_network.h"
#include "core/ops/einsum.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/reduce.h"

namespace hookscope::pt2 {
namespace {

/// `beta * self + alpha * (left @ right)`, where only the `add…` ops have a `self` to add.
Tensor scaledProduct(const Arguments& a, const Tensor& left, const Tensor& right, const Tensor& addend) {
  const DType dtype = a.dtype("out_dtype").value_or(left.dtype());
  return ops::matmulAdd(ops::castUnrounded(left, dtype), right, addend, a.number("alpha", 1), a.number("beta", 1));
}

auto product(const char* right) {
  return [right](const Arguments& a) { return scaledProduct(a, a["self"], a[right], {}); };
}

auto productAdded(const char* left, const char* right) {
  return [left, right](const Arguments& a) { return scaledProduct(a, a[left], a[right], a["self"]); };
}

auto chainOf(const char* name) {
  return [name](const Arguments& a) {
    Tensor result;
    for (const Tensor& factor : a.tensors(name)) result = result.defined() ? ops::matmul(result, factor) : factor;
    if (!result.defined()) fail("there are no matrices to multiply");
    return result;
  };
}

/// A sum of products over a batch is one product, with the matrices side by side and one under the other.
Tensor addbmm(const Arguments& a) {
  const Tensor left = ops::transpose(a["batch1"], 0, 1);
  const Tensor right = a["batch2"];
  return scaledProduct(a, ops::reshape(left, {left.size(0), left.size(1) * left.size(2)}),
                       ops::reshape(right, {right.size(0) * right.size(1), right.size(2)}), a["self"]);
}

Tensor bilinear(const Arguments& a) {
  const Tensor result = ops::einsum("...i,oij,...j->...o", {a["input1"], a["weight"], a["input2"]});
  return a.has("bias") ? ops::add(result, a["bias"]) : result;
}

/// What `bilinear` decomposes into: three tensors, each given new axes, are multiplied and summed.
Tensor trilinear(const Arguments& a) {
  const int64_t rank = a["i1"].rank() + a.ints("expand1").size();
  if (rank > 26) fail("{} axes are too many", rank);
  const auto subscriptsWithout = [&](const char* name) {
    std::string letters = std::string("abcdefghijklmnopqrstuvwxyz").substr(0, rank);
    for (const int64_t axis : a.ints(name)) std::erase(letters, 'a' + normalizeAxis(axis, rank));
    return letters;
  };
  return ops::einsum(fmt::format("{},{},{}->{}", subscriptsWithout("expand1"), subscriptsWithout("expand2"),
                                 subscriptsWithout("expand3"), subscriptsWithout("sumdim")),
                     {a["i1"], a["i2"], a["i3"]});
}

}  // namespace

void addProducts(AtenTable& table) {
  table.add("linear",
            [](const Arguments& a) { return ops::linear(a["input"], a["weight"], a.optionalTensor("bias")); });
  table.add({"matmul", "linalg_matmul", "vdot"}, product("other"));
  table.add({"mm", "bmm"}, product("mat2"));
  table.add("mv", product("vec"));
  table.add("dot", product("tensor"));
  table.add("addmm", productAdded("mat1", "mat2"));
  table.add("addmv", productAdded("mat", "vec"));
  table.add("baddbmm", productAdded("batch1", "batch2"));
  table.add("addbmm", addbmm);
  table.add("addr", [](const Arguments& a) {
    return scaledProduct(a, ops::unsqueeze(a["vec1"], 1), ops::unsqueeze(a["vec2"], 0), a["self"]);
  });
  table.add({"outer", "ger"}, [](const Arguments& a) { return ops::mul(ops::unsqueeze(a["self"], 1), a["vec2"]); });
  table.add("inner", [](const Arguments& a) {
    if (a["self"].rank() == 0 || a["other"].rank() == 0) return ops::mul(a["self"], a["other"]);
    return ops::tensordot(a["self"], a["other"], {-1}, {-1});
  });
  table.add("linalg_vecdot",
            [](const Arguments& a) { return ops::sum(ops::mul(a["x"], a["y"]), {a.integer("dim", -1)}); });
  table.add("linalg_multi_dot", chainOf("tensors"));
  table.add("chain_matmul", chainOf("matrices"));
  table.add("einsum", [](const Arguments& a) { return ops::einsum(a.text("equation"), a.tensors("tensors")); });
  table.add("tensordot", [](const Arguments& a) {
    return ops::tensordot(a["self"], a["other"], a.ints("dims_self"), a.ints("dims_other"));
  });
  table.add("bilinear", bilinear);
  table.add("_trilinear", trilinear);
}

}  // namespace hookscope::pt2
