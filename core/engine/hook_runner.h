#pragma once

#include "core/engine/frame.h"
#include "core/engine/recorder.h"
#include "core/engine/stepper.h"

namespace hookscope::engine {

/// Runs hooks on a frame: condition, capture, breakpoint, edit.
class HookRunner {
 public:
  HookRunner(Recorder& recorder, Stepper& stepper, const Scope& globals)
      : recorder_(recorder), stepper_(stepper), globals_(globals) {}

  void runPre(Frame& frame);
  void runForward(Frame& frame);
  /// `index` is the tensor's position among those that the site gave out.
  void runGradient(Frame& frame, int index);
  /// After the call has failed: its `always_call` hooks that have not begun, with no output and no edit.
  void runAfterFailure(Frame& frame);

 private:
  struct Slot {
    std::string name;
    Tensor tensor;
  };

  void run(const AttachedHook& attached, Frame& frame, Moment moment, int firstIndex = 0);
  static std::vector<Slot> slotsOf(const Frame& frame, Moment moment, bool withKwargs, int firstIndex);
  /// Adds `other` and `other_kwargs`: the frame's own structure and dtypes, with the other run's tensors.
  void addOtherRun(Scope& scope, const AttachedHook& attached, const Frame& frame, Moment moment, int firstIndex);
  TensorRecord capture(const Tensor& tensor, CaptureMode mode);
  HookEvent describe(const AttachedHook& attached, const Frame& frame, const std::vector<Slot>& handed);

  Recorder& recorder_;
  Stepper& stepper_;
  const Scope& globals_;
};

}  // namespace hookscope::engine
