#include "core/handover/onnx/cast_insertion.h"

#include <algorithm>
#include <cmath>

#include "core/handover/onnx/graph_edit.h"
#include "core/handover/onnx/op_types.h"
#include "core/handover/onnx/writer.h"

namespace hookscope::onnx {
namespace {

using Rule = NodePrecision::Rule;
using Type = std::optional<DType>;

/// A node's inputs, null for an omitted one.
using Operands = std::vector<const Held*>;

Type wider(Type a, Type b) { return a && b ? promoteTypes(*a, *b) : a ? a : b; }

bool fits(double number, DType dtype) {
  const FloatLimits limits = limitsOf(dtype);
  const double size = std::abs(number);
  return size == 0 || !std::isfinite(size) || (size >= limits.smallestNormal && size <= limits.largest);
}

void setAttribute(NodeProto& node, const std::string& name, const Constant& value) {
  std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  node.attributes.push_back({name, Operand::literal(value)});
}

class CastInserter {
 public:
  CastInserter(ModelProto& proto, const Graph& graph, const PrecisionPlan& plan, const ConstantEdits& edits,
               bool emulates)
      : proto_(proto), graph_(graph), plan_(plan), edits_(edits), emulates_(emulates), names_(proto.graph) {}

  std::set<std::string> insert() {
    GraphEdit edit(proto_.graph, nullptr, names_);
    rewrite(edit, &graph_.main);
    edit.finish(fileTypesOf(edit, proto_.graph));
    return std::move(widenedOps_);
  }

 private:
  static std::vector<Type> fileTypesOf(const GraphEdit& edit, const GraphProto& graph) {
    std::vector<Type> types(graph.outputs.size());
    for (size_t i = 0; i < types.size(); ++i) types[i] = edit.output(i).fileType;
    return types;
  }

  /// Without the engine's `region`, every node stays as the file has it.
  void rewrite(GraphEdit& edit, const Region* region) {
    // Node names may repeat, and the engine renames only a Scan's outputs.
    std::unordered_map<std::string, NodeId> ids;
    for (const Step& step : region != nullptr ? region->steps : std::vector<Step>()) {
      if (step.kind != Step::Kind::Run || graph_.nodes[step.index].site == kNoSite) continue;
      const Node& node = graph_.nodes[step.index];
      if (node.type == "Scan") ids["Scan\n" + node.name] = step.index;
      for (const ValueId output : node.outputs) {
        if (output != kNone) ids[graph_.values[output].name] = step.index;
      }
    }
    for (NodeProto& node : edit.takeNodes()) {
      const auto named = std::ranges::find_if_not(node.outputs, &std::string::empty);
      const auto found =
          named == node.outputs.end() ? ids.end() : ids.find(node.type == "Scan" ? "Scan\n" + node.name : *named);
      rewriteNode(edit, std::move(node), found != ids.end() ? found->second : kNone);
    }
  }

  void rewriteNode(GraphEdit& edit, NodeProto node, NodeId id) {
    Operands operands;
    for (const std::string& name : node.inputs) {
      const auto edited = edits_.inputs.find({id, operands.size()});
      operands.push_back(name.empty()                    ? nullptr
                         : edited != edits_.inputs.end() ? &edit.addConstant(name + "_edited", edited->second)
                                                         : &edit.find(name));
    }
    for (auto [entry, end] = edits_.attributes.equal_range(id); entry != end; ++entry)
      setAttribute(node, entry->second.first, entry->second.second);

    const Node::Kind kind = id != kNone ? graph_.nodes[id].kind : Node::Kind::Plain;
    const bool areTypesKnown =
        std::ranges::all_of(operands, [](const Held* held) { return held == nullptr || held->dtype; });
    if (kind == Node::Kind::If) {
      rewriteIf(edit, std::move(node), graph_.nodes[id], operands);
    } else if (kind == Node::Kind::Loop) {
      rewriteLoop(edit, std::move(node), graph_.nodes[id], operands);
    } else if (id != kNone && graph_.nodes[id].op && areTypesKnown && !hasGraphs(node)) {
      rewriteOp(edit, std::move(node), id, std::move(operands));
    } else {
      keepAsInFile(edit, std::move(node), id, operands);
    }
  }

  static bool hasGraphs(const NodeProto& node) {
    return std::ranges::any_of(node.attributes, [](const Attribute& attribute) { return !attribute.graphs.empty(); });
  }

  /// Puts the node back, reading these. Its outputs have the type that ONNX gives them.
  Operands emit(GraphEdit& edit, NodeProto node, NodeId id, const Operands& operands) {
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] != nullptr) node.inputs[i] = operands[i]->name;
    }
    const size_t lead = leadingInputOf(node).value_or(operands.size());
    const Held* leader = lead < operands.size() ? operands[lead] : nullptr;
    Operands results;
    for (const std::string& name : node.outputs) {
      const size_t position = results.size();
      const Value* value = valueOf(id, position);
      Held held{.name = name, .isScalar = value != nullptr && value->shape && value->shape->empty()};
      if (const Type fixed = fixedTypeOf(node, position); fixed || leader == nullptr) {
        held.dtype = fixed ? fixed : value != nullptr ? value->dtype : std::nullopt;
        held.fileType = value != nullptr && value->dtype && node.type == "Cast" ? value->dtype : held.dtype;
      } else {
        held.dtype = leader->dtype;
        held.fileType = leader->fileType;
      }
      const Held* source = isOneOf(node, "Cast") && held.dtype == DType::Float32 ? operands.at(0) : nullptr;
      if (source != nullptr && source->dtype && *source->dtype < DType::Float32) held.narrow = source;
      results.push_back(name.empty() ? nullptr : &edit.define(held));
    }
    edit.append(std::move(node));
    return results;
  }

  const Value* valueOf(NodeId id, size_t output) const {
    if (id == kNone || output >= graph_.nodes[id].outputs.size()) return nullptr;
    const ValueId value = graph_.nodes[id].outputs[output];
    return value == kNone ? nullptr : &graph_.values[value];
  }

  void keepAsInFile(GraphEdit& edit, NodeProto node, NodeId id, Operands operands) {
    for (const Held*& operand : operands) {
      if (operand != nullptr) operand = &GraphEdit::as(*operand, operand->fileType, &node);
    }
    for (Attribute& attribute : node.attributes) {
      for (GraphProto& inner : attribute.graphs) {
        GraphEdit innerEdit(inner, &edit, names_);
        rewrite(innerEdit, nullptr);
        innerEdit.finish(fileTypesOf(innerEdit, inner));
      }
    }
    emit(edit, std::move(node), id, operands);
  }

  bool isStored(NodeId id, size_t position) const {
    const std::vector<Operand>& args = graph_.nodes[id].args.items;
    if (position >= args.size() || !args[position].isLeaf()) return false;
    const ValueRole role = graph_.values[graph_.origin(args[position].leaf)].role;
    return role != ValueRole::Computed && role != ValueRole::Constant;
  }

  /// The dtype in which the engine hands each float operand to the op.
  std::vector<Type> handedTypes(const NodeProto& node, NodeId id, const Operands& operands) const {
    const NodePrecision& precision = plan_.nodes[id];
    if (precision.rule == Rule::Refuse) fail("op {}: {}", node.name, precision.reason);
    const auto isListed = [](const std::vector<size_t>& places, size_t i) { return std::ranges::count(places, i) > 0; };
    std::vector<Type> types(operands.size());
    bool readsFloat32 = false;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == nullptr || !operands[i]->isCastable() || isSetting(node, i)) continue;
      types[i] = operands[i]->dtype;
      if (precision.readsDecoratedWeights && isStored(id, i))
        types[i] = plan_.storedAs[graph_.origin(graph_.nodes[id].args.items[i].leaf)].value_or(*types[i]);
      readsFloat32 = readsFloat32 || (types[i] == DType::Float32 && !isListed(precision.numbers, i) &&
                                      !isListed(precision.normWeights, i));
    }
    const bool promotes = precision.rule == Rule::Widest || precision.rule == Rule::Promote;
    if (precision.rule == Rule::Keep || (precision.rule == Rule::Widest && !readsFloat32)) return types;
    const DType dtype = promotes && readsFloat32 ? DType::Float32 : precision.dtype;
    for (size_t i = 0; i < types.size(); ++i) {
      const bool isSpared = isListed(precision.numbers, i) ||
                            (dtype != DType::Float32 && isListed(precision.normWeights, i)) ||
                            (precision.rule == Rule::CastStored && !isStored(id, i));
      if (types[i] && !isSpared) types[i] = dtype;
    }
    return types;
  }

  /// An ONNX op has one float type. In the engine, a norm's weights and tensors without axes do not widen the result.
  struct Decision {
    Type answer;
    Type compute;  ///< Empty for the file's own types.
  };

  Decision decide(const NodeProto& node, const Operands& operands, const std::vector<Type>& handed) {
    Type withAxes;
    Type widest;
    for (size_t i = 0; i < handed.size(); ++i) {
      if (handed[i] && !operands[i]->isScalar) withAxes = wider(withAxes, handed[i]);
      widest = wider(widest, handed[i]);
    }
    const bool isNorm = node.type.ends_with("Normalization") && !handed.empty() && handed[0];
    Decision decision{isNorm ? handed[0] : withAxes ? withAxes : widest, withAxes ? withAxes : widest};
    if (!decision.compute) return decision;
    for (size_t i = 0; i < handed.size(); ++i) {
      if (!handed[i] || handed[i] == decision.compute) continue;
      if (!fits(GraphEdit::numberOf(*operands[i]).value_or(0), *decision.compute)) decision.compute = widest;
    }
    const bool isLow = isLowPrecision(*decision.compute);
    if (accepts(node, *decision.compute) && !(isLow && emulates_)) return decision;
    if (isLow && !emulates_) widenedOps_.insert(node.type);
    return {decision.answer, accepts(node, DType::Float32) ? Type(DType::Float32) : std::nullopt};
  }

  void rewriteOp(GraphEdit& edit, NodeProto node, NodeId id, Operands operands) {
    if (isOneOf(node, "Shape Size")) {
      emit(edit, std::move(node), id, operands);
      return;
    }
    const NodePrecision& precision = plan_.nodes[id];
    const std::vector<Type> handed = handedTypes(node, id, operands);
    const bool isCast = isOneOf(node, "Cast CastLike");
    const Decision decision = isCast ? Decision() : decide(node, operands, handed);
    for (size_t i = 0; i < operands.size(); ++i) {
      const Held*& operand = operands[i];
      if (operand == nullptr) continue;
      const Type last = isCast ? handed[i] : handed[i] && decision.compute ? decision.compute : operand->fileType;
      if (handed[i] != operand->dtype || handed[i] == last) operand = &GraphEdit::as(*operand, handed[i], &node);
      operand = &GraphEdit::as(*operand, last, &node);
    }
    const Type spelt = fixedTypeOf(node, 0);
    if (node.type == "Cast" && precision.isOverridden && spelt && elementOf(*spelt) == Element::Float)
      setAttribute(node, "to", codeOf(precision.dtype));

    const NodeProto origin{.name = node.name, .metadata = node.metadata};
    const Type answer = precision.isOverridden ? precision.dtype : spelt ? std::nullopt : decision.answer;
    for (const Held* result : emit(edit, std::move(node), id, operands)) {
      if (result != nullptr) edit.rebind(result->name, GraphEdit::as(*result, answer, &origin));
    }
  }

  /// Older opsets pass no bfloat16 into or out of a subgraph.
  static Type crossing(const NodeProto& node, Type dtype) {
    return dtype == DType::BFloat16 && !accepts(node, *dtype) ? DType::Float32 : dtype;
  }

  static GraphProto& graphIn(NodeProto& node, std::string_view attribute) {
    return std::ranges::find(node.attributes, attribute, &Attribute::name)->graphs[0];
  }

  /// The node's outputs are the subgraph's from `first` on.
  static void emitControl(GraphEdit& edit, NodeProto node, const std::vector<Type>& types,
                          const std::vector<Type>& fileTypes, size_t first) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) edit.define({node.outputs[i], types[first + i], fileTypes[first + i]});
    }
    edit.append(std::move(node));
  }

  void rewriteIf(GraphEdit& edit, NodeProto node, const Node& read, const Operands& operands) {
    GraphEdit yes(graphIn(node, "then_branch"), &edit, names_);
    GraphEdit no(graphIn(node, "else_branch"), &edit, names_);
    rewrite(yes, read.regions.data());
    rewrite(no, &read.regions[1]);
    std::vector<Type> fileTypes = fileTypesOf(yes, graphIn(node, "then_branch"));
    std::vector<Type> types(fileTypes.size());
    for (size_t i = 0; i < types.size(); ++i) {
      fileTypes[i] = wider(fileTypes[i], no.output(i).fileType);
      const bool areKnown = yes.output(i).dtype && no.output(i).dtype;
      types[i] = areKnown ? crossing(node, wider(yes.output(i).dtype, no.output(i).dtype)) : fileTypes[i];
    }
    yes.finish(types);
    no.finish(types);
    node.inputs[0] = operands[0]->name;
    emitControl(edit, std::move(node), types, fileTypes, 0);
  }

  /// Where a Loop or a Scan has its states: among its inputs, which are also its body's, and among its body's outputs.
  struct States {
    size_t firstInput;
    size_t firstOutput;
    size_t count;
  };

  static States statesOf(const NodeProto& node) {
    if (node.type == "Loop") return {2, 1, std::max<size_t>(node.inputs.size(), 2) - 2};
    return {0, 0, node.inputs.size() - std::get<int64_t>(node.attribute("num_scan_inputs")->value.constant)};
  }

  /// A state has one type in ONNX: the wider of what goes in and what comes out, unless all its readers round it.
  static bool settleStates(const NodeProto& node, const GraphEdit& body, const Operands& inputs, bool mayNarrow,
                           std::vector<Type>& types) {
    const States states = statesOf(node);
    bool isSettled = true;
    for (size_t k = 0; k < states.count; ++k) {
      const Held& input = *inputs[states.firstInput + k];
      if (!input.isCastable()) continue;
      const Type output = body.output(states.firstOutput + k).dtype.value_or(*input.fileType);
      const Type next = crossing(node, mayNarrow && !body.isReadUncast(input) ? output : wider(input.dtype, output));
      isSettled = isSettled && next == input.dtype;
      types[states.firstInput + k] = next;
    }
    return isSettled;
  }

  void rewriteLoop(GraphEdit& edit, NodeProto node, const Node& read, const Operands& operands) {
    GraphProto& graph = graphIn(node, "body");
    const GraphProto original = graph;
    const States states = statesOf(node);
    std::vector<Type> inputTypes(graph.inputs.size());
    for (size_t i = states.firstInput; i < operands.size(); ++i) inputTypes[i] = crossing(node, operands[i]->dtype);

    std::optional<GraphEdit> body;
    for (bool isFirst = true, isSettled = false; !isSettled; isFirst = false) {
      body.emplace(graph = original, &edit, names_);
      Operands inputs;
      for (const ValueProto& input : original.inputs) {
        const size_t i = inputs.size();
        const Type counter = i == 0 ? DType::Int64 : DType::Bool;
        inputs.push_back(&body->define({input.name, i < states.firstInput ? counter : inputTypes[i],
                                        i < states.firstInput ? counter : operands[i]->fileType,
                                        input.shape && input.shape->empty()}));
      }
      rewrite(*body, read.regions.data());
      isSettled = settleStates(node, *body, inputs, isFirst, inputTypes);
    }

    std::vector<Type> fileTypes = fileTypesOf(*body, graph);
    std::vector<Type> types(fileTypes.size());
    for (size_t i = 0; i < types.size(); ++i) types[i] = crossing(node, body->output(i).dtype);
    for (size_t k = 0; k < states.count; ++k) {
      const Held& initial = *operands[states.firstInput + k];
      types[states.firstOutput + k] =
          initial.dtype ? inputTypes[states.firstInput + k] : fileTypes[states.firstOutput + k];
      fileTypes[states.firstOutput + k] = wider(fileTypes[states.firstOutput + k], initial.fileType);
    }
    body->finish(types);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] != nullptr) node.inputs[i] = GraphEdit::as(*operands[i], inputTypes[i], &node).name;
    }
    emitControl(edit, std::move(node), types, fileTypes, states.firstOutput);
  }

  ModelProto& proto_;
  const Graph& graph_;
  const PrecisionPlan& plan_;
  const ConstantEdits& edits_;
  bool emulates_;
  NameSource names_;
  std::set<std::string> widenedOps_;
};

}  // namespace

std::set<std::string> insertCasts(ModelProto& proto, const Graph& graph, const PrecisionPlan& plan,
                                  const ConstantEdits& edits, bool emulates) {
  return CastInserter(proto, graph, plan, edits, emulates).insert();
}

}  // namespace hookscope::onnx
