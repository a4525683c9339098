#pragma once

#include <QString>

#include "core/session/session.h"

namespace hookscope::ui {

QString nameOfFile(const Path& file);
/// The session's own file, or its model's until it has one.
const Path& fileOf(const Session& session);

/// `stem`, else `stem-2` and so on.
std::string unusedHookName(const Session& session, const std::string& stem);
/// Likewise, with `.hooks.toml` after it.
Path unusedSessionFile(const Path& folder, const std::string& stem);

}  // namespace hookscope::ui
