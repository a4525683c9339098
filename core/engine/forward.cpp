#include "core/engine/forward.h"

#include <algorithm>

#include "core/base/cache.h"
#include "core/base/stopwatch.h"
#include "core/base/text.h"
#include "core/ops/straight_through.h"

namespace hookscope::engine {
namespace {

Tensors leavesOf(const Object& args, const Object& kwargs) {
  Tensors leaves = args.leaves();
  kwargs.forEachLeaf([&](const Tensor& tensor) { leaves.push_back(tensor); });
  return leaves;
}

uint64_t seedOf(const Place& place) {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  return ((static_cast<uint64_t>(place.site) * kOdd + place.call) * kOdd + place.step) * kOdd;
}

/// The buffer that is passed as this argument, or kNone. In a program without writes, a norm's second call is passed
/// what its first gave.
ValueId bufferBehind(const Graph& graph, const Node& node, const std::string& argument) {
  const Operand* passed = node.args.find(argument);
  if (passed == nullptr || !passed->isLeaf()) return kNone;
  const ValueId id = graph.origin(passed->leaf);
  const Value& value = graph.values[id];
  if (value.producer != kNone) return bufferBehind(graph, graph.nodes[value.producer], argument);
  return value.role == ValueRole::Buffer ? id : kNone;
}

Error unknownOpError(const Graph& graph, const Node& node) {
  std::vector<std::string> others;
  for (const auto& [type, sites] : unknownOps(graph)) {
    if (type != node.type) others.push_back(type);
  }
  return error("Hookscope does not know the op {}", node.type)
      .withHint(others.empty() ? "Everything before it has run." : "Nor does it know " + join(others, ", ") + ".");
}

std::string describe(const Graph& graph, const Node& node) {
  std::string text = fmt::format("op {} ({})", node.name, node.type);
  if (node.site == kNoSite) return text;
  const SiteTree& sites = *graph.sites;
  if (const SiteId module = moduleOf(sites, node.site); module != kRootSite) text += " in " + sites[module].name;
  if (const auto& source = sites[node.site].source; !source.empty()) {
    text += fmt::format(", from {}:{}", source.back().file, source.back().line);
  }
  return text;
}

}  // namespace

ForwardPass::ForwardPass(Run& run) : run_(run), graph_(run.graph), values_(graph_.values.size()) {}

Checkpoint ForwardPass::checkpoint(size_t step) const {
  Checkpoint result{step,           {},      run_.callCounts, openCalls_, run_.globals, run_.history.lengths(),
                    kernelSeconds_, opsRun_, computedBytes_};
  for (ValueId value = 0; value < values_.size(); ++value) {
    if (values_[value].defined()) result.values.emplace_back(value, values_[value]);
  }
  return result;
}

void ForwardPass::restore(const Checkpoint& checkpoint) {
  firstStep_ = checkpoint.step;
  for (const auto& [value, tensor] : checkpoint.values) values_[value] = tensor;
  run_.callCounts = checkpoint.callCounts;
  openCalls_ = checkpoint.openCalls;
  for (Frame& frame : openCalls_) frame.hooks = run_.hooks->at(frame.place.site);
  run_.globals = checkpoint.globals;
  kernelSeconds_ = checkpoint.kernelSeconds;
  opsRun_ = checkpoint.opsRun;
  computedBytes_ = checkpoint.computedBytes;
}

Tensors ForwardPass::run(const std::function<void(size_t)>& beforeStep) {
  const ops::Recording recording(run_.setup.hasBackward ? &run_.history.tape : nullptr);
  try {
    if (firstStep_ == 0) loadInputs();
    for (size_t step = firstStep_; step < graph_.main.steps.size(); ++step) {
      beforeStep(step);
      runStep(graph_.main, step);
    }
  } catch (const Error&) {
    unwind();
    throw;
  }
  return std::move(outputs_);
}

void ForwardPass::unwind() {
  for (; !openCalls_.empty(); openCalls_.pop_back()) {
    Frame& frame = openCalls_.back();
    if (!run_.failedAt && frame.place.site != kNoSite) run_.failedAt = frame.place;
    run_.hookRunner.runAfterFailure(frame);
  }
}

void ForwardPass::loadInputs() {
  const std::vector<ValueId>& inputs = graph_.main.inputs;
  Object named = inputsByName(graph_, run_.batch);
  for (size_t i = 0; i < inputs.size(); ++i) named.items[i].leaf = asLeaf(inputs[i], named.items[i].leaf);
  run_.globals["inputs"] = named;
  for (size_t i = 0; i < inputs.size(); ++i) assign(inputs[i], named.items[i].leaf);
}

void ForwardPass::runStep(const Region& region, size_t position) {
  const Step step = region.steps[position];
  if (step.kind == Step::Kind::Run) {
    runNode(step.index);
  } else if (step.kind == Step::Kind::Enter) {
    enterCall(graph_.calls[step.index]);
  } else {
    leaveCall(graph_.calls[step.index]);
  }
  for (const ValueId value : run_.lifetimes.endingIn(region)[position]) values_[value] = {};
}

Tensor ForwardPass::asLeaf(ValueId value, const Tensor& tensor) {
  const Value& info = graph_.values[value];
  const bool hasGradientHook = !run_.hooks->at(info.site)->gradient.empty();
  const bool isLeaf = info.role == ValueRole::Input || info.role == ValueRole::Parameter || hasGradientHook;
  if (!run_.setup.hasBackward || !isLeaf || !isTensor(tensor) || !isFloat(tensor.dtype())) return tensor;
  Tensor leaf = run_.history.tape.addLeaf(tensor);
  run_.history.tape.roundGradient(leaf.slot(), run_.caster.gradientDTypeOf(value, tensor));
  run_.history.leaves.push_back({info.site, leaf.slot()});
  return leaf;
}

const Tensor& ForwardPass::read(ValueId value) {
  if (values_[value].defined()) return values_[value];
  if (!run_.weights.contains(value)) fail("\"{}\" is read, but nothing has computed it", graph_.values[value].name);
  // A weight is loaded where it is first read. Its hooks are differentiable, even if that is under no_grad.
  const ops::Recording recording(run_.setup.hasBackward ? &run_.history.tape : nullptr);
  assign(value, asLeaf(value, run_.weights.get(value)));
  return values_[value];
}

Object ForwardPass::read(const Operand& operand) {
  return operand.map([&](ValueId value) { return read(value); });
}

void ForwardPass::assign(ValueId value, Tensor tensor) {
  const Value& info = graph_.values[value];
  values_[value] = std::move(tensor);
  if (info.site == kNoSite) return;
  const SiteHooks& hooks = *run_.hooks->at(info.site);
  // The window learns of an op's results from the op, and of a weight's values from the model.
  const bool isReported = info.role != ValueRole::Computed && run_.recorder.isWatched();
  if (hooks.forward.empty() && hooks.gradient.empty() && !isReported) {
    ++run_.callCounts[info.site];
    return;
  }
  Frame& frame = openFrame(info.site);
  if (!hooks.forward.empty()) {
    const Tensor handed = run_.caster.asStored(value, values_[value]);
    frame.output = Object::of(handed);
    run_.hookRunner.runForward(frame);
    if (!frame.output.leaf.isSameAs(handed)) values_[value] = frame.output.leaf;
  }
  frame.output = Object::of(values_[value]);
  close(isReported);
}

Frame& ForwardPass::openFrame(SiteId site) {
  return openCalls_.emplace_back(
      Frame{.place = {.step = run_.step, .site = site, .call = site == kNoSite ? 0 : run_.callCounts[site]++},
            .depth = static_cast<int>(openCalls_.size()),
            .hooks = run_.hooks->at(site),
            .secondsAtStart = kernelSeconds_});
}

void ForwardPass::begin(Frame& frame) {
  if (frame.place.site == kNoSite) return;
  const int pausesBefore = run_.stepper.pauseCount();
  run_.hookRunner.runPre(frame);
  // A step from a pre hook's breakpoint leads on, not to this same call.
  if (run_.stepper.pauseCount() == pausesBefore && run_.stepper.isDueAt(frame.depth))
    run_.stepper.pause(frame, Moment::Before);
}

void ForwardPass::close(bool isReported, CastLoss rounding) {
  const Frame& frame = openCalls_.back();
  if (frame.place.site != kNoSite) {
    Recorder& recorder = run_.recorder;
    const Site& site = (*graph_.sites)[frame.place.site];
    if (isReported && (site.kind != SiteKind::Value || site.role == ValueRole::Input)) {
      recorder.send(CallEvent{frame.place, kernelSeconds_ - frame.secondsAtStart, recorder.record(frame.args),
                              recorder.record(frame.kwargs), recorder.record(frame.output), rounding});
    }
    if (run_.observer != nullptr && site.kind != SiteKind::Value)
      run_.observer->returned(frame.place, frame.args, frame.kwargs, frame.output);
    CallEnd callEnd{run_.history.tape.size(), frame.place, frame.depth};
    frame.output.forEachLeaf([&](const Tensor& tensor) {
      if (!isTensor(tensor) || !run_.setup.hasBackward) return;
      if (tensor.slot() != 0 && (isReported || !frame.hooks->gradient.empty())) {
        run_.history.gradientWatches.push_back(
            {tensor.slot(), frame.place, static_cast<int>(callEnd.outputSlots.size()), frame.depth, frame.hooks});
      }
      callEnd.outputSlots.push_back(tensor.slot());
    });
    if (run_.setup.hasBackward && site.kind != SiteKind::Value) run_.history.callEnds.push_back(std::move(callEnd));
  }
  openCalls_.pop_back();
}

void ForwardPass::enterCall(const ModuleCall& call) {
  const Tensors given = leavesOf(read(call.args), read(call.kwargs));
  Frame& frame = openFrame(call.site);
  frame.call = &call;
  frame.hasFixedArguments = true;
  const auto asSeen = [&](ValueId value) { return run_.caster.asStored(value, read(value)); };
  frame.args = call.args.map(asSeen);
  frame.kwargs = call.kwargs.map(asSeen);
  const Tensors handed = leavesOf(frame.args, frame.kwargs);
  begin(frame);
  const Tensors edited = leavesOf(frame.args, frame.kwargs);
  for (size_t i = 0; i < given.size(); ++i)
    values_[call.bindings[i]] = edited[i].isSameAs(handed[i]) ? given[i] : edited[i];
}

void ForwardPass::leaveCall(const ModuleCall& call) {
  Frame& frame = openCalls_.back();
  frame.output = read(call.result);
  run_.hookRunner.runForward(frame);
  Tensors results = frame.output.leaves();
  size_t next = 0;
  call.result.forEachLeaf([&](ValueId value) { values_[value] = results[next++]; });
  if (call.site == kRootSite) {
    std::erase_if(results, [](const Tensor& tensor) { return !isTensor(tensor); });
    outputs_ = std::move(results);
  }
  close(run_.recorder.isWatched());
}

void ForwardPass::runNode(NodeId id) {
  const Node& node = graph_.nodes[id];
  Object args = read(node.args);
  Object kwargs = read(node.kwargs);
  run_.caster.respell(id, args, kwargs);
  Frame& frame = openFrame(node.site);
  frame.hasFixedArguments = node.kind != Node::Kind::Plain;
  frame.args = std::move(args);
  frame.kwargs = std::move(kwargs);
  begin(frame);

  CastLoss rounding;
  Tensors results = compute(id, frame, rounding);
  // Under no_grad a write leaves the tensor's place in the backward pass as it was.
  if (node.inPlace && node.noGradient && !results.empty() && !frame.args.items.empty() &&
      frame.args.items[0].isLeaf() && !node.op->isView) {
    results[0] = ops::withGradientOf(frame.args.items[0].leaf, results[0]);
  }
  frame.output = node.outputs.size() == 1 ? Object::of(results[0]) : Object::listOf(results);
  for (Object& item : frame.output.items) {
    if (!item.leaf.defined()) item = {};
  }
  run_.hookRunner.runForward(frame);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = frame.output.isLeaf() ? frame.output.leaf : frame.output.items[i].leaf;
  close(run_.recorder.isWatched(), rounding);
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.outputs[i] != kNone) assign(node.outputs[i], results[i]);
  }
}

Tensors ForwardPass::runPlain(const Node& node, const Arguments& arguments) {
  if (run_.setup.steps == 0) return node.op->run(arguments);
  const ops::RunningUpdates updates;
  Tensors results = node.op->run(arguments);
  for (const ops::RunningUpdate& update : updates.all()) {
    const ValueId buffer = bufferBehind(graph_, node, update.argument);
    if (buffer != kNone) run_.runningUpdates.emplace_back(buffer, update);
  }
  return results;
}

Tensors ForwardPass::compute(NodeId id, const Frame& frame, CastLoss& rounding) {
  const Node& node = graph_.nodes[id];
  const Stopwatch stopwatch;
  const double secondsBefore = kernelSeconds_;
  const size_t openBefore = openCalls_.size();
  try {
    if (node.kind == Node::Kind::Plain && !node.op) throw unknownOpError(graph_, node);
    const ops::Recording recording(node.noGradient ? nullptr : ops::Recording::current());
    Object args = frame.args;
    Object kwargs = frame.kwargs;
    run_.caster.castInputs(id, frame.place, args, kwargs);
    const Arguments arguments(args, kwargs, seedOf(frame.place), composite_);
    uint64_t firstSerial = nextSerial();
    Tensors results;
    switch (node.kind) {
      case Node::Kind::Plain:
        results = runPlain(node, arguments);
        break;
      case Node::Kind::If:
        return runIf(node, arguments);
      case Node::Kind::Loop:
        return runLoop(node, arguments);
      case Node::Kind::Composite:
        results = runComposite(node, arguments, leavesOf(args, kwargs), rounding);
        firstSerial = nextSerial();
        break;
    }
    if (results.size() < node.outputs.size() && node.outputs.back() != kNone) {
      fail("it gives {} results, and the file expects {}", results.size(), node.outputs.size());
    }
    results.resize(node.outputs.size());
    rounding += run_.caster.finishResults(id, frame.place, args, firstSerial, results);
    for (Tensor& result : results) {
      if (node.noGradient) result = result.detached();
      if (result.defined() && result.storage()->serial() >= firstSerial) computedBytes_ += result.storage()->bytes();
    }
    if (node.kind == Node::Kind::Plain) kernelSeconds_ = secondsBefore + stopwatch.seconds();
    opsRun_ += node.site != kNoSite && composite_ == nullptr ? 1 : 0;
    if (run_.observer != nullptr)
      run_.observer->computed({frame.place, id, frame.args, frame.kwargs, args, kwargs, arguments, results, rounding});
    return results;
  } catch (Error& problem) {
    // An op further in has already named itself.
    if (openCalls_.size() == openBefore) problem.within(describe(graph_, node)).inFile(run_.model.path.string());
    throw;
  }
}

}  // namespace hookscope::engine
