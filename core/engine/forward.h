#pragma once

#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "core/engine/run.h"

namespace hookscope::engine {

/// A forward pass as it stands before one step of the main region.
struct Checkpoint {
  size_t step = 0;
  std::vector<std::pair<ValueId, Tensor>> values;
  std::vector<int> callCounts;
  std::deque<Frame> openCalls;
  Scope globals;
  History::Lengths history;
  double kernelSeconds = 0;
  int64_t opsRun = 0;
  size_t computedBytes = 0;
};

/// Runs the graph's steps, with their hooks and casts.
class ForwardPass {
 public:
  explicit ForwardPass(Run& run);

  /// Goes on from here, and not from the first step.
  void restore(const Checkpoint& checkpoint);
  /// Gives the model's output tensors. `beforeStep` is told of each step of the main region.
  Tensors run(const std::function<void(size_t)>& beforeStep);
  Checkpoint checkpoint(size_t step) const;

  int64_t opsRun() const { return opsRun_; }
  /// Of all results so far, which bounds what the tape holds.
  size_t computedBytes() const { return computedBytes_; }

 private:
  void loadInputs();
  void runStep(const Region& region, size_t position);
  void enterCall(const ModuleCall& call);
  void leaveCall(const ModuleCall& call);
  void runNode(NodeId id);
  Tensors compute(NodeId id, const Frame& frame, CastLoss& rounding);
  Tensors runPlain(const Node& node, const Arguments& arguments);

  // In forward_regions.cpp.
  Tensors runRegion(const Region& region, const Tensors& inputs);
  Tensors runIf(const Node& node, const Arguments& arguments);
  /// No hook, cast, window or observer has anything to do with the ops in it.
  bool isUnseen(const Region& region) const;
  Tensors runLoop(const Node& node, const Arguments& arguments);
  Tensors runComposite(const Node& node, const Arguments& arguments, Tensors inputs, CastLoss& rounding);

  Frame& openFrame(SiteId site);
  /// Pre hooks, then a stop if the user asked for one.
  void begin(Frame& frame);
  /// Tells the window and the backward pass what the innermost call gave, and closes it.
  void close(bool isReported, CastLoss rounding = {});
  void unwind();

  const Tensor& read(ValueId value);
  Object read(const Operand& operand);
  /// Puts an input or weight on the tape.
  Tensor asLeaf(ValueId value, const Tensor& tensor);
  /// Runs the hooks of a named tensor, and stores what they leave.
  void assign(ValueId value, Tensor tensor);

  Run& run_;
  const Graph& graph_;
  Tensors values_;
  /// A deque, since a frame is referred to while others open.
  std::deque<Frame> openCalls_;
  /// The arguments of the composite op that is running, if any.
  const Arguments* composite_ = nullptr;
  size_t firstStep_ = 0;
  Tensors outputs_;
  double kernelSeconds_ = 0;
  int64_t opsRun_ = 0;
  size_t computedBytes_ = 0;
};

}  // namespace hookscope::engine
