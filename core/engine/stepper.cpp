#include "core/engine/stepper.h"

#include "core/base/stopwatch.h"
#include "core/hooks/check.h"

namespace hookscope::engine {

using Kind = RunControl::Command::Kind;

bool Stepper::isDueAt(int depth) {
  // Commands after one that stops the run are meant for the pause.
  while (control_ != nullptr && depth > stopAtDepth_) {
    const std::optional<RunControl::Command> command = control_->poll();
    if (!command) return false;
    obey(*command, kAnyDepth);
  }
  return control_ != nullptr;
}

bool Stepper::obey(const RunControl::Command& command, int depth) {
  switch (command.kind) {
    case Kind::Cancel:
      throw Cancelled();
    case Kind::Edit:
      return false;
    case Kind::SetHooks:
      wasSteered_ = true;
      try {
        onNewHooks_(command.hooks);
      } catch (const Error&) {
        return false;  // The editor has already marked what is wrong with them.
      }
      return false;
    case Kind::Resume:
      stopAtDepth_ = kNever;
      return true;
    case Kind::StepOver:
      stopAtDepth_ = depth;
      return true;
    case Kind::StepOut:
      stopAtDepth_ = depth - 1;
      return true;
    default:
      stopAtDepth_ = kAnyDepth;
      return command.kind == Kind::StepInto;
  }
}

void Stepper::pause(Frame& frame, Moment moment, const std::string& hook) {
  const auto announce = [&](std::optional<Error> editError) {
    recorder_.sendOnce(PauseEvent{frame.place, moment == Moment::Before, hook, recorder_.record(frame.args),
                                  recorder_.record(frame.kwargs), recorder_.record(frame.output),
                                  std::move(editError)});
  };
  const Stopwatch stopwatch;
  announce({});
  while (control_ != nullptr) {
    const RunControl::Command command = control_->wait();
    if (command.kind == Kind::Edit) announce(tryEdit(command.edit, frame, moment));
    if (obey(command, frame.depth)) break;
  }
  ++pauseCount_;
  pausedSeconds_ += stopwatch.seconds();
  recorder_.sendOnce(ResumeEvent{});
}

std::optional<Error> Stepper::tryEdit(const std::string& statements, Frame& frame, Moment moment) {
  try {
    const HookKind later = moment == Moment::After ? HookKind::Forward : HookKind::Gradient;
    const HookSpec like{.kind = moment == Moment::Before ? HookKind::Pre : later, .withKwargs = true};
    const Expression edit = Expression::parseStatements(statements);
    checkNames(edit, namesInReach(like), assignableNames(like.kind));
    applyEdit(edit, withFrame(globals_, frame, moment, true), moment, frame);
    wasSteered_ = true;
    return std::nullopt;
  } catch (const Error& problem) {
    return problem;
  }
}

}  // namespace hookscope::engine
