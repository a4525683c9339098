#include <algorithm>

#include "core/base/error.h"
#include "core/formats/paddle/lowering.h"
#include "core/ops/layout.h"

// A block can write to the variables around it. Each of those becomes a further state or result of its node.
namespace hookscope::paddle {
namespace {

void append(Names& names, const Names& more) { names.insert(names.end(), more.begin(), more.end()); }

Names allIn(const std::vector<Slot>& slots) {
  Names names;
  for (const Slot& slot : slots) append(names, slot.variables);
  return names;
}

/// The variables further out that a block writes, at any depth, in order.
Names outerWrites(const Block& block) {
  Names written;
  for (const FileOp& op : block.ops) {
    append(written, allIn(op.outputs));
    for (const Block& inner : op.blocks) append(written, outerWrites(inner));
  }
  std::erase_if(written, [&](const std::string& name) { return block.variables.contains(name); });
  return written;
}

const std::string& only(const Names& names, const char* what) {
  if (names.size() != 1) fail("it needs one {}, and has {}", what, names.size());
  return names[0];
}

Tensor stepCount(const Arguments& a) {
  const int64_t steps = a.input(0).size(0);
  for (size_t i = 1; i < a.inputCount(); ++i) {
    if (a.input(i).size(0) != steps) fail("the inputs of `recurrent` have {} and {} steps", steps, a.input(i).size(0));
  }
  return Tensor::fromInts({steps}, {});
}

}  // namespace

Names Lowering::changedBy(const FileOp& op, const Scope& scope) {
  Names changed;
  std::set<std::string> seen;
  for (const Block& block : op.blocks) {
    for (const std::string& name : outerWrites(block)) {
      const Variable& variable = declaration(name, scope);
      if (variable.kind != Variable::Kind::Bookkeeping && seen.insert(name).second) changed.push_back(name);
    }
  }
  return changed;
}

Region Lowering::lowerBranch(const Block& block, const Names& changed, Scope& scope) {
  Region region;
  Scope branch{block, region, &scope};
  lowerOps(branch);
  for (const std::string& name : block.yields) region.outputs.push_back(read(name, branch));
  for (const std::string& name : changed) region.outputs.push_back(readOrEmpty(name, branch));
  return region;
}

void Lowering::lowerIf(const FileOp& op, Node node, Scope& scope) {
  const Names changed = changedBy(op, scope);
  Names results = allIn(op.outputs);
  node.kind = Node::Kind::If;
  node.args.add("cond", Operand::of(read(only(allIn(op.inputs), "condition"), scope)));
  for (const Block& block : op.blocks) {
    if (block.yields.size() != results.size())
      fail("a branch gives {} values for its {} results", block.yields.size(), results.size());
    node.regions.push_back(lowerBranch(block, changed, scope));
  }
  append(results, changed);
  write(results, node, scope);
  add(op, std::move(node), scope);
}

void Lowering::lowerConditionalBlock(const FileOp& op, Node node, Scope& scope) {
  ValueId condition = kNone;
  if (op.flag("is_scalar_condition")) {
    condition = read(only(op.input("Cond"), "condition"), scope);
  } else {
    std::vector<ValueId> inputs;
    for (const std::string& name : op.input("Input")) inputs.push_back(readOrEmpty(name, scope));
    const auto noneIsEmpty = [](const Arguments& a) {
      bool holds = true;
      for (size_t i = 0; i < a.inputCount(); ++i) holds = holds && a.input(i).count() > 0;
      return Tensor::fromInts({holds ? 1 : 0}, {}, DType::Bool);
    };
    condition = addHidden("condition", noneIsEmpty, inputs, scope);
  }
  const Names changed = changedBy(op, scope);
  node.kind = Node::Kind::If;
  node.args.add("cond", Operand::of(condition));
  node.regions = {lowerBranch(op.blocks[0], changed, scope), lowerBranch({}, changed, scope)};
  write(changed, node, scope);
  add(op, std::move(node), scope);
}

/// The body's next input, which `name` holds there unless it is empty.
ValueId Lowering::bindInput(Scope& body, const std::string& name) {
  const ValueId value = body.region.inputs.emplace_back(builder_.addValue({.dtype = declaration(name, body).dtype}));
  if (name.empty()) return value;
  firstValues_.emplace(name, value);
  return body.values[name] = value;
}

void Lowering::lowerWhile(const FileOp& op, Node node, Scope& scope) {
  const Block& block = op.blocks[0];
  Names states = program_.isLegacy ? Names{only(op.input("Condition"), "condition")} : allIn(op.inputs);
  Names results = program_.isLegacy ? Names() : allIn(op.outputs);
  Names next = program_.isLegacy ? states : block.yields;
  if (states.size() != 1 + results.size() || next.size() != states.size() || block.arguments.size() != results.size()) {
    fail("its operands, body and results do not carry the same number of values");
  }
  const Names changed = changedBy(op, scope);
  Names inBody = {"", ""};
  append(inBody, block.arguments);
  for (Names* names : {&states, &results, &next, &inBody}) append(*names, changed);

  node.kind = Node::Kind::Loop;
  node.args = Operand::list({Operand(), Operand::of(read(states[0], scope))});
  for (size_t i = 1; i < states.size(); ++i) node.args.items.push_back(Operand::of(readOrEmpty(states[i], scope)));
  Region region;
  Scope body{block, region, &scope};
  for (const std::string& name : inBody) bindInput(body, name);
  lowerOps(body);
  for (const std::string& name : next) region.outputs.push_back(read(name, body));
  node.regions = {std::move(region)};
  write(results, node, scope);
  add(op, std::move(node), scope);
}

void Lowering::lowerRecurrent(const FileOp& op, Node node, Scope& scope) {
  const Names inputs = op.input("inputs");
  const Names outputs = op.output("outputs");
  const bool hasStates = op.flag("has_states", true);
  const Names initial = hasStates ? op.input("initial_states") : Names();
  const Names before = hasStates ? op.texts("ex_states") : Names();
  const Names after = hasStates ? op.texts("states") : Names();
  if (inputs.empty()) fail("it has no input to step through");
  if (before.size() != initial.size() || after.size() != initial.size())
    fail("its states do not match their initial values");
  const bool isReversed = op.flag("reverse");

  std::vector<ValueId> sequences;
  for (const std::string& name : inputs) sequences.push_back(read(name, scope));
  node.kind = Node::Kind::Loop;
  node.args = Operand::list({Operand::of(addHidden("steps", stepCount, sequences, scope)), Operand()});
  // The outputs grow as the first states, so that they lead the results and a reversed one stays aligned with its
  // input.
  const ValueId noRows = readOrEmpty("", scope);
  node.args.items.insert(node.args.items.end(), outputs.size(), Operand::of(noRows));
  for (const std::string& name : initial) node.args.items.push_back(Operand::of(read(name, scope)));

  Region region;
  Scope body{op.blocks[0], region, &scope};
  const ValueId iteration = bindInput(body, "");
  const ValueId condition = bindInput(body, "");
  std::vector<ValueId> rowsSoFar(outputs.size());
  for (ValueId& rows : rowsSoFar) rows = bindInput(body, "");
  for (const std::string& name : before) bindInput(body, name);
  const auto row = [isReversed](const Arguments& a) {
    const int64_t step = a.input(1).integerAt(0);
    return ops::select(a.input(0), 0, isReversed ? -1 - step : step);
  };
  for (size_t i = 0; i < inputs.size(); ++i)
    body.values[inputs[i]] = addHidden("row", row, {sequences[i], iteration}, body);
  lowerOps(body);
  const auto withRow = [isReversed](const Arguments& a) {
    const Tensor rows = a.input(0);
    const Tensor added = ops::unsqueeze(a.input(1), 0);
    return rows.size(0) == 0 ? added : ops::concat(isReversed ? Tensors{added, rows} : Tensors{rows, added}, 0);
  };
  region.outputs = {condition};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const ValueId rows = addHidden("rows", withRow, {rowsSoFar[i], read(outputs[i], body)}, body);
    region.outputs.push_back(rows);
  }
  for (const std::string& name : after) region.outputs.push_back(read(name, body));
  node.regions = {std::move(region)};

  write(outputs, node, scope);
  node.outputs.insert(node.outputs.end(), initial.size(), kNone);
  recurrentNodes_.push_back(add(op, std::move(node), scope));
}

}  // namespace hookscope::paddle
