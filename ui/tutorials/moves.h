#pragma once

#include "ui/state/workspace.h"
#include "ui/tutorials/highlight.h"
#include "ui/tutorials/tutorial.h"

namespace hookscope::ui {

/// Where a tutorial is played.
struct Stage {
  Workspace& workspace;
  QWidget& window;
  Path scratch;  ///< The only folder that moves write to.
  LatestJob& saving;
};

/// Does what the user would, and returns the control that did it. What it starts may still be under way.
/// A move that cannot be made is an Error.
Pointer makeMove(const Stage& stage, const Move& move);
/// An Error says what is on show instead.
void checkClaim(const Stage& stage, const Claim& claim);
/// A control, a command, or `selection`.
Pointer pointAtName(const Stage& stage, const std::string& name);

}  // namespace hookscope::ui
