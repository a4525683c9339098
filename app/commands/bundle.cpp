#include "core/handover/bundle/bundle.h"

#include "app/commands/commands.h"
#include "app/commands/model_loading.h"
#include "app/commands/terminal.h"
#include "core/engine/engine.h"

namespace hookscope::commands {

int bundle(const Path& sessionFile, const Path& out, bool withModel) {
  checkBundleName(out);
  const Session session = openSession(sessionFile);
  const std::shared_ptr<const Model> model = loadAndCheckModel(session);
  checkSession(*model, session);
  const Trace trace = Engine(model).run(session, {.watch = true});
  // A run that fails half way is well worth passing on.
  if (const FailureEvent* failure = trace.failure()) {
    sayAside("warning: the run failed, and the bundle holds what came before: {}", failure->error.what());
  }
  for (const std::string& name : saveBundle(*model, session, trace, out, {.withModel = withModel})) {
    say("packed {}\n", name);
  }
  say("wrote {} ({:.1f} MB, {} the model)\n", out.string(), static_cast<double>(file_size(out)) / 1e6,
      withModel ? "with" : "without");
  return kDone;
}

}  // namespace hookscope::commands
