#pragma once

#include "core/base/files.h"

namespace hookscope::ui {

class Banner;
class Workspace;

/// Gives the banner's message a button that asks where `model` is now, and opens the session or bundle on that.
void offerToLocateModel(Banner& banner, Workspace& workspace, const Path& file, const Path& model);

}  // namespace hookscope::ui
