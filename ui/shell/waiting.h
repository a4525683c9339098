#pragma once

#include <QString>
#include <functional>

#include "core/session/session.h"

namespace hookscope::ui {

/// For work that must end before the user goes on. It runs on another thread while the window is still drawn, and
/// `activity` is shown if it takes long. What it throws is thrown here.
void waitFor(const QString& activity, const std::function<void()>& work);

/// Saving a bundle's session copies the bundle's files, which can be gigabytes. This does that part beforehand.
void copyBundledFiles(const Session& session, const Path& target);

}  // namespace hookscope::ui
