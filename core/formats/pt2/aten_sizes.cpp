#include <cmath>

#include "core/base/error.h"
#include "core/formats/pt2/aten_tensor.h"
#include "core/ops/elementwise.h"
#include "core/ops/unary.h"

namespace hookscope::pt2 {
namespace {

/// The only element of a tensor, as a Python number.
Tensor item(const Tensor& x) {
  const double value = x.item();
  if (isFloat(x.dtype())) return Tensor::number(value);
  return x.dtype() == DType::Bool ? Tensor::boolean(value != 0) : Tensor::integer(x.integerAt(0));
}

/// In Python's arithmetic, True is 1.
Tensor operand(const Tensor& x) { return x.dtype() == DType::Bool ? Tensor::integer(x.integerAt(0)) : item(x); }

Tensor toInteger(const Tensor& x) {
  if (isFloat(x.dtype()) && !(std::abs(x.item()) < 0x1p63)) fail("{} cannot become an integer", x.item());
  return Tensor::integer(x.integerAt(0));
}

void addOperator(AtenTable& table, Names names, UnaryFunction f) {
  table.add(names, [f](const Arguments& a) { return item(f(operand(firstOf(a, {"a", "x"})))); });
}

void addOperator(AtenTable& table, Names names, BinaryFunction f, UnaryFunction read = operand) {
  table.add(names, [f, read](const Arguments& a) { return item(f(read(a["a"]), read(a["b"]))); });
}

void addComparison(AtenTable& table, std::string_view name, Comparison comparison) {
  table.add(name,
            [comparison](const Arguments& a) { return item(ops::compare(item(a["a"]), comparison, item(a["b"]))); });
}

void addArithmetic(AtenTable& table) {
  addOperator(table, {"_operator.add"}, ops::add);
  addOperator(table, {"_operator.sub"}, ops::sub);
  addOperator(table, {"_operator.mul"}, ops::mul);
  addOperator(table, {"_operator.truediv"}, ops::div);
  addOperator(table, {"_operator.floordiv"}, ops::floorDivide);
  addOperator(table, {"_operator.mod"}, ops::remainder);
  addOperator(table, {"_operator.pow"}, ops::pow);
  addOperator(table, {"_operator.lshift"}, ops::shiftLeft);
  addOperator(table, {"_operator.rshift"}, ops::shiftRight);
  addOperator(table, {"torch.sym_max"}, ops::maximum);
  addOperator(table, {"torch.sym_min"}, ops::minimum);
  addOperator(table, {"_operator.neg"}, ops::neg);
  addOperator(table, {"_operator.pos"}, item);
  addOperator(table, {"_operator.abs"}, ops::abs);
  addOperator(table, {"torch._sym_sqrt", "torch.sym_sqrt", "math.sqrt"}, ops::sqrt);
  addOperator(table, {"torch.sym_float"}, [](const Tensor& x) { return Tensor::number(x.item()); });
  addOperator(table, {"torch.sym_int", "math.trunc"}, toInteger);
  addOperator(table, {"math.floor"}, [](const Tensor& x) { return toInteger(ops::floor(x)); });
  addOperator(table, {"math.ceil"}, [](const Tensor& x) { return toInteger(ops::ceil(x)); });
}

void addLogic(AtenTable& table) {
  addComparison(table, "_operator.eq", Comparison::Equal);
  addComparison(table, "_operator.ne", Comparison::NotEqual);
  addComparison(table, "_operator.lt", Comparison::Less);
  addComparison(table, "_operator.le", Comparison::LessEqual);
  addComparison(table, "_operator.gt", Comparison::Greater);
  addComparison(table, "_operator.ge", Comparison::GreaterEqual);
  addOperator(table, {"_operator.and_"}, ops::bitwiseAnd, item);
  addOperator(table, {"_operator.or_"}, ops::bitwiseOr, item);
  addOperator(table, {"_operator.xor"}, ops::bitwiseXor, item);
  addOperator(table, {"torch.sym_not"}, ops::logicalNot);
  table.add("torch.sym_ite", [](const Arguments& a) { return item(a[a.flag("b") ? "t" : "f"]); });
}

}  // namespace

void addSizeOps(AtenTable& table) {
  table.add("sym_size.int", [](const Arguments& a) { return Tensor::integer(a["self"].size(a.integer("dim"))); });
  addUnary(table, {"sym_numel"}, [](const Tensor& x) { return Tensor::integer(x.count()); });
  addUnary(table, {"item", "_local_scalar_dense"}, item);
  addArithmetic(table);
  addLogic(table);
}

}  // namespace hookscope::pt2
