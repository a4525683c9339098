#include <algorithm>
#include <utility>

#include "core/engine/forward.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"

namespace hookscope::engine {
namespace {

Tensors inputsFrom(const Arguments& arguments, size_t first) {
  Tensors inputs;
  for (size_t i = first; i < arguments.inputCount(); ++i) inputs.push_back(arguments.input(i));
  return inputs;
}

/// What a loop stacks when its body never ran.
Tensor noRows(const Value& row) {
  Shape shape{0};
  for (const Dimension& axis : row.shape.value_or(std::vector<Dimension>()))
    shape.push_back(std::max<int64_t>(axis.size, 0));
  return ops::zeros(shape, row.dtype.value_or(DType::Float32));
}

}  // namespace

Tensors ForwardPass::runRegion(const Region& region, const Tensors& inputs) {
  if (inputs.size() != region.inputs.size())
    fail("its body takes {} values, not {}", region.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) assign(region.inputs[i], inputs[i]);
  for (size_t step = 0; step < region.steps.size(); ++step) runStep(region, step);
  Tensors outputs;
  for (const ValueId output : region.outputs) outputs.push_back(read(output));
  for (const ValueId value : run_.lifetimes.endingIn(region).back()) values_[value] = {};
  return outputs;
}

Tensors ForwardPass::runIf(const Node& node, const Arguments& arguments) {
  return runRegion(node.regions[arguments.input(0).item() != 0 ? 0 : 1], inputsFrom(arguments, 1));
}

bool ForwardPass::isUnseen(const Region& region) const {
  if (run_.recorder.isWatched() || run_.observer != nullptr || run_.stepper.canBeSteered()) return false;
  const auto hasHooks = [this](SiteId site) {
    const SiteHooks& hooks = *run_.hooks->at(site);
    return !hooks.pre.empty() || !hooks.forward.empty() || !hooks.gradient.empty();
  };
  return std::ranges::none_of(region.steps, [&](Step step) {
    if (step.kind != Step::Kind::Run) return true;
    const Node& node = graph_.nodes[step.index];
    return hasHooks(node.site) || run_.setup.precision.nodes[step.index].rule != NodePrecision::Rule::Keep ||
           std::ranges::any_of(node.outputs, [&](ValueId value) { return hasHooks(graph_.values[value].site); });
  });
}

Tensors ForwardPass::runLoop(const Node& node, const Arguments& arguments) {
  if (node.op && isUnseen(node.regions[0])) {
    if (Tensors results = node.op->run(arguments); !results.empty()) return results;
  }
  constexpr int64_t kMostIterations = 10'000'000;
  const Region& body = node.regions[0];
  const Tensor tripCount = arguments.optionalInput(0);
  const bool hasCondition = arguments.optionalInput(1).defined();
  Tensor condition = hasCondition ? arguments.input(1) : Tensor::fromInts({1}, {}, DType::Bool);
  Tensors states = inputsFrom(arguments, 2);
  const size_t firstRow = 1 + states.size();
  if (body.outputs.size() < firstRow)
    fail("its body gives {} values, and needs at least {}", body.outputs.size(), firstRow);
  std::vector<Tensors> rows(body.outputs.size() - firstRow);

  for (int64_t i = 0; (!tripCount.defined() || i < tripCount.integerAt(0)) && (!hasCondition || condition.item() != 0);
       ++i) {
    if (i == kMostIterations) fail("it has not ended after {} iterations", kMostIterations);
    run_.stepper.isDueAt(static_cast<int>(openCalls_.size()));  // Lets even an empty body be cancelled.
    states.insert(states.begin(), {Tensor::fromInts({i}, {}), condition});
    const Tensors results = runRegion(body, states);
    condition = results[0];
    states.assign(results.begin() + 1, results.begin() + firstRow);
    for (size_t k = 0; k < rows.size(); ++k) rows[k].push_back(results[firstRow + k]);
  }
  for (size_t k = 0; k < rows.size(); ++k) {
    states.push_back(rows[k].empty() ? noRows(graph_.values[body.outputs[firstRow + k]]) : ops::stack(rows[k], 0));
  }
  return states;
}

Tensors ForwardPass::runComposite(const Node& node, const Arguments& arguments, Tensors inputs, CastLoss& rounding) {
  inputs.resize(node.regions[0].inputs.size());  // A hook may have added a tensor kwarg, which only the node has.
  Tensors floats = inputs;
  std::erase_if(floats, [](const Tensor& input) { return !isFloat(input.dtype()) || input.isNumber(); });
  const DType dtype = floats.empty() ? DType::Float32 : ops::resultType(floats);
  for (Tensor& input : inputs) {
    if (isLowPrecision(input.dtype())) input = ops::cast(input, DType::Float32);
  }
  const Arguments* outer = std::exchange(composite_, &arguments);
  Tensors results = runRegion(node.regions[0], inputs);
  composite_ = outer;
  for (Tensor& result : results) {
    if (isLowPrecision(dtype) && result.dtype() == DType::Float32) result = run_.caster.cast(result, dtype, rounding);
  }
  return results;
}

}  // namespace hookscope::engine
