#pragma once

#include <map>
#include <memory>
#include <set>

#include "core/live/kept_steps.h"
#include "core/live/snapshot.h"

namespace hookscope::live {

/// For all ranks together.
struct HistoryBudget {
  size_t curveBytes = size_t{96} << 20;
  size_t stepBytes = size_t{256} << 20;
};

/// All that a job has told, within a budget however long it runs.
class JobHistory {
 public:
  explicit JobHistory(Path source, HistoryBudget budget = {});

  /// Fails on a frame that is malformed or out of place, and is then as it was.
  void add(const Frame& frame, KeptFrame kept);
  /// The job has said who it is and which hooks it has.
  bool isIntroduced() const { return hasHooks_; }
  bool hasHello() const { return model_ != nullptr; }
  /// When the window leaves, a paused job goes on.
  void forgetPauses();
  JobSnapshot snapshot(const Query& query);

 private:
  struct Rank {
    RankStatus status;
    KeptSteps steps;
    PauseReport pause;
    std::vector<HookInForce> hooks;
    std::shared_ptr<const std::vector<EventPtr>> casts;
    /// The newest step with statistics of every module, and how far before it the last such one was.
    int watchedStep = 0;
    int watchedGap = 0;
    /// Running means, against which a step stands out.
    double usualLoss = 0;
    double usualGradientNorm = 0;
  };

  void greet(int number, const Hello& hello);
  void addStep(Rank& rank, const StepReport& report, KeptFrame kept);
  void setFault(Rank& rank, const Fault& fault);
  void addNote(const std::string& text);
  std::vector<HookInForce> hooksOfAllRanks() const;
  std::shared_ptr<const ShownStep> show(const Query& query);
  std::vector<EventPtr> eventsOf(int number, const KeptSteps::Step& step) const;

  Path source_;
  HistoryBudget budget_;
  JobInfo info_;
  std::shared_ptr<const Model> model_;
  bool hasHooks_ = false;
  std::map<int, Rank> ranks_;
  std::set<int> strangers_;
  std::vector<std::string> notes_;
  int64_t pauses_ = 0;
  std::shared_ptr<const ShownStep> shown_;
  size_t shownFrames_ = 0;
  std::optional<int> spared_;
};

}  // namespace hookscope::live
