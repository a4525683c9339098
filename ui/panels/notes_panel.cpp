#include "ui/panels/notes_panel.h"

#include <algorithm>

#include "ui/theme/marks.h"
#include "ui/widgets/form.h"

namespace hookscope::ui {
namespace {

QIcon iconOfLevel(Notice::Level level) {
  if (level == Notice::Level::Error) return iconOf(Mark::Failure);
  if (level == Notice::Level::Warning) return iconOf(Mark::NearLimit);
  return iconOf(level == Notice::Level::Note ? Symbol::Note : Symbol::Passed);
}

}  // namespace

NotesPanel::NotesPanel(Workspace& workspace) : workspace_(workspace) {
  setIconSize({16, 16});
  setWordWrap(true);
  setSpacing(3);
  setResizeMode(QListView::Adjust);
  setVerticalScrollMode(ScrollPerPixel);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  connect(this, &QListWidget::clicked, this, &NotesPanel::choose);
  connect(this, &QListWidget::activated, this, &NotesPanel::choose);
  connect(&workspace_, &Workspace::sessionChanged, this, &NotesPanel::refresh);
  connect(&workspace_, &Workspace::activityChanged, this, &NotesPanel::refresh);
  connect(&workspace_.view(), &ViewState::jobChanged, this, &NotesPanel::refresh);
  connect(&workspace_.runs(), &RunController::finished, this, &NotesPanel::refresh);
  connect(&workspace_.runs(), &RunController::paused, this, &NotesPanel::refresh);
}

void NotesPanel::refresh() {
  std::vector<Notice> notices = gatherNotices(workspace_);
  if (notices == notices_) return;
  notices_ = std::move(notices);
  clear();
  for (const Notice& notice : notices_) {
    auto* row = new QListWidgetItem(iconOfLevel(notice.level), notice.text, this);
    if (notice.site > kRootSite) row->setToolTip(plainTooltip(toQt(workspace_.model()->sites()[notice.site].label())));
  }
  const auto passed = std::ranges::count(notices_, Notice::Level::Passed, &Notice::level);
  const bool hasFault = !notices_.empty() && notices_.front().level < Notice::Level::Note;
  emit summaryChanged(static_cast<int>(notices_.size() - passed),
                      hasFault ? iconOfLevel(notices_.front().level) : QIcon());
}

void NotesPanel::choose(const QModelIndex& index) {
  const Notice& notice = notices_[index.row()];
  if (notice.hook != 0) emit hookChosen(notice.hook);
  if (notice.site != kNoSite) workspace_.view().select({notice.site});
}

}  // namespace hookscope::ui
