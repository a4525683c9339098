#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/live/messages.h"
#include "core/trace/step_curves.h"

namespace hookscope::live {

/// What a viewer wants to see of a job.
struct Query {
  int rank = 0;
  std::optional<int> step;  ///< Empty follows the newest.
  int direction = 0;        ///< Where to look if that step was not kept: -1 earlier, 1 later, 0 nearest.
  SiteId site = kNoSite;
  bool operator==(const Query&) const = default;
};

struct RankStatus {
  std::string device;
  bool hasEnded = false;  ///< It said so. One that was killed does not.
  bool isLost = false;    ///< It was killed, while other ranks were still connected.
  int64_t dropped = 0;
  std::optional<Fault> fault;
  std::optional<SavedFault> saved;
  EventPtr pause;           ///< A PauseEvent while it waits.
  int64_t pauseNumber = 0;  ///< It rises with each pause of any rank, and with each edit.
  StepCurves curves;
};

/// One rank's step, or its pause.
struct ShownStep {
  int rank = 0;
  int step = 0;
  int64_t pauseNumber = 0;  ///< 0 unless the events end in a pause.
  std::vector<EventPtr> events;
};

/// All that the window shows of a job at one moment. It never changes.
struct JobSnapshot {
  enum class Link : uint8_t { Connected, Recording, Closed, Disconnected };

  /// Null until the job has said hello. It holds sites, and nothing that can be run.
  std::shared_ptr<const Model> model;
  JobInfo info;
  Link link = Link::Connected;
  /// Why nothing more is read. What came before stays valid.
  std::optional<Error> failure;
  /// Below 1 while a recording is first read.
  double fractionRead = 1;
  std::map<int, RankStatus> ranks;  ///< Their curves hold only the query's site.
  std::vector<HookInForce> hooks;
  std::vector<std::string> notes;
  Query query;
  std::shared_ptr<const ShownStep> shown;  ///< Null before the first step.
  size_t historyBytes = 0;

  bool hasEnded() const;
  /// It takes commands.
  bool isLive() const { return link == Link::Connected && !hasEnded(); }
  int64_t dropped() const;
  /// The ranks that went wrong first: several if nothing tells them apart, and none if all is well.
  std::vector<int> firstWrongRanks() const;
  /// What the job found wrong with this hook, unless it has been changed since.
  std::optional<Error> errorOf(const HookSpec& hook) const;
};

}  // namespace hookscope::live
