#include <QAbstractButton>
#include <QAction>
#include <QTabWidget>
#include <QTableView>
#include <QTest>
#include <QToolBar>
#include <QTreeWidget>
#include <algorithm>
#include <cmath>

#include "tests/ui/window_fixture.h"
#include "ui/shell/launch.h"
#include "ui/state/diagnosis_job.h"
#include "ui/widgets/graph_view.h"

namespace hookscope::ui {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Findings : public WindowFixture {
 protected:
  void openFaultyExample() { drop(bundledExample().parent_path() / "float16-overflow.hooks.toml"); }
  DiagnosisJob& job() const { return find<DiagnosisJob>({}); }
  GraphView& graph() const { return find<GraphView>({}); }
  QTreeWidget& list() const { return find<QTreeWidget>("findings"); }

  void waitForJob() {
    waitFor([this] { return !job().isBusy(); });
  }
  void diagnose() {
    press(Qt::Key_F8);
    waitForJob();
  }
  void clickRow(int row) {
    QTest::mouseClick(list().viewport(), Qt::LeftButton, {}, list().visualItemRect(list().topLevelItem(row)).center());
  }
  bool outputIsFinite() {
    settle();
    return std::ranges::all_of(output(0), [](double value) { return std::isfinite(value); });
  }
  SiteId cause() const { return job().diagnosis()->findings.at(0).place.site; }
};

TEST_F(Findings, LeadFromANanToAVerifiedFixAndItsUndoByMouse) {
  openFaultyExample();
  ASSERT_FALSE(outputIsFinite());

  QWidget* button = find<QToolBar>({}).widgetForAction(&find<QAction>("diagnose"));
  ASSERT_TRUE(button->isVisible()) << "it must fit in the toolbar";
  QTest::mouseClick(button, Qt::LeftButton);
  EXPECT_TRUE(find<QWidget>("diagnosisProgress").isVisible());
  waitForJob();

  EXPECT_THAT(textOf("findingTitle"), HasSubstr("Overflow at mul"));
  EXPECT_THAT(textOf("findingModule"), HasSubstr("blocks.1.mlp"));
  EXPECT_THAT(textOf("findingSource"), AllOf(HasSubstr("make_float16_overflow.py:"), HasSubstr("* self.up(hidden)")));
  EXPECT_THAT(textOf("fixStanding"), testing::StartsWith("Verified"));

  click("applyFix");
  EXPECT_TRUE(outputIsFinite());
  EXPECT_EQ(textOf("applyFix"), "Applied");
  EXPECT_THAT(textOf("diagnosisStatus"), HasSubstr("from before"));
  clickTab("Findings (applied)");

  press(QKeySequence::Undo);
  EXPECT_FALSE(outputIsFinite());
  EXPECT_FALSE(workspace->document().isModified());
  EXPECT_EQ(textOf("applyFix"), "Apply fix");
  EXPECT_THAT(textOf("diagnosisStatus"), HasSubstr("1 error"));
}

TEST_F(Findings, AreFixedAndCheckedAgainByKeyboard) {
  openFaultyExample();
  diagnose();
  press(Qt::CTRL | Qt::Key_F8);
  EXPECT_EQ(workspace->document().history().count(), 1);
  EXPECT_FALSE(find<QAction>("apply-fixes").isEnabled());

  diagnose();
  EXPECT_THAT(textOf("findingTitle"), HasSubstr("No fault found"));
  EXPECT_THAT(textOf("findingMessage"), AllOf(HasSubstr("float16 under torch-cuda"), HasSubstr("tolerance is 0.02")));
}

TEST_F(Findings, ShowTheirPathInTheGraphUntilItIsHidden) {
  openFaultyExample();
  diagnose();
  select("head");
  clickRow(0);

  const std::vector<SiteId>& path = job().diagnosis()->findings[0].path;
  EXPECT_EQ(workspace->view().selection().site, cause());
  waitFor([&] { return graph().boxesOnPath().contains(cause()) && graph().boxesOnPath().contains(path.back()); });
  EXPECT_TRUE(QRectF(graph().rect()).contains(graph().rectOf(cause())));

  QTest::keyClick(&list(), Qt::Key_Right);
  QTest::keyClick(&list(), Qt::Key_Down);
  QTest::keyClick(&list(), Qt::Key_Down);
  EXPECT_EQ(workspace->view().selection().site, path[1]);

  click("graphHidePath");
  EXPECT_TRUE(graph().boxesOnPath().empty());
}

TEST_F(Findings, ShowTheirOffendingElementsInTheInspector) {
  openFaultyExample();
  diagnose();
  const auto& values = find<QTableView>("values");
  waitFor([this] { return find<QWidget>("offendingElement").isVisible(); });

  constexpr int kOutlierChannel = 17;
  for (const char* place : {"1/", "2/"}) {
    EXPECT_THAT(textOf("offendingElement"), testing::StartsWith(place));
    EXPECT_TRUE(values.isVisible());
    EXPECT_EQ(values.currentIndex().data().toString(), "inf");
    EXPECT_EQ(values.currentIndex().column(), kOutlierChannel);
    click("nextElement");
  }
}

TEST_F(Findings, GoStaleWithAnEditButNotWithAHookThatOnlyWatches) {
  openFaultyExample();
  diagnose();
  workspace->document().edit("Watch",
                             [](Session& session) { session.hooks.push_back({.name = "look", .at = "head"}); });
  EXPECT_THAT(textOf("diagnosisStatus"), HasSubstr("1 error"));

  pick("policy", "cast-all");
  EXPECT_THAT(textOf("diagnosisStatus"), HasSubstr("Stale"));
  EXPECT_TRUE(graph().boxesOnPath().empty());

  press(QKeySequence::Undo);
  EXPECT_THAT(textOf("diagnosisStatus"), HasSubstr("1 error"));
}

TEST_F(Findings, FollowTheToleranceAndBatchSize) {
  drop(writeSession("[precision]\npolicy = 'torch-cuda'\ndtype = 'float16'\n"));
  clickTab("Findings");
  type("tolerance", "-1");
  EXPECT_THAT(textOf("diagnosisStatus"), HasSubstr("above 0"));
  type("tolerance", "1e-6");
  type("diagnoseBatchSize", "1");
  EXPECT_EQ(workspace->session().diagnose, (DiagnoseSpec{1e-6, 1}));

  diagnose();
  EXPECT_THAT(textOf("diagnosisStatus"), HasSubstr("error"));
}

TEST_F(Findings, AreNotShownAfterACancelOrForAnotherModel) {
  openFaultyExample();
  press(Qt::Key_F8);
  job().start();  // Whether or not the first has ended, this one cannot be delivered before the click.
  const auto before = job().diagnosis();
  click("cancelDiagnosis");
  EXPECT_FALSE(job().isBusy());
  EXPECT_EQ(job().diagnosis(), before);

  diagnose();
  drop(writeSession(""));
  EXPECT_EQ(list().topLevelItemCount(), 0);
  EXPECT_FALSE(find<QAction>("save-report").isEnabled());
  EXPECT_TRUE(graph().boxesOnPath().empty());
}

TEST_F(Findings, AreSavedAsAReportWithACutOut) {
  openFaultyExample();
  diagnose();
  typeIntoNextDialog(pathOf("bug"));
  click("save-report-button");
  waitForJob();

  EXPECT_THAT(textOf("file-banner"), HasSubstr("bug.html"));
  EXPECT_THAT(readFile(pathOf("bug.html")), HasSubstr("Overflow at mul"));
  drop(pathOf("bug-finding-1.onnx"));
  EXPECT_EQ(workspace->session().model, pathOf("bug-finding-1.onnx"));
}

}  // namespace
}  // namespace hookscope::ui
