#include "core/engine/state_dict.h"

#include <algorithm>

#include "app/commands/commands.h"
#include "app/commands/model_loading.h"
#include "app/commands/terminal.h"
#include "core/engine/engine.h"
#include "core/formats/checkpoint.h"

namespace hookscope::commands {

int stateDict(const Path& sessionFile, const Path& out, bool useHooks) {
  const Session session = openSession(sessionFile);
  const std::shared_ptr<const Model> model = loadAndCheckModel(session);
  Weights weights = weightsOf(*model, session);
  std::vector<std::string> warnings;
  if (session.train) {
    const Trace trace = Engine(model).run(session);
    if (trace.failure() != nullptr) throw Error(trace.failure()->error);
    weights = *trace.result()->weights;
    warnings = trace.result()->warnings;
  } else if (!session.checkpoint.empty()) {
    warnings = loadCheckpoint(*model, session.checkpoint)->warnings();
  }
  const std::vector<SavedWeight> entries = stateDictOf(*model, session, weights, useHooks);
  saveStateDict(entries, out);
  for (const std::string& warning : warnings) sayAside("warning: {}", warning);
  say("wrote {} weights to {}\n",
      std::ranges::count_if(entries, [](const SavedWeight& entry) { return entry.key.has_value(); }), out.string());
  return kDone;
}

}  // namespace hookscope::commands
