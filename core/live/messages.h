#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/graph/model.h"
#include "core/live/frames.h"
#include "core/trace/events.h"

namespace hookscope::live {

/// Who a job is, as its hello or its announcement says.
struct JobInfo {
  std::string id;
  std::string name;
  std::string model;
  std::string framework;
  std::string host;
  int pid = 0;
  int ranks = 1;
  double started = 0;
};

struct Hello {
  JobInfo job;
  std::string device;
  /// The sites, and a value for each weight.
  Graph graph;
};

struct HookInForce {
  HookSpec spec;
  int sites = 0;
  std::optional<Error> error;
};
struct HooksInForce {
  std::vector<HookInForce> hooks;
};

struct StepReport {
  StepEvent step;
  bool isSupplement = false;
  /// Calls, gradients, hooks and casts. A `pause_if` that held with nobody to resume is a pause and a resume.
  std::vector<EventPtr> events;
};

struct PauseReport {
  /// The step so far, and last the PauseEvent.
  std::vector<EventPtr> events;
};

struct HookFailure {
  std::string name;
  Error error;
};
struct Note {
  std::string text;
};

/// A rank's first value that is not finite.
struct Fault {
  enum class What : uint8_t { Loss, Output, Gradient };
  int step = 0;
  What what = What::Loss;
  bool isOwn = true;  ///< False if it may have come from another rank.
  SiteId site = kNoSite;
  std::string message;
};

/// What the probe saved after a fault. The paths are on the job's host.
struct SavedFault {
  Path directory;
  Path session;
  std::string exportError;
};

struct Bye {
  int64_t dropped = 0;
};
/// The rank's connection ended without a Bye, while the job's goes on.
struct Lost {};
struct Refusal {
  std::string message;
};

struct Message {
  int rank = 0;
  /// std::monostate for a type that this version does not know.
  std::variant<std::monostate, Hello, HooksInForce, StepReport, HookFailure, Note, PauseReport, ResumeEvent, Fault,
               SavedFault, Bye, Lost, Refusal>
      body;
};

/// Checks every field, and fails with the name of the one at fault. `sites` is empty before the first hello.
Message decode(const Frame& frame, const SiteTree& sites);
/// An `ID.json` file.
JobInfo decodeAnnouncement(std::string_view text);

/// What the job sends besides its hooks' captures.
struct Watch {
  bool modules = true;
  int every = 1;
  SiteId detail = kNoSite;  ///< It also sends args, kwargs and values.
  bool operator==(const Watch&) const = default;
};
enum class Until : uint8_t { End, Step, Call };

/// Each is a whole frame. One that the job would refuse for its size is an Error.
std::string helloCommand();
std::string setHooksCommand(const std::vector<HookSpec>& hooks);
std::string watchCommand(const Watch& watch);
std::string pauseCommand();
std::string editCommand(int rank, const std::string& statements);
std::string resumeCommand(Until until);

}  // namespace hookscope::live
