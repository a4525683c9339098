#include "core/handover/onnx/constant_edits.h"

#include <algorithm>

#include "core/amp/plan.h"
#include "core/base/text.h"
#include "core/engine/state_dict.h"
#include "core/hooks/expression.h"
#include "core/hooks/expression/values.h"
#include "core/hooks/site_pattern.h"
#include "core/ops/layout.h"
#include "core/tensor/convert.h"

namespace hookscope::onnx {
namespace {

/// A number fills the tensor that it replaces.
Tensor inPlaceOf(const Tensor& old, const Object& edited) {
  const Tensor values = convert(expression::toTensor(edited).asNumber(false), old.dtype());
  return edited.isConstant() ? ops::expand(values, old.shape()) : values;
}

/// In the order in which they run at any one site, and those on weights before those on the ops that read them.
std::vector<HookSpec> editingHooks(const Session& session) {
  std::vector<HookSpec> hooks;
  for (const HookSpec& hook : session.hooks) {
    if (hook.enabled && !trimmed(hook.edit).empty()) hooks.insert(hook.prepend ? hooks.begin() : hooks.end(), hook);
  }
  std::ranges::stable_partition(hooks, [](const HookSpec& hook) { return hook.kind == HookKind::Forward; });
  return hooks;
}

class EditFinder {
 public:
  EditFinder(const Model& model, const Session& session)
      : graph_(model.graph),
        session_(session),
        weights_(weightsOf(model, session)),
        storedAs_(planPrecision(model, session.precision).storedAs) {}

  ConstantEdits find() {
    for (ValueId id = 0; id < graph_.values.size() && !session_.checkpoint.empty(); ++id) {
      const Value& value = graph_.values[id];
      if (weights_.contains(id) && value.role != ValueRole::Constant && isFloat(weights_.dtypeOf(id)))
        edits_.weights[value.name] = weights_.get(id);
    }
    for (const HookSpec& hook : editingHooks(session_)) {
      const ConstantEdits before = edits_;
      try {
        apply(hook);
        edits_.notes.push_back(fmt::format("The edit of hook \"{}\" is applied to the file's constants.", hook.name));
      } catch (const Error& problem) {
        edits_ = before;
        edits_.notes.push_back(fmt::format("Hook \"{}\" is not saved: {}.", hook.name, problem.message()));
      }
    }
    return std::move(edits_);
  }

 private:
  void apply(const HookSpec& hook) {
    if (hook.kind != HookKind::Pre && hook.kind != HookKind::Forward) fail("the file has only the forward pass");
    if (!trimmed(hook.when).empty()) fail("it has a condition");
    const Expression edit = Expression::parseStatements(hook.edit);
    for (const SiteMatch& match : matchSites(*graph_.sites, hook.at)) {
      const auto node = std::ranges::find(graph_.nodes, match.site, &Node::site);
      const auto value = std::ranges::find(graph_.values, match.site, &Value::site);
      const auto valueId = static_cast<ValueId>(value - graph_.values.begin());
      if (hook.kind == HookKind::Pre && node != graph_.nodes.end()) {
        editArguments(edit, static_cast<NodeId>(node - graph_.nodes.begin()));
      } else if (hook.kind == HookKind::Forward && value != graph_.values.end() && weights_.contains(valueId)) {
        editWeight(edit, valueId);
      } else {
        throw computedError();
      }
    }
  }

  static Error computedError() { return Error("it reads or edits what is computed as the model runs"); }

  Tensor weight(ValueId id) const {
    const auto edited = edits_.weights.find(graph_.values[id].name);
    return edited != edits_.weights.end() ? edited->second : weights_.get(id);
  }

  void editWeight(const Expression& edit, ValueId id) {
    for (const NameUse& use : edit.uses({"output"})) {
      if (use.name != "output") throw computedError();
    }
    const Tensor old = weight(id);
    Scope scope{{"output", Object::of(convert(old, storedAs_[id].value_or(old.dtype())))}};
    edit.run(scope);
    edits_.weights[graph_.values[id].name] = inPlaceOf(old, scope["output"]);
  }

  /// `None` for those that are not stored.
  Object storedArguments(NodeId id) const {
    Object args = Object::list();
    args.keys = graph_.nodes[id].args.keys;
    for (const Operand& operand : graph_.nodes[id].args.items) {
      const auto edited = edits_.inputs.find({id, args.items.size()});
      const ValueId source = operand.isLeaf() ? graph_.origin(operand.leaf) : kNone;
      args.items.push_back(edited != edits_.inputs.end() ? Object::of(edited->second)
                           : weights_.contains(source)   ? Object::of(weight(source))
                                                         : Object());
    }
    return args;
  }

  static bool isStored(const Object& args, const NameUse& use) {
    if (use.name != "args" || use.path.empty()) return use.name == "kwargs";
    const auto* position = std::get_if<int64_t>(use.path.data());
    if (position == nullptr) {
      const Object* named = args.find(std::get<std::string>(use.path[0]));
      return named != nullptr && named->isLeaf();
    }
    const int64_t place = *position < 0 ? *position + std::ssize(args.items) : *position;
    return place >= 0 && place < std::ssize(args.items) && args.items[place].isLeaf();
  }

  void editArguments(const Expression& edit, NodeId id) {
    const Object args = storedArguments(id);
    Object kwargs = graph_.nodes[id].kwargs.map([](ValueId) { return Tensor(); });
    for (auto [entry, end] = edits_.attributes.equal_range(id); entry != end; ++entry)
      *kwargs.find(entry->second.first) = Object::literal(entry->second.second);
    for (const NameUse& use : edit.uses({"args", "kwargs"})) {
      if (!isStored(args, use)) throw computedError();
    }
    Scope scope{{"args", args}, {"kwargs", kwargs}};
    edit.run(scope);
    for (size_t i = 0; i < args.items.size(); ++i) {
      const Object& edited = scope["args"].items[i];
      if (args.items[i].isLeaf() && !(edited.isLeaf() && edited.leaf.isSameAs(args.items[i].leaf)))
        edits_.inputs[{id, i}] = inPlaceOf(args.items[i].leaf, edited);
    }
    for (size_t i = 0; i < kwargs.items.size(); ++i) {
      const Object* edited = scope["kwargs"].find(kwargs.keys[i]);
      if (edited == nullptr) fail("it removes the attribute {}", kwargs.keys[i]);
      editAttribute(id, kwargs.keys[i], kwargs.items[i], *edited);
    }
  }

  void editAttribute(NodeId id, const std::string& name, const Object& old, const Object& edited) {
    const auto isSame = [](const Object& a, const Object& b) { return a.kind == b.kind && a.constant == b.constant; };
    if (isSame(old, edited) && std::ranges::equal(old.items, edited.items, isSame)) return;
    if (!expression::isPythonNumber(old)) fail("it edits {}, an attribute that is no number", name);
    if (std::holds_alternative<double>(old.constant)) {
      edits_.attributes.emplace(id, std::pair(name, expression::toNumber(edited, name)));
    } else {
      edits_.attributes.emplace(id, std::pair(name, expression::toInteger(edited, name)));
    }
  }

  const Graph& graph_;
  const Session& session_;
  Weights weights_;
  std::vector<std::optional<DType>> storedAs_;
  ConstantEdits edits_;
};

}  // namespace

ConstantEdits constantEditsOf(const Model& model, const Session& session) { return EditFinder(model, session).find(); }

}  // namespace hookscope::onnx
