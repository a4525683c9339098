#include "core/analysis/session_variants.h"

#include <algorithm>
#include <utility>

#include "core/engine/setup.h"

namespace hookscope {
namespace {

void allowInputsOf(const HookSpec& hook, Session& session) {
  for (const std::string& name : engine::inputsMentionedBy(hook)) {
    const std::string that = fmt::format("True or inputs[{}]", toString(Constant(name)));
    if (std::ranges::count(session.expectations, that, &Expectation::that) == 0) session.expectations.push_back({that});
  }
}

}  // namespace

void allowInputsOf(const std::string& expression, Session& session) {
  allowInputsOf(HookSpec{.edit = expression}, session);
}

Session withHooks(Session session, std::vector<HookSpec> hooks) {
  for (const HookSpec& old : std::exchange(session.hooks, std::move(hooks))) allowInputsOf(old, session);
  return session;
}

Session withoutWatching(Session session) {
  for (HookSpec& hook : session.hooks) {
    hook.capture = CaptureMode::None;
    allowInputsOf(std::exchange(hook.pauseIf, {}), session);
  }
  return session;
}

Session withoutLoss(Session session) {
  if (session.backward) allowInputsOf(session.backward->loss, session);
  session.backward.reset();
  return session;
}

Session withoutExpectations(Session session) {
  for (const Expectation& old : std::exchange(session.expectations, {})) allowInputsOf(old.that, session);
  return session;
}

}  // namespace hookscope
