#include "core/formats/pt2/aten_tensor.h"

#include "core/base/error.h"
#include "core/ops/autograd.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"

namespace hookscope::pt2 {

void addUnary(AtenTable& table, Names names, UnaryFunction f, AtenTable::Traits traits) {
  table.add(names, [f](const Arguments& a) { return f(a["self"]); }, traits);
}

void addBinary(AtenTable& table, Names names, BinaryFunction f, AtenTable::Traits traits) {
  table.add(names, [f](const Arguments& a) { return f(a["self"], a["other"]); }, traits);
}

Tensor selfAsDType(const Arguments& a) {
  const std::optional<DType> dtype = a.dtype("dtype");
  return dtype ? ops::cast(a["self"], *dtype) : a["self"];
}

Tensor firstOf(const Arguments& a, Names names) {
  for (const std::string_view name : names) {
    if (a.has(name)) return a[name];
  }
  fail("argument {} is missing", *names.begin());
}

Tensor timesAlpha(const Arguments& a, const Tensor& x) { return a.number("alpha", 1) == 1 ? x : x * a["alpha"]; }

Tensor overwrite(const Tensor& self, const Tensor& values) {
  const Tensor result = ops::contiguous(ops::expand(ops::cast(values, self.dtype()), self.shape()));
  // What was overwritten has a gradient of zero, which is not the same as none.
  return ops::recordGradient(result, {self, result}, [](const Tensor& grad, const ops::Needs& needs) {
    return Tensors{needs[0] ? ops::zerosLike(grad) : Tensor(), grad};
  });
}

void addTensorOps(AtenTable& table) {
  addPointwiseOps(table);
  addActivations(table);
  addReductions(table);
  addOrderingOps(table);
  addViews(table);
  addJoiningOps(table);
  addIndexingOps(table);
  addCreationOps(table);
  addSizeOps(table);
}

}  // namespace hookscope::pt2
