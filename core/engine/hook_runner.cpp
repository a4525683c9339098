#include "core/engine/hook_runner.h"

#include <algorithm>

#include "core/tensor/convert.h"

namespace hookscope::engine {
namespace {

Object withNoneForMissing(Object object) {
  if (object.isLeaf() && !object.leaf.defined()) return {};
  for (Object& item : object.items) item = withNoneForMissing(std::move(item));
  return object;
}

}  // namespace

void HookRunner::runPre(Frame& frame) {
  for (const AttachedHook& hook : frame.hooks->pre) run(hook, frame, Moment::Before);
}

void HookRunner::runForward(Frame& frame) {
  while (frame.forwardHooksBegun < frame.hooks->forward.size()) {
    run(frame.hooks->forward[frame.forwardHooksBegun++], frame, Moment::After);
  }
}

void HookRunner::runGradient(Frame& frame, int index) {
  for (const AttachedHook& hook : frame.hooks->gradient) run(hook, frame, Moment::Gradient, index);
}

void HookRunner::runAfterFailure(Frame& frame) {
  while (frame.forwardHooksBegun < frame.hooks->forward.size()) {
    const AttachedHook& attached = frame.hooks->forward[frame.forwardHooksBegun++];
    const CompiledHook& hook = *attached.hook;
    if (!hook.spec.alwaysCall) continue;
    try {
      Scope scope = withFrame(globals_, frame, Moment::After, hook.spec.withKwargs);
      if (hook.when && !hook.when->holds(scope)) continue;
      // With no output to show, the arguments that the call failed on are what is worth keeping.
      const Moment shown = frame.output.isNone() ? Moment::Before : Moment::After;
      recorder_.send(describe(attached, frame, slotsOf(frame, shown, hook.spec.withKwargs, 0)));
    } catch (const Error&) {
      continue;  // The first error is the one to report.
    }
  }
}

std::vector<HookRunner::Slot> HookRunner::slotsOf(const Frame& frame, Moment moment, bool withKwargs, int firstIndex) {
  std::vector<Slot> slots;
  const auto addAll = [&](const std::string& prefix, const Object& object, int index) {
    object.forEachLeaf([&](const Tensor& tensor) {
      if (isTensor(tensor)) slots.push_back({fmt::format("{}.{}", prefix, index++), tensor});
    });
  };
  if (moment != Moment::Before) {
    addAll(moment == Moment::After ? "output" : "grad", frame.output, firstIndex);
    return slots;
  }
  addAll("args", frame.args, 0);
  for (size_t i = 0; withKwargs && i < frame.kwargs.items.size(); ++i) {
    const Object& kwarg = frame.kwargs.items[i];
    const std::string name = "kwargs." + frame.kwargs.keys[i];
    if (!kwarg.isLeaf()) {
      addAll(name, kwarg, 0);
    } else if (!kwarg.leaf.isNumber()) {
      slots.push_back({name, kwarg.leaf});
    }
  }
  return slots;
}

void HookRunner::addOtherRun(Scope& scope, const AttachedHook& attached, const Frame& frame, Moment moment,
                             int firstIndex) {
  const HookSpec& spec = attached.hook->spec;
  const std::vector<Slot> slots = slotsOf(frame, moment, spec.withKwargs, firstIndex);
  auto slot = slots.begin();
  const auto fromOther = [&](const Tensor& own) {
    if (!own.defined() || own.isNumber()) return own;
    const std::string& name = (slot++)->name;
    Tensor other = attached.other->tensorAt(spec, attached.siteLabel, frame.place.call, name,
                                            [&] { stepper_.isDueAt(frame.depth); });
    // Another file of the model may give out fewer tensors here. Only reading a missing one is wrong.
    if (!other.defined()) return other;
    return other.dtype() == own.dtype() ? other : convert(other, own.dtype());
  };
  scope["other"] = withNoneForMissing((moment == Moment::Before ? frame.args : frame.output).map(fromOther));
  if (moment == Moment::Before && spec.withKwargs)
    scope["other_kwargs"] = withNoneForMissing(frame.kwargs.map(fromOther));
}

TensorRecord HookRunner::capture(const Tensor& tensor, CaptureMode mode) {
  using Values = Recorder::Values;
  const Values otherwise = recorder_.isWatched() ? Values::IfRoom : Values::Drop;
  TensorRecord record = recorder_.record(tensor, mode == CaptureMode::Tensor ? Values::Keep : otherwise);
  record.histogram = recorder_.histogram(tensor, record.statistics);
  return record;
}

HookEvent HookRunner::describe(const AttachedHook& attached, const Frame& frame, const std::vector<Slot>& handed) {
  const HookSpec& spec = attached.hook->spec;
  HookEvent event{frame.place, spec.id, spec.name, spec.kind, spec.capture, attached.siteLabel};
  if (spec.capture == CaptureMode::None) return event;
  for (const Slot& slot : handed) event.captures.push_back({slot.name, capture(slot.tensor, spec.capture)});
  return event;
}

void HookRunner::run(const AttachedHook& attached, Frame& frame, Moment moment, int firstIndex) {
  const CompiledHook& hook = *attached.hook;
  const bool withKwargs = hook.spec.withKwargs;
  const auto evaluate = [&](const char* key, const std::string& text, const auto& action) {
    try {
      Scope scope = withFrame(globals_, frame, moment, withKwargs);
      // A `when` that does not read it may rule out the calls that the other run lacks.
      if (attached.other && text.find("other") != std::string::npos)
        addOtherRun(scope, attached, frame, moment, firstIndex);
      return action(scope);
    } catch (Error& problem) {
      throw hook.blame(problem.within(fmt::format("at {}, call {}", attached.siteLabel, frame.place.call)), key);
    }
  };
  if (hook.when && !evaluate("when", hook.spec.when, [&](Scope& scope) { return hook.when->holds(scope); })) return;

  const std::vector<Slot> handed = slotsOf(frame, moment, withKwargs, firstIndex);
  HookEvent event = describe(attached, frame, handed);
  if (hook.pauseIf &&
      evaluate("pause_if", hook.spec.pauseIf, [&](Scope& scope) { return hook.pauseIf->holds(scope); })) {
    stepper_.pause(frame, moment, hook.spec.name);
  }
  if (hook.edit) {
    evaluate("edit", hook.spec.edit, [&](Scope& scope) { applyEdit(*hook.edit, std::move(scope), moment, frame); });
    for (const Slot& slot :
         recorder_.isWatched() ? slotsOf(frame, moment, withKwargs, firstIndex) : std::vector<Slot>()) {
      const auto before = std::ranges::find(event.captures, slot.name, &Capture::slot);
      if (before == event.captures.end() || slot.tensor.isSameAs(handed[before - event.captures.begin()].tensor))
        continue;
      before->edited = capture(slot.tensor, hook.spec.capture);
    }
  }
  recorder_.send(std::move(event));
}

}  // namespace hookscope::engine
