#include "core/engine/frame.h"

#include "core/hooks/check.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"

namespace hookscope::engine {
namespace {

/// Holds an edited value to the structure that the graph was traced with.
class Conformer {
 public:
  explicit Conformer(const std::vector<std::string>* obstacles) : obstacles_(obstacles) {}

  void conform(const Object& before, Object& after, const std::string& slot) {
    if (before.isLeaf()) {
      conformLeaf(before.leaf, after, slot);
    } else if (before.isConstant()) {
      const bool isNan = before.constant != before.constant;  // NOLINT(misc-redundant-expression)
      if (!after.isConstant() || (after.constant != before.constant && !isNan))
        throw bakedInError(slot, before.constant);
    } else {
      conformItems(before, after, slot);
    }
  }

 private:
  void conformItems(const Object& before, Object& after, const std::string& slot) {
    if (after.isLeaf() || after.isConstant() || after.items.size() != before.items.size()) {
      throw error("{} must keep its {} item{}, since the model was exported with them", slot, before.items.size(),
                  before.items.size() == 1 ? "" : "s")
          .withHint("Assign to one of them, as in " + slot + "[0].");
    }
    for (size_t i = 0; i < before.items.size(); ++i) {
      const std::string subscript = before.kind == TreeKind::Dict ? "'" + before.keys[i] + "'" : std::to_string(i);
      conform(before.items[i], after.items[i], fmt::format("{}[{}]", slot, subscript));
    }
    after.kind = before.kind;
    after.keys = before.keys;
  }

  void conformLeaf(const Tensor& before, Object& after, const std::string& slot) {
    const size_t position = leaf_++;
    if (after.isLeaf() && after.leaf.isSameAs(before)) return;
    if (obstacles_ != nullptr && !(*obstacles_)[position].empty()) throw obstacleError(slot, (*obstacles_)[position]);
    if (after.isLeaf()) return;
    const Constant& number = after.constant;
    if (after.isNone() || !after.isConstant() || std::holds_alternative<std::string>(number) ||
        std::holds_alternative<DType>(number)) {
      throw error("{} must stay a tensor, since the model was exported with one", slot)
          .withHint("To switch it off, try zeros_like(" + slot + ") or ones_like(" + slot + ").");
    }
    // A number fills the tensor that it replaces.
    const Tensor value = Arguments(Object::list({after}), Object()).input(0);
    after = Object::of(
        before.isNumber() ? value : ops::expand(ops::cast(value.asNumber(false), before.dtype()), before.shape()));
  }

  const std::vector<std::string>* obstacles_;
  size_t leaf_ = 0;
};

void checkGradient(const Object& before, const Object& after) {
  const Tensors old = before.leaves();
  const Tensors edited = after.leaves();
  for (size_t i = 0; i < old.size(); ++i) {
    if (edited[i].dtype() != old[i].dtype()) {
      throw error("the edit makes a {} gradient {}, and a gradient must keep its dtype", nameOf(old[i].dtype()),
                  nameOf(edited[i].dtype()))
          .withHint(fmt::format("End it with grad = astype(grad, '{}').", nameOf(old[i].dtype())));
    }
    if (edited[i].shape() != old[i].shape()) {
      fail("the edit gives a gradient of shape {} the shape {}, and a gradient must keep its shape",
           toString(old[i].shape()), toString(edited[i].shape()));
    }
  }
}

void takeArguments(Scope& scope, Frame& frame) {
  Object& args = scope["args"];
  Object& kwargs = scope.try_emplace("kwargs", frame.kwargs).first->second;
  if (frame.hasFixedArguments) {
    Conformer conformer(frame.call != nullptr ? &frame.call->argumentObstacles : nullptr);
    conformer.conform(frame.args, args, "args");
    // A composite op reads its attributes as it runs, so those are free to change.
    if (frame.call != nullptr || !frame.kwargs.leaves().empty()) conformer.conform(frame.kwargs, kwargs, "kwargs");
  } else if (args.kind != TreeKind::List || args.items.size() != frame.args.items.size()) {
    fail("args must keep its {} items", frame.args.items.size());
  }
  if (kwargs.kind != TreeKind::Dict) fail("kwargs must stay a dict");
  args.keys = frame.args.keys;
  frame.args = std::move(args);
  frame.kwargs = std::move(kwargs);
}

}  // namespace

Scope withFrame(Scope scope, const Frame& frame, Moment moment, bool withKwargs) {
  scope["call"] = Object::literal(int64_t{frame.place.call});
  scope["step"] = Object::literal(int64_t{frame.place.step});
  if (moment != Moment::Before) scope[moment == Moment::After ? "output" : "grad"] = frame.output;
  if (moment != Moment::Gradient) {
    scope["args"] = frame.args;
    if (withKwargs) scope["kwargs"] = frame.kwargs;
  }
  return scope;
}

void applyEdit(const Expression& statements, Scope scope, Moment moment, Frame& frame) {
  statements.run(scope);
  if (moment == Moment::Before) {
    takeArguments(scope, frame);
    return;
  }
  const char* name = moment == Moment::After ? "output" : "grad";
  Object& edited = scope[name];
  const bool hasObstacles = moment == Moment::After && frame.call != nullptr;
  Conformer(hasObstacles ? &frame.call->resultObstacles : nullptr).conform(frame.output, edited, name);
  if (moment == Moment::Gradient) checkGradient(frame.output, edited);
  frame.output = std::move(edited);
}

}  // namespace hookscope::engine
