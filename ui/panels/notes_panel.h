#pragma once

#include <QListWidget>
#include <vector>

#include "ui/models/notices.h"

namespace hookscope::ui {

/// Failures, warnings, the model's notes and the expectations' results. A click selects the site or the hook.
class NotesPanel : public QListWidget {
  Q_OBJECT

 public:
  explicit NotesPanel(Workspace& workspace);

 signals:
  /// `count` leaves out what passed. `icon` is that of the gravest, or null if none is a fault.
  void summaryChanged(int count, const QIcon& icon);
  void hookChosen(hookscope::HookId hook);

 private:
  void refresh();
  void choose(const QModelIndex& index);

  Workspace& workspace_;
  std::vector<Notice> notices_;
};

}  // namespace hookscope::ui
