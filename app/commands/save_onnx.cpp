#include "app/commands/commands.h"
#include "app/commands/model_loading.h"
#include "app/commands/terminal.h"
#include "core/handover/onnx/mixed_precision.h"

namespace hookscope::commands {

int saveOnnx(const Path& sessionFile, const Path& out, bool emulates) {
  const Session session = openSession(sessionFile);
  const SavedOnnx saved = saveMixedPrecision(loadAndCheckModel(session), session, out, emulates);
  for (const std::string& note : saved.notes) sayAside("note: {}", note);
  say("{}\n{}\n", saved.summary, saved.verdict);
  return kDone;
}

}  // namespace hookscope::commands
