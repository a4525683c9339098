#pragma once

#include <QTreeView>

namespace hookscope::ui {

class SiteTreeModel;
class Overview;

/// The rows of a SiteTreeModel, each with its hooks, health, dtype, shape and time.
class SiteTreeView : public QTreeView {
 public:
  SiteTreeView(SiteTreeModel& rows, const Overview& overview);

 protected:
  void drawBranches(QPainter* painter, const QRect& rect, const QModelIndex& index) const override;
  // Letters are left to the window's shortcuts; the search field finds names.
  void keyboardSearch(const QString& /*text*/) override {}
};

}  // namespace hookscope::ui
