#include "core/handover/report/spellings.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/base/text.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/tensor/convert.h"

namespace hookscope::report {
namespace {

using onnx::floatAttribute;
using onnx::intAttribute;
using Writer = CutWriter;

/// By name, since a .pt2 file has a Python number among the attributes.
Tensor left(const Writer& w) { return w.arguments()[firstOf(w.arguments(), {"x", "self"})]; }
Tensor right(const Writer& w) { return w.arguments()[firstOf(w.arguments(), {"y", "exponent", "other"})]; }

/// A legacy Paddle op's `axis` says where the axes of the operand with fewer of them begin.
Name aligned(Writer& w, const Tensor& side) {
  Shape shape = side.shape();
  const int64_t axis = w.arguments().integer("axis", -1);
  if (axis < 0 || std::ssize(shape) + axis >= w.result().rank()) return w.operand(side);
  shape.resize(w.result().rank() - axis, 1);
  return w.reshape(w.operand(side), shape);
}

Spelling binary(const char* type) {
  return [type](Writer& w) {
    return w.node(type, {aligned(w, left(w)), scaled(w, aligned(w, right(w)), w.arguments().number("alpha", 1))});
  };
}

/// Paddle's `scale` goes by this name too.
Name multiply(Writer& w) {
  const Arguments& a = w.arguments();
  if (!a.has("scale")) return binary("Mul")(w);
  const double bias = a.number("bias", 0);
  const auto shifted = [&](const Name& x) { return bias == 0 ? x : w.node("Add", {x, w.number(bias)}); };
  const double factor = a.number("scale");
  return a.flag("bias_after_scale", true) ? shifted(scaled(w, w.input(0), factor))
                                          : scaled(w, shifted(w.input(0)), factor);
}

Name clamp(Writer& w) {
  const auto bound = [&](const Name& x, const char* type, const char* name) {
    return w.arguments().has(name) ? w.node(type, {x, w.operand(w.arguments()[name])}) : x;
  };
  return bound(bound(w.input(0), "Max", "min"), "Min", "max");
}

Name clip(Writer& w, const Name& x, double low, double high) {
  return w.node("Clip", {x, w.number(low), w.number(high)});
}

Name square(Writer& w, const Name& x) { return w.node("Mul", {x, x}); }

void addArithmetic(Spellings& spellings) {
  spellings.add("add", binary("Add"));
  spellings.add("sub subtract", binary("Sub"));
  spellings.add("mul multiply", multiply);
  spellings.add("div divide true_divide", binary("Div"));
  spellings.add("maximum", binary("Max"));
  spellings.add("minimum", binary("Min"));
  spellings.add("rsub", [](Writer& w) { return w.node("Sub", {w.operand(right(w)), w.input(0)}); });
  spellings.add("pow", binary("Pow"));
  spellings.add("square", [](Writer& w) { return square(w, w.input(0)); });
  spellings.add("clamp clip clamp_min clamp_max", clamp);
  spellings.add("where", [](Writer& w) {
    return w.node("Where", {w.operand(w.arguments().input(0), DType::Bool), w.operand(left(w)), w.operand(right(w))});
  });
  spellings.add("masked_fill", [](Writer& w) {
    return w.node("Where",
                  {w.operand(w.arguments()["mask"], DType::Bool), w.operand(w.arguments()["value"]), w.input(0)});
  });
  for (const auto& [name, type] :
       {std::pair{"eq", "Equal"}, {"lt", "Less"}, {"le", "LessOrEqual"}, {"gt", "Greater"}, {"ge", "GreaterOrEqual"}}) {
    spellings.add(name, [type = type](Writer& w) {
      const Tensors sides{left(w), right(w)};
      const DType dtype = promoteTypes(ops::resultType(sides), DType::Int64);
      return w.node(type, {w.operand(sides[0], dtype), w.operand(sides[1], dtype)});
    });
  }
}

void addFunctions(Spellings& spellings) {
  for (const std::string_view type :
       split("Abs Neg Exp Log Sqrt Reciprocal Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Sign "
             "Floor Ceil Round Relu Sigmoid Softplus Softsign HardSwish Mish Selu",
             ' ')) {
    spellings.add(lowerCase(type), [type](Writer& w) { return w.node(std::string(type), {w.input(0)}); });
  }
  spellings.add("rsqrt", [](Writer& w) { return w.node("Reciprocal", {w.node("Sqrt", {w.input(0)})}); });
  spellings.add("log1p", [](Writer& w) { return w.node("Log", {w.node("Add", {w.input(0), w.number(1)})}); });
  spellings.add("expm1", [](Writer& w) { return w.node("Sub", {w.node("Exp", {w.input(0)}), w.number(1)}); });
  spellings.add("log2", [](Writer& w) { return scaled(w, w.node("Log", {w.input(0)}), std::numbers::log2e); });
  spellings.add("log10", [](Writer& w) { return scaled(w, w.node("Log", {w.input(0)}), std::numbers::log10e); });
  spellings.add("clone contiguous alias detach dropout lift_fresh lift_fresh_copy",
                [](Writer& w) { return w.input(0); });
}

Name gelu(Writer& w) {
  const Object* form = w.arguments().find("approximate");
  const Name x = w.input(0);
  Name curve;
  if (form != nullptr && (form->constant == Constant(true) || form->constant == Constant(std::string("tanh")))) {
    const Name cubic = w.node("Add", {x, scaled(w, w.node("Mul", {square(w, x), x}), 0.044715)});
    curve = w.node("Tanh", {scaled(w, cubic, std::sqrt(2 / std::numbers::pi))});
  } else {
    curve = w.node("Erf", {scaled(w, x, 1 / std::numbers::sqrt2)});
  }
  return w.node("Mul", {scaled(w, x, 0.5), w.node("Add", {curve, w.number(1)})});
}

void addActivations(Spellings& spellings) {
  spellings.add("gelu", gelu);
  spellings.add("silu", [](Writer& w) {
    const Name x = w.input(0);
    return w.node("Mul", {x, w.node("Sigmoid", {x})});
  });
  spellings.add("log_sigmoid",
                [](Writer& w) { return w.node("Neg", {w.node("Softplus", {w.node("Neg", {w.input(0)})})}); });
  spellings.add("leaky_relu", [](Writer& w) {
    return w.node("LeakyRelu", {w.input(0)}, {floatAttribute("alpha", w.arguments().number("negative_slope", 0.01))});
  });
  spellings.add("elu", [](Writer& w) {
    return w.node("Elu", {w.input(0)}, {floatAttribute("alpha", w.arguments().number("alpha", 1))});
  });
  spellings.add("hardsigmoid", [](Writer& w) {
    return w.node("HardSigmoid", {w.input(0)}, {floatAttribute("alpha", w.arguments().number("slope", 1 / 6.0))});
  });
  spellings.add("relu6", [](Writer& w) { return clip(w, w.input(0), 0, 6); });
  spellings.add("hardtanh", [](Writer& w) {
    const Arguments& a = w.arguments();
    return clip(w, w.input(0), a.number(firstOf(a, {"t_min", "min_val"}), -1),
                a.number(firstOf(a, {"t_max", "max_val"}), 1));
  });
}

Ints reducedAxes(const Arguments& a) {
  const bool isWhole = a.flag("reduce_all", false) || a.flag("asvector", false);
  Ints axes = isWhole ? Ints() : a.ints(firstOf(a, {"dim", "axis"}), Ints());
  if (axes.empty()) {
    axes.resize(a.input(0).rank());
    std::iota(axes.begin(), axes.end(), 0);
  }
  return axes;
}

Name reduceAsAsked(Writer& w, const char* type, const Name& x) {
  const bool keepsAxes = w.result().rank() == w.arguments().input(0).rank();
  return w.node(type, {x, w.ints(reducedAxes(w.arguments()))}, {intAttribute("keepdims", keepsAxes ? 1 : 0)});
}

Spelling reduction(const char* type) {
  return [type](Writer& w) { return reduceAsAsked(w, type, w.input(0)); };
}

/// `max` and `min` compare two tensors, or reduce one.
Spelling extreme(const char* ofTwo, const char* ofOne) {
  return [ofTwo, ofOne](Writer& w) { return (w.arguments().has("other") ? binary(ofTwo) : reduction(ofOne))(w); };
}

Name variance(Writer& w) {
  const Arguments& a = w.arguments();
  const Name x = w.input(0);
  const Name deviation = w.node("Sub", {x, reduceOver(w, "ReduceMean", x, reducedAxes(a))});
  const double count = static_cast<double>(a.input(0).count()) / static_cast<double>(w.result().count());
  return scaled(w, reduceAsAsked(w, "ReduceSumSquare", deviation),
                1 / (count - a.number("correction", a.flag("unbiased", true) ? 1 : 0)));
}

void addReductions(Spellings& spellings) {
  spellings.add("sum", reduction("ReduceSum"));
  spellings.add("mean", reduction("ReduceMean"));
  spellings.add("prod", reduction("ReduceProd"));
  spellings.add("amax", reduction("ReduceMax"));
  spellings.add("amin", reduction("ReduceMin"));
  spellings.add("logsumexp", reduction("ReduceLogSumExp"));
  spellings.add("max", extreme("Max", "ReduceMax"));
  spellings.add("min", extreme("Min", "ReduceMin"));
  spellings.add("var", variance);
  spellings.add("std", [](Writer& w) { return w.node("Sqrt", {variance(w)}); });
  spellings.add("linalg_vector_norm linalg_norm norm frobenius_norm", [](Writer& w) {
    const double order = w.arguments().number(firstOf(w.arguments(), {"ord", "p", "porder"}), 2);
    if (order != 1 && order != 2) fail("ONNX has no norm of order {}", order);
    return reduction(order == 1 ? "ReduceL1" : "ReduceL2")(w);
  });
  spellings.add("cumsum", [](Writer& w) {
    const int64_t axis = w.arguments().integer(firstOf(w.arguments(), {"dim", "axis"}));
    return w.node("CumSum", {w.input(0), w.constant(Tensor::fromInts({axis}, {}))});
  });
}

/// What a creating op gives before it is rounded: the same call, asked for float32.
Tensor unroundedResult(const Writer& w) {
  if (!isLowPrecision(w.result().dtype())) return w.result();
  Object args = w.op().castArgs;
  Object kwargs = w.op().castKwargs;
  if (args.find("dtype") == nullptr && kwargs.find("dtype") == nullptr) kwargs.add("dtype", {});
  *(args.find("dtype") != nullptr ? args : kwargs).find("dtype") = Object::literal(DType::Float32);
  return convert(w.op().node->op->run(Arguments(args, kwargs)).front(), DType::Float32);
}

void addCreating(Spellings& spellings) {
  spellings.add("arange linspace", [](Writer& w) { return w.constant(unroundedResult(w)); });
  spellings.add("full full_like new_full scalar_tensor zeros zeros_like new_zeros ones ones_like new_ones",
                [](Writer& w) {
                  const Tensor whole = unroundedResult(w);
                  if (whole.count() <= 1) return w.constant(whole);
                  return w.node("Expand", {w.constant(whole.viewAs({}, {}, whole.offset())), w.ints(whole.shape())});
                });
  spellings.add("cat concat", [](Writer& w) {
    const Arguments& a = w.arguments();
    onnx::Names parts;
    for (const Tensor& part : a.tensors(firstOf(a, {"tensors", "x"}))) {
      if (part.count() > 0) parts.push_back(w.operand(part));
    }
    return w.node("Concat", parts, {intAttribute("axis", a.integer(firstOf(a, {"dim", "axis"}), 0))});
  });
}

/// The order of axes that makes `view` of `whole`, or nothing if it is no transpose.
std::optional<Ints> permutationOf(const Tensor& view, const Tensor& whole) {
  if (view.storage() != whole.storage() || view.rank() != whole.rank() || view.count() != whole.count()) return {};
  Ints order;
  for (int axis = 0; axis < view.rank(); ++axis) {
    for (int from = 0; from < whole.rank() && std::ssize(order) == axis; ++from) {
      const bool isAlike = view.size(axis) == whole.size(from) &&
                           (view.size(axis) == 1 || view.strides()[axis] == whole.strides()[from]);
      if (isAlike && std::ranges::count(order, from) == 0) order.push_back(from);
    }
  }
  return std::ssize(order) == view.rank() ? std::optional(order) : std::nullopt;
}

/// An op that only moves the elements of its first input is spelt by where it moves their positions.
onnx::Names spellMoving(Writer& w) {
  const Tensor positions = ops::positions(w.arguments().input(0).shape());
  Object args = w.op().castArgs;
  args.items[0] = Object::of(positions);
  const Tensors moved = w.op().node->op->run(Arguments(args, w.op().castKwargs));
  const Name x = w.input(0);
  onnx::Names results;
  for (size_t i = 0; i < std::min(moved.size(), w.op().results.size()); ++i) {
    const Tensor& view = moved[i];
    if (view.storage() == positions.storage() && view.isContiguous() && view.count() == positions.count()) {
      results.push_back(w.reshape(x, view.shape()));
    } else if (const std::optional<Ints> order = permutationOf(view, positions)) {
      results.push_back(w.node("Transpose", {x}, {onnx::intsAttribute("perm", *order)}));
    } else if (w.op().node->op->canonical.starts_with("expand")) {
      results.push_back(w.node("Expand", {x, w.ints(view.shape())}));
    } else {
      results.push_back(w.node("Gather", {w.reshape(x, {-1}), w.constant(convert(view, DType::Int32))}));
    }
  }
  return results;
}

const Spellings& allSpellings() {
  static const Spellings all = [] {
    Spellings spellings;
    for (const auto add :
         {addArithmetic, addFunctions, addActivations, addReductions, addCreating, addNetworkSpellings})
      add(spellings);
    return spellings;
  }();
  return all;
}

}  // namespace

void Spellings::add(std::string_view names, const Spelling& spelling) {
  for (const std::string_view name : split(names, ' ')) byName_.emplace(name, spelling);
}

const Spelling* Spellings::find(const std::string& name) const {
  const auto found = byName_.find(name);
  return found == byName_.end() ? nullptr : &found->second;
}

onnx::Names spellOp(CutWriter& writer) {
  const Op& op = *writer.op().node->op;
  if (const Spelling* spelling = allSpellings().find(op.canonical)) {
    // ONNX's arithmetic takes fewer dtypes than the frameworks' does.
    const DType dtype = writer.result().dtype();
    const char* names = dtype == DType::Bool ? "eq lt le gt ge" : "add sub mul arange cumsum sum";
    if (!isFloat(dtype) && !isAmong(op.canonical, names))
      fail("Hookscope has no ONNX form of it for {}", nameOf(dtype));
    return {(*spelling)(writer)};
  }
  const bool moves = isAmong(op.canonical,
                             "reshape view flatten squeeze unsqueeze permute expand expand_as slice split unbind flip "
                             "roll tile repeat repeat_interleave index index_select gather");
  if (!op.isView && !moves) fail("Hookscope has no ONNX form of it");
  return spellMoving(writer);
}

std::string_view firstOf(const Arguments& arguments, std::initializer_list<std::string_view> names) {
  return *std::find_if(names.begin(), names.end() - 1, [&](std::string_view name) { return arguments.has(name); });
}

Name reduceOver(CutWriter& writer, const std::string& type, const Name& x, const Ints& axes) {
  return writer.node(type, {x, writer.ints(axes)});
}

Name scaled(CutWriter& writer, const Name& x, double factor) {
  return factor == 1 ? x : writer.node("Mul", {x, writer.number(factor)});
}

}  // namespace hookscope::report
