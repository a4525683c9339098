#include "ui/state/view_state.h"

#include <utility>

namespace hookscope::ui {

void ViewState::setModel(std::shared_ptr<const Model> model, std::shared_ptr<const live::JobSnapshot> job) {
  // Panels may still point into the old ones while the signals are under way.
  const auto oldModel = std::exchange(model_, std::move(model));
  const auto oldTrace = std::exchange(trace_, std::make_unique<Trace>(model_->graph.sites));
  job_ = std::move(job);
  selection_ = {};
  hookMarks_.clear();
  emit modelChanged();
  emit traceReset();
  emit selectionChanged();
}

void ViewState::setJob(std::shared_ptr<const live::JobSnapshot> job) {
  job_ = std::move(job);
  emit jobChanged();
}

void ViewState::showTrace(std::unique_ptr<Trace> trace, PrecisionSpec precision) {
  const auto oldTrace = std::exchange(trace_, std::move(trace));
  precision_ = std::move(precision);
  emit traceReset();
  emit traceGrew();
}

void ViewState::beginRun(PrecisionSpec precision) {
  const auto oldTrace = std::exchange(trace_, std::make_unique<Trace>(model_->graph.sites));
  precision_ = std::move(precision);
  emit traceReset();
}

void ViewState::addEvents(const std::vector<EventPtr>& events) {
  // A new training step lets go of the last one's events, which panels point into until they hear of it.
  const std::shared_ptr<const void> step = trace_->holdStep();
  for (const EventPtr& event : events) trace_->add(event);
  if (trace_->holdStep() != step) emit traceReset();
  emit traceGrew();
}

void ViewState::select(Selection selection) {
  if (std::exchange(selection_, selection) != selection) emit selectionChanged();
}

void ViewState::setHookMarks(HookMarks marks) {
  hookMarks_ = std::move(marks);
  emit hookMarksChanged();
}

}  // namespace hookscope::ui
