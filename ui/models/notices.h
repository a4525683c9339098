#pragma once

#include <QString>
#include <vector>

#include "ui/state/workspace.h"

namespace hookscope::ui {

/// Something that the user should know before trusting a number.
struct Notice {
  /// The gravest first.
  enum class Level : uint8_t { Error, Warning, Note, Passed };

  Level level = Level::Note;
  QString text;
  SiteId site = kNoSite;
  HookId hook = 0;

  bool operator==(const Notice&) const = default;
};

/// From the model, the session, the last run and the agreement, the gravest first.
std::vector<Notice> gatherNotices(Workspace& workspace);

/// `Agrees with PyTorch: outputs 2e-7, gradients 3e-6`
QString describe(const Agreement& agreement);
Notice::Level levelOf(const Agreement& agreement);
/// Why a figure is missing or large, or nothing.
QString remarkOn(const Agreement& agreement);

}  // namespace hookscope::ui
