#include "core/hooks/expression/functions.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/hooks/expression/strings.h"
#include "core/hooks/expression/values.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"
#include "core/ops/softmax.h"
#include "core/ops/sorting.h"

namespace hookscope::expression {
namespace {

using Call = const CallArguments&;
using Kernel = std::function<Tensor(Call)>;
using UnaryOp = Tensor (*)(const Tensor&);
using BinaryOp = Tensor (*)(const Tensor&, const Tensor&);
using ReduceOp = Tensor (*)(const Tensor&, const Ints&, bool);

constexpr int64_t kIgnoredLabel = -100;

/// One op, rounded once. Python numbers alone give a Python number.
Function tensorFunction(std::string name, std::vector<std::string> parameters, size_t required, Kernel kernel) {
  return {std::move(name), std::move(parameters), required, [kernel = std::move(kernel)](Call call) {
            const Tensor result = rounded([&] { return kernel(call); });
            const bool onlyConstants = std::ranges::all_of(call.values, &Object::isConstant);
            return onlyConstants && result.rank() == 0 ? itemOf(result) : Object::of(result);
          }};
}

Tensor asFloat(const Tensor& x) {
  if (isFloat(x.dtype())) return x;
  return x.isNumber() ? Tensor::number(x.item()) : ops::cast(x, DType::Float32);
}

/// For a function made of several ops, whose steps must not be rounded.
Tensor widened(const Tensor& x) { return isLowPrecision(x.dtype()) ? ops::cast(x, DType::Float32) : asFloat(x); }

Ints axesOf(const Object& axis) {
  if (axis.isNone()) return {};
  if (axis.kind != TreeKind::List) return {toInteger(axis, "axis")};
  if (axis.items.empty()) fail("axis must name at least one axis");
  Ints axes;
  for (const Object& item : axis.items) axes.push_back(toInteger(present(item), "axis"));
  return axes;
}

Function unary(std::string name, UnaryOp op) {
  return tensorFunction(std::move(name), {"x"}, 1, [op](Call call) { return op(toTensor(call[0])); });
}

Function floatUnary(std::string name, UnaryOp op) {
  return tensorFunction(std::move(name), {"x"}, 1, [op](Call call) { return op(asFloat(toTensor(call[0]))); });
}

Function binary(std::string name, BinaryOp op) {
  return tensorFunction(std::move(name), {"a", "b"}, 2,
                        [op](Call call) { return op(toTensor(call[0], call[1]), toTensor(call[1], call[0])); });
}

Tensor reduce(ReduceOp op, Call call) { return op(toTensor(call[0]), axesOf(call[1]), truthOf(call[2])); }

Function reduction(std::string name, ReduceOp op) {
  return tensorFunction(std::move(name), {"x", "axis", "keepdims"}, 1, [op](Call call) { return reduce(op, call); });
}

/// NumPy's `max(x, axis)`, and Python's `max(a, b)` where the first is a single number.
Function extreme(const std::string& name, ReduceOp over, BinaryOp between) {
  return tensorFunction(name, {"x", "axis", "keepdims"}, 1, [=](Call call) {
    if (call.positionalCount < 2 || call[1].isNone()) return reduce(over, call);
    if (isScalar(call[0])) {
      Tensor result = toTensor(call[0]);
      for (int i = 1; i < call.positionalCount; ++i) result = between(result, toTensor(call[i]));
      return result;
    }
    if (call[1].isLeaf() || std::holds_alternative<double>(call[1].constant)) {
      throw error("the second argument of {} is an axis, not {}", name, describe(call[1]))
          .withHint(fmt::format("Write {}imum(a, b) to compare element by element.", name));
    }
    return reduce(over, call);
  });
}

/// Without an axis, the position counts the flattened elements.
Function positionOfExtreme(std::string name, Tensor (*op)(const Tensor&, int64_t)) {
  return tensorFunction(std::move(name), {"x", "axis", "keepdims"}, 1, [op](Call call) {
    const Tensor x = toTensor(call[0]);
    const bool keep = truthOf(call[2]);
    if (call[1].isNone()) return ops::reshape(op(ops::reshape(x, {x.count()}), 0), Shape(keep ? x.rank() : 0, 1));
    const int64_t axis = toInteger(call[1], "axis");
    return keep ? op(x, axis) : ops::squeeze(op(x, axis), {axis});
  });
}

Function alongAxis(std::string name, Tensor (*op)(const Tensor&, int64_t)) {
  return tensorFunction(std::move(name), {"x", "axis"}, 2,
                        [op](Call call) { return op(asFloat(toTensor(call[0])), toInteger(call[1], "axis")); });
}

Function filledLike(std::string name, double value) {
  return tensorFunction(std::move(name), {"x", "dtype"}, 1, [value](Call call) {
    const Tensor x = toTensor(call[0]);
    return ops::full(x.shape(), value, call[1].isNone() ? x.dtype() : toDType(call[1]));
  });
}

Tensor absMax(const Tensor& x, const Ints& axes, bool keep) { return ops::amax(ops::abs(x), axes, keep); }
Tensor mean(const Tensor& x, const Ints& axes, bool keep) { return ops::mean(asFloat(x), axes, keep); }
Tensor relu(const Tensor& x) {
  const Tensor zero = Tensor::integer(0);
  return ops::where(ops::compare(x, ops::Comparison::LessEqual, zero), zero, x);
}

Tensor astype(Call call) { return ops::cast(toTensor(call[0]), toDType(call[1])).asNumber(false); }

Tensor clip(Call call) {
  if (call[1].isNone() && call[2].isNone()) fail("clip needs a low bound, a high bound or both");
  const auto bound = [&](const Object& value) { return value.isNone() ? Tensor() : toTensor(value, call[0]); };
  return ops::clamp(toTensor(call[0]), bound(call[1]), bound(call[2]));
}

Tensor where(Call call) {
  const Tensor condition = ops::cast(toTensor(call[0]), DType::Bool);
  return ops::where(condition, toTensor(call[1], call[2]), toTensor(call[2], call[1]));
}

Tensor standardDeviation(Call call) {
  const double correction = call[2].isNone() ? 0 : toNumber(call[2], "ddof");
  return ops::standardDeviation(asFloat(toTensor(call[0])), axesOf(call[1]), correction, truthOf(call[3]));
}

Tensor norm(Call call) {
  const double order = call[1].isNone() ? 2 : toNumber(call[1], "ord");
  return ops::vectorNorm(asFloat(toTensor(call[0])), order, axesOf(call[2]), truthOf(call[3]));
}

Tensor meanSquaredError(const Tensor& a, const Tensor& b) {
  const Tensor difference = ops::sub(widened(a), widened(b));
  return ops::cast(ops::mean(ops::mul(difference, difference)), ops::resultType({asFloat(a), asFloat(b)}));
}

Tensor crossEntropy(Call call) {
  const Tensor logits = asFloat(toTensor(call[0]));
  const Tensor labels = toTensor(call[1]).asNumber(false);
  if (logits.rank() == 0) fail("cross_entropy needs logits with an axis of classes");
  const Shape rows(logits.shape().begin(), logits.shape().end() - 1);
  const int64_t count = elementCount(rows);
  const int64_t classes = logits.size(-1);
  if (!isInteger(labels.dtype()) || (labels.shape() != rows && (count != 1 || labels.count() != 1))) {
    throw error("logits of shape {} need integer labels of shape {}, not {}", toString(logits.shape()), toString(rows),
                describe(call[1]))
        .withHint("The classes lie along the last axis of the logits.");
  }

  Ints picked;
  const Ints values = labels.toInts();
  for (int64_t row = 0; row < count; ++row) {
    if (values[row] == kIgnoredLabel) continue;
    if (values[row] < 0 || values[row] >= classes) fail("label {} is outside the {} classes", values[row], classes);
    picked.push_back(row * classes + values[row]);
  }
  const Tensor scores = ops::reshape(ops::logSoftmax(widened(logits), -1), {logits.count()});
  const Tensor places = Tensor::fromInts(picked, {static_cast<int64_t>(picked.size())});
  return ops::cast(ops::neg(ops::mean(ops::indexSelect(scores, 0, places))), logits.dtype());
}

Object length(Call call) {
  const Object& value = call[0];
  if (value.isLeaf() && value.leaf.rank() > 0) return Object::literal(value.leaf.size(0));
  if (const std::string* text = stringIn(value))
    return Object::literal(static_cast<int64_t>(charactersOf(*text).size()));
  if (value.isLeaf() || value.isConstant()) fail("{} has no length", describe(value));
  return Object::literal(static_cast<int64_t>(value.items.size()));
}

std::vector<Function> tensorFunctions() {
  return {
      unary("abs", ops::abs),
      reduction("absmax", absMax),
      reduction("all", ops::all),
      reduction("any", ops::any),
      positionOfExtreme("argmax", ops::argMax),
      positionOfExtreme("argmin", ops::argMin),
      tensorFunction("astype", {"x", "dtype"}, 2, astype),
      tensorFunction("clip", {"x", "low", "high"}, 1, clip),
      tensorFunction("cross_entropy", {"logits", "labels"}, 2, crossEntropy),
      unary("detach", [](const Tensor& x) { return x.detached(); }),
      floatUnary("exp", ops::exp),
      unary("isfinite", ops::isFinite),
      unary("isinf", ops::isInf),
      unary("isnan", ops::isNan),
      {"len", {"x"}, 1, length},
      floatUnary("log", ops::log),
      alongAxis("log_softmax", ops::logSoftmax),
      extreme("max", ops::amax, ops::maximum),
      binary("maximum", ops::maximum),
      reduction("mean", mean),
      extreme("min", ops::amin, ops::minimum),
      binary("minimum", ops::minimum),
      binary("mse", meanSquaredError),
      tensorFunction("norm", {"x", "ord", "axis", "keepdims"}, 1, norm),
      filledLike("ones_like", 1),
      unary("relu", relu),
      floatUnary("sigmoid", ops::sigmoid),
      alongAxis("softmax", ops::softmax),
      floatUnary("sqrt", ops::sqrt),
      tensorFunction("std", {"x", "axis", "ddof", "keepdims"}, 1, standardDeviation),
      reduction("sum", ops::sum),
      floatUnary("tanh", ops::tanh),
      tensorFunction("where", {"condition", "a", "b"}, 3, where),
      filledLike("zeros_like", 0),
  };
}

}  // namespace

std::string Function::usage() const {
  std::vector<std::string> shown = parameters;
  for (size_t i = requiredCount; i < shown.size(); ++i) {
    const std::string& parameter = parameters[i];
    shown[i] += parameter == "keepdims" ? "=False" : parameter == "ddof" ? "=0" : parameter == "ord" ? "=2" : "=None";
  }
  return fmt::format("{}({})", name, join(shown, ", "));
}

const std::vector<Function>& allFunctions() {
  static const std::vector<Function> kFunctions = [] {
    std::vector<Function> functions = tensorFunctions();
    std::ranges::move(stringMethods(), std::back_inserter(functions));
    std::ranges::sort(functions, {}, &Function::name);
    return functions;
  }();
  return kFunctions;
}

}  // namespace hookscope::expression
