#pragma once

#include <string>

#include "core/base/files.h"

namespace hookscope::ui {

/// Shows the window on a model or a session, or on the bundled example if `file` is empty. Returns the exit status.
int runWindow(int& argc, char** argv, const Path& file);

/// Runs a session in the real window, off screen and through any breakpoints, and saves the picture once every panel
/// has settled. Returns a one-line summary. Bad input is an Error. The user's settings are neither read nor written.
std::string saveScreenshot(int& argc, char** argv, const Path& session, const Path& png, int width, int height);

/// Plays a tutorial in the real window, off screen, and writes its page and pictures. Returns the page.
Path saveTutorial(int& argc, char** argv, const Path& tutorial, const Path& folder);

/// The example session, found from where the program is. An Error if it is not there.
Path bundledExample();

}  // namespace hookscope::ui
