#include "app/commands/commands.h"
#include "core/handover/onnx/mixed_precision.h"
#include "core/session/session_file.h"

namespace hookscope::commands {

int saveOnnx(const Path& sessionFile, const Path& out, bool emulates) {
  const Session session = openSession(sessionFile);
  const SavedOnnx saved = saveMixedPrecision(loadModelOf(session), session, out, emulates);
  for (const std::string& note : saved.notes) fmt::print(stderr, "note: {}\n", note);
  fmt::print("{}\n{}\n", saved.summary, saved.verdict);
  return kDone;
}

}  // namespace hookscope::commands
