#include "ui/state/session_check.h"

#include <set>

#include "core/engine/engine.h"
#include "core/hooks/blame.h"
#include "core/hooks/check.h"
#include "core/hooks/site_pattern.h"

namespace hookscope::ui {
namespace {

void checkName(const std::string& name, std::set<std::string>& taken) {
  if (name.empty()) throw Error("a hook needs a name").inField("name");
  if (name.find('/') != std::string::npos) throw Error("a name cannot hold \"/\"").inField("name");
  if (!taken.insert(name).second) throw error("another hook is named \"{}\"", name).inField("name");
}

void checkHooks(const Graph& graph, const Session& session, SessionCheck& check) {
  std::set<std::string> names;
  for (const HookSpec& hook : session.hooks) {
    HookCheck& result = check.hooks[hook.id];
    result.error = errorOf([&] {
      try {
        for (const SiteMatch& match : matchSites(*graph.sites, hook.at, hook.kind == HookKind::StateDict)) {
          result.sites.push_back(match.site);
        }
      } catch (Error& cause) {
        cause.inField("at");
        throw;
      }
      checkName(hook.name, names);
    });
    if (!result.error) result.error = errorIn(graph, hook);
    if (result.error) continue;
    check.runnable.hooks.push_back(hook);
    check.runnable.hooks.back().note.clear();  // Typing a note starts no run.
  }
}

std::optional<Error> errorInOutputExpression(const Graph& graph, const std::string& text) {
  if (graph.main.steps.empty()) return std::nullopt;  // A stored run has no outputs to check it against.
  return errorOf([&] { checkOutputExpression(graph, text); });
}

void checkBackward(const Graph& graph, const BackwardSpec& backward, SessionCheck& check) {
  check.loss = errorInOutputExpression(graph, backward.loss);
  check.keep = errorOf([&] {
    for (const std::string& pattern : backward.keep) matchKept(*graph.sites, pattern);
  });
  if (check.keep) check.runnable.backward->keep.clear();
  if (check.loss) check.runnable.backward.reset();
}

}  // namespace

std::optional<Error> ownErrorOf(const HookSpec& hook, const Error& error) { return withoutBlame(error, hook.name); }

std::optional<Error> errorIn(const Graph& graph, const HookSpec& hook) {
  const std::optional<Error> error = errorOf([&] { checkHook(graph, hook); });
  return error ? ownErrorOf(hook, *error).value_or(*error) : error;
}

SessionCheck checkParts(const Graph& graph, const Session& session) {
  SessionCheck check{.runnable = session};
  check.runnable.hooks.clear();
  check.runnable.precision.overrides.clear();
  check.runnable.expectations.clear();

  checkHooks(graph, session, check);
  if (session.backward) checkBackward(graph, *session.backward, check);
  if (!check.runnable.backward) check.runnable.train.reset();
  for (const PrecisionOverride& item : session.precision.overrides) {
    check.overrides.push_back(errorOf([&] { matchSites(*graph.sites, item.at); }));
    if (!check.overrides.back()) check.runnable.precision.overrides.push_back(item);
  }
  for (const Expectation& item : session.expectations) {
    check.expectations.push_back(errorInOutputExpression(graph, item.that));
    if (!check.expectations.back()) check.runnable.expectations.push_back(item);
  }
  return check;
}

}  // namespace hookscope::ui
