#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/graph/graph.h"
#include "core/session/session.h"

namespace hookscope::ui {

struct HookCheck {
  std::vector<SiteId> sites;
  std::optional<Error> error;
};

/// What is wrong with each part of a session that is being edited, and the rest, which can run.
struct SessionCheck {
  std::map<HookId, HookCheck> hooks;
  std::optional<Error> loss;
  std::optional<Error> keep;
  /// One for each of the session's.
  std::vector<std::optional<Error>> overrides;
  std::vector<std::optional<Error>> expectations;

  Session runnable;
};

/// Reads no file, so it can follow each keystroke.
SessionCheck checkParts(const Graph& graph, const Session& session);

/// If `error` blames this hook, the same without the hook's name, to show beside the hook itself.
std::optional<Error> ownErrorOf(const HookSpec& hook, const Error& error);
/// What checkHook() finds, likewise.
std::optional<Error> errorIn(const Graph& graph, const HookSpec& hook);

/// The Error that `action` throws, if any.
template <class Action>
std::optional<Error> errorOf(const Action& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& cause) {
    return cause;
  }
}

}  // namespace hookscope::ui
