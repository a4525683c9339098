#pragma once

#include <QTest>
#include <QTreeView>
#include <QTreeWidget>
#include <cstdlib>

#include "core/live/snapshot.h"
#include "tests/support/scratch_folder.h"
#include "tests/ui/window_fixture.h"
#include "ui/widgets/chart.h"

namespace hookscope::ui {

/// The real window, with a directory of jobs that is the test's own.
class JobFixture : public WindowFixture {
 protected:
  JobFixture() { ::setenv("HOOKSCOPE_JOBS", jobs.path().c_str(), 1); }

  const live::JobSnapshot& job() const { return *workspace->view().job(); }
  const StepCurves& curves(int rank = 0) const { return job().ranks.at(rank).curves; }
  QWidget* panel() const { return &find<QWidget>("job-panel"); }
  Chart& chart() const { return *panel()->findChild<Chart*>(); }
  QList<QPointF> plotted(const QString& series) const {
    const ChartSeries* found = chart().data().find(series);
    return found ? found->points : QList<QPointF>();
  }
  bool isEnabled(const QString& action) const { return find<QAction>(action).isEnabled(); }
  bool shows(const QString& name, const std::string& text) const {
    return textOf(name).find(text) != std::string::npos;
  }

  /// Picks the first of the running jobs, as soon as the dialog lists one.
  void chooseJob() {
    press(Qt::CTRL | Qt::Key_J);
    waitFor([this] { return find<QTreeWidget>("job-list").topLevelItemCount() > 0; });
    click("job-connect");
  }
  void awaitJob() {
    waitFor([this] { return workspace->fileBeingOpened().empty(); });
    if (!workspace->view().isJob()) throw std::runtime_error(textOf("file-banner"));
  }
  void awaitPause() {
    waitFor([this] { return workspace->runs().currentPause() != nullptr; });
  }
  void awaitShownStep(int step) {
    waitFor([&] { return job().shown && job().shown->step == step; });
  }
  /// The inspector's rows, each with its cells joined by spaces.
  std::vector<std::string> inspected() const {
    const QAbstractItemModel& model = *find<QTreeView>("entries").model();
    std::vector<std::string> rows(model.rowCount());
    for (int row = 0; row < model.rowCount(); ++row) {
      for (int column = 0; column < model.columnCount(); ++column) {
        rows[row] += model.index(row, column).data().toString().toStdString() + " ";
      }
    }
    return rows;
  }
  void clickRank(int rank) {
    auto& table = find<QTreeWidget>("job-ranks");
    QTest::mouseClick(table.viewport(), Qt::LeftButton, {}, table.visualItemRect(table.topLevelItem(rank)).center());
  }

  ScratchFolder jobs;
};

}  // namespace hookscope::ui
