#pragma once

#include <string>
#include <string_view>

#include "core/session/session.h"

namespace hookscope {

constexpr int kSessionFormat = 1;

/// A `.toml` file is read as a session. Any other file is taken for a bare model: default inputs, no hooks.
Session openSession(const Path& path);
/// Paths in the text are relative to `file`, which errors name.
Session parseSession(std::string_view text, const Path& file);

/// Loads the session's model. An error names the session too.
std::shared_ptr<const Model> loadModelOf(const Session& session);

/// The text for a file at `file`, with paths relative to it.
std::string formatSession(const Session& session, const Path& file);
void saveSession(const Session& session, const Path& file);

}  // namespace hookscope
