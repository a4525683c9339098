#pragma once

#include <QObject>
#include <QString>
#include <memory>

#include "core/analysis/compare/comparison.h"
#include "ui/state/workspace.h"

namespace hookscope::ui {

/// Holds the open session against another run, in the background, and again after each run while it is in sight.
/// The other run is side 0 of the comparison, so errors are shares of its values.
class Comparer : public QObject {
  Q_OBJECT

 public:
  enum class Other : uint8_t { None, Float32, WithoutHooks, Baseline, File };
  static constexpr int kOther = 0;
  static constexpr int kOwn = 1;

  Comparer(Workspace& workspace, QObject* parent);
  ~Comparer() override { cancellation_->cancel(); }

  /// Other::Baseline keeps the session as it is now.
  void choose(Other other, const Path& file = {});
  Other other() const { return other_; }
  const Path& file() const { return file_; }
  QString otherName() const;

  void refresh();
  void cancel();
  /// Nothing runs while no view of it is shown.
  void setInSight(QObject* view, bool isInSight);
  bool isBusy() const { return isBusy_; }
  /// Null until there is one.
  const std::shared_ptr<const compare::Comparison>& result() const { return result_; }
  const QString& failure() const { return failure_; }

  Phase phase() const { return phase_; }
  void setPhase(Phase phase);
  /// The tensor that stands for the one selection, or null.
  const compare::ComparedTensor* selected() const;
  void select(size_t tensor);

  /// Why the selected tensor cannot be taken from the other run, or empty if it can.
  QString obstacleToPatching() const;
  /// Adds a hook that does so. A run that has no file yet is saved as one, whose path it returns.
  Path patchSelected();

 signals:
  void chosen();
  /// The result, the failure, the phase or whether it is busy.
  void changed();
  void selectionChanged();

 private:
  /// The other run, kept while what it was made from stays the same.
  struct Kept {
    std::shared_ptr<const Model> model;
    std::string version;
    std::shared_ptr<const compare::RecordedRun> run;
  };

  Session derivedSession() const;
  void followModel();
  void followSelection();
  void finish(std::shared_ptr<const compare::Comparison> result, const QString& failure);

  Workspace& workspace_;
  Other other_ = Other::None;
  Path file_;
  Path model_;
  Session baseline_;
  Kept kept_;
  std::shared_ptr<const compare::Comparison> result_;
  QString failure_;
  Phase phase_ = Phase::Forward;
  std::optional<size_t> selected_;
  QList<QObject*> viewsInSight_;
  bool isStale_ = false;
  bool isBusy_ = false;
  bool showsDivergenceNext_ = false;
  std::shared_ptr<compare::Cancellation> cancellation_ = std::make_shared<compare::Cancellation>();
  LatestJob job_;
};

}  // namespace hookscope::ui
