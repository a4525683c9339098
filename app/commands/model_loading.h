#pragma once

#include "app/commands/terminal.h"
#include "core/session/fingerprint.h"
#include "core/session/session_file.h"

namespace hookscope::commands {

/// Loads the session's model, and warns if it is not the one that the session was saved with.
inline std::shared_ptr<const Model> loadAndCheckModel(const Session& session) {
  std::shared_ptr<const Model> model = loadModelOf(session);
  if (!session.fingerprint.empty() && fingerprintsDiffer(session.fingerprint, fingerprintOf(*model))) {
    sayAside("warning: {} has changed since {} was saved. Its fingerprint is now {}.", model->path.string(),
             session.file.filename().string(), fingerprintOf(*model));
  }
  return model;
}

}  // namespace hookscope::commands
