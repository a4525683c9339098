#pragma once

#include <QObject>
#include <QThreadPool>
#include <functional>
#include <memory>
#include <stop_token>

#include "core/analysis/finding.h"
#include "ui/state/workspace.h"

namespace hookscope::ui {

/// Diagnoses the open session and writes its report on a worker thread, and keeps the last diagnosis. No call waits.
class DiagnosisJob : public QObject {
  Q_OBJECT

 public:
  /// How the open session stands to the one that was diagnosed. A fixed one differs only by fixes.
  enum class Standing : uint8_t { Same, Fixed, Stale };

  DiagnosisJob(Workspace& workspace, QObject* parent);
  /// Cancels the work, and waits for the op that is under way.
  ~DiagnosisJob() override;

  void start();
  void saveReport(const Path& page);
  void cancel();

  bool isBusy() const { return !stage_.isEmpty(); }
  const QString& stage() const { return stage_; }
  /// From 0 to 1; negative if there is no telling.
  double fraction() const { return fraction_; }

  /// Null until there is one for the open model.
  const std::shared_ptr<const Diagnosis>& diagnosis() const { return diagnosis_; }
  const Session& diagnosed() const { return diagnosed_; }
  Standing standing() const;

  bool isApplied(const Fix& fix) const;
  bool hasFixToApply() const;
  /// Each is one undo step.
  void apply(const Fix& fix);
  void applyAll();

 signals:
  void progressed();
  /// There is another diagnosis, or none any more.
  void diagnosisChanged();
  void reportSaved(const hookscope::Path& page);
  void failed(const QString& what, const QString& why);

 private:
  using Delivery = std::function<void()>;

  /// `work` touches only what it owns, and returns what the UI thread then runs.
  void work(const QString& stage, const QString& failure, std::function<Delivery(const std::stop_token&)> work);
  /// From the worker. It is dropped if that work was cancelled meanwhile.
  void post(const std::stop_token& stop, Delivery deliver);
  void setProgress(const QString& stage, double fraction);
  bool needsItsFix(const Finding& finding) const;

  Workspace& workspace_;
  std::shared_ptr<const Diagnosis> diagnosis_;
  Session diagnosed_;
  QString stage_;
  double fraction_ = 0;
  std::stop_source stop_;
  QThreadPool worker_;
};

}  // namespace hookscope::ui
