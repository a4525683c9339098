#pragma once

#include <string>
#include <string_view>

#include "core/session/session.h"

namespace hookscope {

constexpr int kSessionFormat = 1;

/// A `.toml` file is read as a session, and a `.hookscope` file as a bundle. Any other file is taken for a bare model:
/// default inputs, no hooks.
Session openSession(const Path& path);
/// Paths in the text are relative to `file`, which errors name unless there is a `shownName`.
Session parseSession(std::string_view text, const Path& file, const Path& shownName = {});

/// Loads the session's model. An error names the session too.
std::shared_ptr<const Model> loadModelOf(const Session& session);

/// The text for a file at `file`, with paths relative to it.
std::string formatSession(const Session& session, const Path& file);
/// The same as a change to the text that the session was read from, whose comments, order and spelling stay. Fails if
/// the text would not open again.
std::string reviseSession(const Session& session, const Path& file);
/// Writes that, whole or not at all, and returns it. A session from a bundle gets copies of the bundle's files.
std::string saveSession(const Session& session, const Path& file);

}  // namespace hookscope
