#include "core/formats/paddle/lowering.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"

namespace hookscope::paddle {
namespace {

Value valueOf(const Variable& variable, const std::string& name) {
  Value value{.name = name, .dtype = variable.dtype};
  if (!variable.shape) return value;
  value.shape.emplace();
  for (const int64_t size : *variable.shape) value.shape->push_back({.size = size, .symbol = size < 0 ? "?" : ""});
  return value;
}

/// What a `full` or `full_int_array` holds, if it can stand for an attribute.
std::optional<Operand> constantOf(const FileOp& op) {
  const Operand* value = op.attributes.find("value");
  if (value == nullptr || op.outputs.size() != 1 || op.outputs[0].variables.size() != 1) return std::nullopt;
  if (op.type == "pd_op.full_int_array") return *value;
  const Operand* shape = op.attributes.find("shape");
  const Operand* dtype = op.attributes.find("dtype");
  if (op.type != "pd_op.full" || shape == nullptr || dtype == nullptr) return std::nullopt;
  if (std::ranges::any_of(shape->items, [](const Operand& size) { return size.constant != Constant(int64_t{1}); })) {
    return std::nullopt;
  }
  const auto* number = std::get_if<double>(&value->constant);
  const auto* type = std::get_if<DType>(&dtype->constant);
  const bool isWhole = number != nullptr && type != nullptr && isInteger(*type) && std::abs(*number) < 0x1p63;
  return isWhole ? Operand::literal(static_cast<int64_t>(*number)) : *value;
}

bool runsInTrainMode(const FileOp& op) {
  if (op.flag("is_test", true) || op.flag("use_global_stats")) return false;
  return op.plainType.find("batch_norm") != std::string::npos || op.plainType.starts_with("dropout") ||
         op.plainType.starts_with("fused_");
}

/// The same op, with `change` made to its first result.
std::shared_ptr<const Op> withFirstResult(const Op& op, std::function<Tensor(const Tensor&, const Arguments&)> change) {
  Op changed = op;
  changed.run = [run = op.run, change = std::move(change)](const Arguments& a) {
    Tensors results = run(a);
    if (!results.empty()) results[0] = change(results[0], a);
    return results;
  };
  return std::make_shared<const Op>(std::move(changed));
}

}  // namespace

Lowering::Lowering(const Program& program, GraphBuilder& builder)
    : program_(program), builder_(builder), top_{program.main, main_} {}

ValueId Lowering::defineInput(const std::string& variable, const std::string& shownName, ValueRole role) {
  Value value = valueOf(declaration(variable, top_), shownName);
  value.role = role;
  const ValueId id = firstValues_[variable] = top_.values[variable] = builder_.addValue(std::move(value));
  if (role == ValueRole::Input) main_.inputs.push_back(id);
  ++writeCounts_[variable];
  ++writesSoFar_[variable];
  return id;
}

void Lowering::lowerProgram() {
  findFoldedConstants();
  // A model that was saved under no_grad has the flag on everything, which says nothing of its source.
  trustsGradientFlags_ = std::ranges::any_of(program_.outputs, [&](const std::string& name) {
    const Variable& output = declaration(name, top_);
    return !output.stopsGradient && isFloat(output.dtype.value_or(DType::Bool));
  });
  lowerOps(top_);
  for (const std::string& name : program_.outputs) main_.outputs.push_back(read(name, top_));
  builder_.graph().main = std::move(main_);
}

ValueId Lowering::valueWithId(const std::string& id) const {
  auto found = firstValues_.find(id);
  if (found == firstValues_.end() && program_.synonyms.contains(id))
    found = firstValues_.find(program_.synonyms.at(id));
  return found == firstValues_.end() ? kNone : found->second;
}

void Lowering::findFoldedConstants() {
  std::set<std::string> asTensors(program_.outputs.begin(), program_.outputs.end());
  forEachOp(program_.main, [&](const FileOp& op) {
    if (std::optional<Operand> constant = constantOf(op)) folded_[op.outputs[0].variables[0]] = std::move(*constant);
    for (const Block& block : op.blocks) asTensors.insert(block.yields.begin(), block.yields.end());
    const BoundOp bound = bindOp(op, program_.isLegacy);
    for (const BoundOp::Input& input : bound.inputs) {
      (input.isAttribute ? everRead_ : asTensors).insert(input.slot->variables.begin(), input.slot->variables.end());
    }
    if (!op.blocks.empty() && program_.isLegacy) return;
    for (const std::string& name : bound.results) ++writeCounts_[name];
  });
  std::erase_if(folded_,
                [&](const auto& entry) { return asTensors.contains(entry.first) || !everRead_.contains(entry.first); });
  everRead_.merge(asTensors);
}

void Lowering::lowerOps(Scope& scope) {
  int position = 0;
  for (const FileOp& op : scope.block.ops) {
    try {
      lowerOp(op, scope);
    } catch (Error& problem) {
      throw problem.within(fmt::format("op {} ({})", position, op.type));
    }
    ++position;
  }
}

void Lowering::lowerOp(const FileOp& op, Scope& scope) {
  std::string_view stem = op.plainType;
  if (stem.ends_with('_')) stem.remove_suffix(1);
  Node node{.name = fmt::format("{}_{}", stem, opCounts_[std::string(stem)]++), .type = op.type};
  // Checks and plumbing that give no tensor.
  const bool isIdle =
      stem == "assert" || stem == "Assert" || op.type == "cf.stack_create" || op.type == "cf.tuple_push";
  if (isIdle || folded_.contains(op.id)) return;

  if (op.type == "pd_op.if" && op.blocks.size() == 2) {
    lowerIf(op, std::move(node), scope);
  } else if (op.type.starts_with("conditional_block") && op.blocks.size() == 1) {
    lowerConditionalBlock(op, std::move(node), scope);
  } else if (op.plainType == "while" && op.blocks.size() == 1) {
    lowerWhile(op, std::move(node), scope);
  } else if (op.type == "recurrent" && op.blocks.size() == 1) {
    lowerRecurrent(op, std::move(node), scope);
  } else {
    lowerPlainOp(op, std::move(node), scope);
  }
}

Operand Lowering::operandFor(const Slot& slot, Scope& scope) {
  Operand items = Operand::list();
  for (const std::string& name : slot.variables) {
    if (declaration(name, scope).kind == Variable::Kind::Bookkeeping) continue;
    items.items.push_back(folded_.contains(name) ? folded_[name] : Operand::of(read(name, scope)));
  }
  if (slot.isList) return items;
  return items.items.empty() ? Operand() : items.items[0];
}

void Lowering::lowerPlainOp(const FileOp& op, Node node, Scope& scope) {
  BoundOp bound = bindOp(op, program_.isLegacy);
  const auto isReadButNotComputed = [&](const std::string& name) {
    return everRead_.contains(name) && std::ranges::count(bound.results, name) == 0 && find(name, scope) == kNone &&
           declaration(name, scope).kind == Variable::Kind::Tensor;
  };
  if (std::ranges::any_of(
          op.outputs, [&](const Slot& slot) { return std::ranges::any_of(slot.variables, isReadButNotComputed); })) {
    bound = bindAsSpelled(op);
  }

  node.kwargs = std::move(bound.attributes);
  for (const BoundOp::Input& input : bound.inputs) {
    // A legacy write to a tensor array names it only as its result.
    const bool isArray = op.type == "write_to_array" && input.name == "array";
    Operand operand = operandFor(isArray ? Slot{.variables = bound.results} : *input.slot, scope);
    if (!input.isAttribute || !operand.isNone())
      (input.isAttribute ? node.kwargs : node.args).add(input.name, std::move(operand));
  }
  while (!node.args.items.empty() && node.args.items.back().isNone()) {
    node.args.items.pop_back();
    node.args.keys.pop_back();
  }
  node.noGradient = cutsGradient(op, bound, scope);
  node.inPlace = op.isInPlace && op.plainType != "assign_out_" && op.plainType != "array_write_";
  isTraining_ = isTraining_ || runsInTrainMode(op);
  write(bound.results, node, scope);

  if (bound.spelling != nullptr && bound.spelling->expand) {
    bound.spelling->expand(node, builder_);
  } else if (bound.spelling != nullptr) {
    node.op = bound.spelling->op;
    fitResults(op, node);
  }
  add(op, std::move(node), scope);
}

// Paddle also sets the flag wherever no input has a gradient. Only where one has does it show what the source asked
// for.
bool Lowering::cutsGradient(const FileOp& op, const BoundOp& bound, const Scope& scope) const {
  if (!trustsGradientFlags_ || op.isInPlace || bound.results.empty()) return false;
  const auto isPlainFloat = [&](const std::string& name) {
    const Variable& variable = declaration(name, scope);
    const auto writes = writeCounts_.find(name);
    return variable.kind == Variable::Kind::Tensor && isFloat(variable.dtype.value_or(DType::Bool)) &&
           (writes == writeCounts_.end() || writes->second == 1);
  };
  const auto stops = [&](const std::string& name) { return declaration(name, scope).stopsGradient; };
  if (!isPlainFloat(bound.results[0]) || !std::ranges::all_of(bound.results, stops)) return false;
  return std::ranges::any_of(bound.inputs, [&](const BoundOp::Input& input) {
    return std::ranges::any_of(input.slot->variables,
                               [&](const std::string& name) { return isPlainFloat(name) && !stops(name); });
  });
}

void Lowering::fitResults(const FileOp& op, Node& node) {
  if (node.outputs.empty()) return;
  const Value& result = builder_.graph().values[node.outputs[0]];
  // Before version 2.5 Paddle had no 0-d tensors.
  if (program_.isLegacy && result.shape && result.shape->size() == 1 && result.shape->front().size == 1) {
    node.op = withFirstResult(
        *node.op, [](const Tensor& x, const Arguments&) { return x.rank() == 0 ? ops::reshape(x, {1}) : x; });
  }
  if (op.isAlias) node.op = std::make_shared<const Op>(Op{.canonical = "alias", .run = node.op->run});
  if (const ValueId source = valueWithId(op.dtypeSource); source != kNone) {
    node.args.add("dtype_of", Operand::of(source));
    const auto convert = [](const Tensor& x, const Arguments& a) { return ops::cast(x, a["dtype_of"].dtype()); };
    const Op cast{.canonical = "type_as", .run = [](const Arguments& a) { return Tensors{a["x"]}; }};
    node.op = withFirstResult(op.plainType == "cast" ? cast : *node.op, convert);
  }
}

const Variable& Lowering::declaration(const std::string& name, const Scope& scope) {
  for (const Scope* around = &scope; around != nullptr; around = around->outer) {
    if (const auto found = around->block.variables.find(name); found != around->block.variables.end())
      return found->second;
  }
  static const Variable kUndeclared;
  return kUndeclared;
}

ValueId Lowering::find(const std::string& name, const Scope& scope) {
  for (const Scope* around = &scope; around != nullptr; around = around->outer) {
    if (const auto found = around->values.find(name); found != around->values.end()) return found->second;
  }
  return kNone;
}

ValueId Lowering::read(const std::string& name, Scope& scope) {
  if (find(name, scope) == kNone && declaration(name, scope).kind != Variable::Kind::TensorArray) {
    fail("\"{}\" is read before anything computes it", name);
  }
  return readOrEmpty(name, scope);
}

ValueId Lowering::readOrEmpty(const std::string& name, Scope& scope) {
  if (const ValueId value = find(name, scope); value != kNone) return value;
  const DType dtype = declaration(name, scope).dtype.value_or(DType::Float32);
  return addHidden("empty", [dtype](const Arguments&) { return ops::zeros({0}, dtype); }, {}, scope);
}

// PIR has no names for values, so they take their op's. A legacy variable's later values are `NAME@1`, `NAME@2`, ….
void Lowering::write(const Names& names, Node& node, Scope& scope) {
  for (const std::string& name : names) {
    const int earlier = writesSoFar_[name]++;
    std::string shown = earlier == 0 ? name : fmt::format("{}@{}", name, earlier);
    if (!program_.isLegacy)
      shown = names.size() == 1 ? node.name : fmt::format("{}.{}", node.name, node.outputs.size());
    node.outputs.push_back(scope.values[name] = builder_.addValue(valueOf(declaration(name, scope), shown)));
    firstValues_.emplace(name, node.outputs.back());
  }
}

NodeId Lowering::add(const FileOp& op, Node node, Scope& scope) {
  if (op.isInPlace && !node.outputs.empty()) firstValues_[op.id] = node.outputs[0];
  // Paddle writes `batch_norm_` for `batch_norm`, which leaves its input alone.
  const std::string plainType =
      op.isInPlace || !op.plainType.ends_with('_') ? op.plainType : op.plainType.substr(0, op.plainType.size() - 1);
  const Step step = builder_.addNode(std::move(node), {op.calls, lowerCase(plainType), op.source});
  scope.region.steps.push_back(step);
  if (op.calls.empty() && !op.holder.empty()) holders_[step.index] = op.holder;
  return step.index;
}

ValueId Lowering::addHidden(const std::string& purpose, std::function<Tensor(const Arguments&)> run,
                            const std::vector<ValueId>& args, Scope& scope) {
  const ValueId result = builder_.addValue({});
  const Op op{.canonical = "alias", .run = [run = std::move(run)](const Arguments& a) { return Tensors{run(a)}; }};
  Node node{.name = purpose,
            .type = purpose,
            .op = std::make_shared<const Op>(op),
            .args = Operand::listOf(args),
            .outputs = {result}};
  scope.region.steps.push_back(builder_.addNode(std::move(node), {.isHidden = true}));
  return result;
}

}  // namespace hookscope::paddle
