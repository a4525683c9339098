#pragma once

#include <memory>

#include "core/hooks/other_run.h"
#include "core/session/session.h"

namespace hookscope {

/// The run of the session's `[compare] with`, or null if it has none. Nothing runs until a hook asks, and what was
/// taken from it stays in the Cache until one of its files changes. Sessions that name each other are an Error.
/// `model` must outlive it.
std::shared_ptr<const OtherRun> otherRunOf(const Model& model, const Session& session);

/// Changes when the session does, or one of the files that it reads.
std::string versionOf(const Session& session);

}  // namespace hookscope
