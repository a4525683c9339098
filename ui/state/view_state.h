#pragma once

#include <QObject>
#include <QPoint>
#include <map>
#include <memory>
#include <vector>

#include "core/amp/precision.h"
#include "core/graph/model.h"
#include "core/trace/trace.h"

namespace hookscope::live {
struct JobSnapshot;
}

namespace hookscope::ui {

struct Selection {
  SiteId site = kNoSite;
  int call = 0;
  bool operator==(const Selection&) const = default;
};

/// A hook at one of its sites.
struct HookMark {
  HookId hook = 0;
  HookKind kind = HookKind::Forward;
  bool enabled = true;
  bool edits = false;
  bool pauses = false;
};
using HookMarks = std::map<SiteId, std::vector<HookMark>>;

/// What every panel looks at: the model, the newest run and the one selection. It lives on the UI thread.
class ViewState : public QObject {
  Q_OBJECT

 public:
  using QObject::QObject;

  /// Both are null until a model is open. A new model comes with an empty trace.
  const std::shared_ptr<const Model>& model() const { return model_; }
  const Trace* trace() const { return trace_.get(); }
  /// A running job or a recording is open. Its model has sites but no ops, values or weights, and cannot be run.
  /// Its trace holds one step of one rank, with only what the job's hooks and its watch saw.
  bool isJob() const { return job_ != nullptr; }
  const std::shared_ptr<const live::JobSnapshot>& job() const { return job_; }
  /// The precision that the trace was run with.
  const PrecisionSpec& precision() const { return precision_; }
  const Selection& selection() const { return selection_; }
  const HookMarks& hookMarks() const { return hookMarks_; }

  void setModel(std::shared_ptr<const Model> model, std::shared_ptr<const live::JobSnapshot> job = nullptr);
  void setJob(std::shared_ptr<const live::JobSnapshot> job);
  /// Replaces the trace with a whole one.
  void showTrace(std::unique_ptr<Trace> trace, PrecisionSpec precision);
  /// Replaces the trace with an empty one, so pointers into the old one die.
  void beginRun(PrecisionSpec precision);
  void addEvents(const std::vector<EventPtr>& events);
  void select(Selection selection);
  void setHookMarks(HookMarks marks);

 signals:
  void modelChanged();
  void traceReset();
  /// At most once a frame.
  void traceGrew();
  void jobChanged();
  /// A panel asks to see this step of the job.
  void stepRequested(int rank, int step);
  void selectionChanged();
  void hookMarksChanged();
  /// A panel asks for the menu that attaches hooks.
  void siteMenuRequested(hookscope::SiteId site, const QPoint& globalPosition);

 private:
  std::shared_ptr<const Model> model_;
  std::unique_ptr<Trace> trace_;
  std::shared_ptr<const live::JobSnapshot> job_;
  PrecisionSpec precision_;
  Selection selection_;
  HookMarks hookMarks_;
};

}  // namespace hookscope::ui
