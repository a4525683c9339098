#include "ui/state/view_state.h"
#include "ui/state/discard.h"

#include <utility>

namespace hookscope::ui {

void ViewState::setModel(std::shared_ptr<const Model> model, std::shared_ptr<const live::JobSnapshot> job) {
  // Panels may still point into the old ones while the signals are under way.
  auto oldModel = std::exchange(model_, std::move(model));
  auto oldTrace = std::exchange(trace_, std::make_unique<Trace>(model_->graph.sites, Trace::Past::Folded));
  job_ = std::move(job);
  selection_ = {};
  hookMarks_.clear();
  emit modelChanged();
  emit traceReset();
  emit selectionChanged();
  discard(std::pair(std::move(oldTrace), std::move(oldModel)));
}

void ViewState::setJob(std::shared_ptr<const live::JobSnapshot> job) {
  job_ = std::move(job);
  emit jobChanged();
}

void ViewState::showTrace(std::unique_ptr<Trace> trace, PrecisionSpec precision) {
  auto oldTrace = std::exchange(trace_, std::move(trace));
  precision_ = std::move(precision);
  emit traceReset();
  emit traceGrew();
  discard(std::move(oldTrace));
}

void ViewState::beginRun(PrecisionSpec precision) {
  auto oldTrace = std::exchange(trace_, std::make_unique<Trace>(model_->graph.sites, Trace::Past::Folded));
  precision_ = std::move(precision);
  emit traceReset();
  discard(std::move(oldTrace));
}

void ViewState::addEvents(const std::vector<EventPtr>& events) {
  // A new training step lets go of the last one's events, which panels point into until they hear of it.
  std::shared_ptr<const void> step = trace_->holdStep();
  for (const EventPtr& event : events) trace_->add(event);
  const bool isNextStep = trace_->holdStep() != step;
  if (isNextStep) emit traceReset();
  emit traceGrew();
  if (isNextStep) discard(std::move(step));
}

void ViewState::select(Selection selection) {
  if (std::exchange(selection_, selection) != selection) emit selectionChanged();
}

void ViewState::setHookMarks(HookMarks marks) {
  hookMarks_ = std::move(marks);
  emit hookMarksChanged();
}

}  // namespace hookscope::ui
