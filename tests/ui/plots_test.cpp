#include <QAbstractItemModelTester>
#include <QAction>
#include <QApplication>
#include <QComboBox>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QScrollBar>
#include <QTest>
#include <QToolTip>
#include <QTreeView>
#include <algorithm>
#include <cmath>

#include "tests/ui/panel_fixture.h"
#include "ui/models/cast_model.h"
#include "ui/panels/cast_panel.h"
#include "ui/panels/dtype_panel.h"
#include "ui/panels/gradient_panel.h"
#include "ui/panels/iteration_panel.h"
#include "ui/panels/range_panel.h"
#include "ui/panels/steps_panel.h"
#include "ui/widgets/chart.h"

namespace hookscope::ui {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

class Plots : public PanelFixture {
 protected:
  /// The example's blocks are embedding, blocks.0 to blocks.2, norm and head.
  template <class Panel>
  Chart& showByBlocks() {
    Chart& chart = show<Panel>().chart();
    QTest::keyClick(&find<QComboBox>("level"), Qt::Key_Home);
    return chart;
  }
  static QList<QPointF> pointsOf(const Chart& chart, const QString& name) {
    const ChartSeries* series = chart.data().find(name);
    return series ? series->points : QList<QPointF>();
  }
};

TEST(Thinning, KeepsALonePeakADipAndANan) {
  QList<QPointF> points;
  for (int i = 0; i < 200'000; ++i) points << QPointF(i, std::sin(i));
  points[777].setY(50);
  points[778].setY(NAN);
  points[123'456].setY(-50);
  const QList<QPointF> kept = thinned(points, {0, 200'000});
  EXPECT_LE(kept.size(), kMostChartPoints + 1);
  for (const double x : {777, 778, 123'456}) {
    EXPECT_TRUE(std::any_of(kept.begin(), kept.end(), [x](const QPointF& p) { return p.x() == x; })) << x;
  }
  EXPECT_EQ(thinned(points, {1000, 1099}).size(), 102);
}

TEST_F(Plots, RangeDrawsEachLayersMagnitudesAgainstFloat16sLimits) {
  const Chart& chart = showByBlocks<RangePanel>();
  EXPECT_THAT(note(), HasSubstr("Run the model"));
  state.addEvents(
      {eventOf(CallEvent{.place = {.site = site("embedding")}, .output = Record::of(recordOf({3, -4, 0, 0}, {4}))}),
       eventOf(ResultEvent{})});
  EXPECT_THAT(pointsOf(chart, "largest |x|"), ElementsAre(QPointF(0, 4)));
  EXPECT_THAT(pointsOf(chart, "RMS"), ElementsAre(QPointF(0, 2.5)));
  EXPECT_THAT(chart.data().guides, ElementsAre(Field(&ChartData::Guide::y, 65504), Field(&ChartData::Guide::y, 0x1p-14),
                                               Field(&ChartData::Guide::y, 0x1p-25)));
  QTest::mouseMove(const_cast<Chart*>(&chart), chart.pixelOf(0));
  ASSERT_TRUE(QTest::qWaitFor([] { return QToolTip::text().contains("RMS  2.5"); }));
  QToolTip::hideText();
}

TEST_F(Plots, RangeFillsInWhileTheModelRunsAndKeepsItsZoom) {
  Chart& chart = showByBlocks<RangePanel>();
  run();
  turnWheel(chart, chart.pixelOf(1), 2);
  const Span zoom = chart.visibleX();
  ASSERT_LT(zoom.length(), 6);

  const std::vector<EventPtr> events = eventsOf();
  const auto half = events.begin() + std::ssize(events) / 2;
  state.beginRun({});
  state.addEvents({events.begin(), half});
  ASSERT_TRUE(QTest::qWaitFor([&] { return pointsOf(chart, "largest |x|").size() == 2; }));
  state.addEvents({half, events.end()});
  EXPECT_EQ(pointsOf(chart, "largest |x|").size(), 6);
  EXPECT_EQ(chart.visibleX(), zoom);
  click("resetZoom");
  EXPECT_EQ(chart.visibleX().length(), 6);
}

TEST_F(Plots, AClickSelectsALayerAndArrowsStepOn) {
  Chart& chart = showByBlocks<RangePanel>();
  run();
  QTest::mouseClick(&chart, Qt::LeftButton, {}, chart.pixelOf(3));
  EXPECT_EQ(selected(), "blocks.2");
  QTest::keyClick(&chart, Qt::Key_Right);
  pressMenuKey(chart);
  rightClick(chart, chart.pixelOf(0));
  EXPECT_THAT(menusRequested, ElementsAre(site("norm"), site("embedding")));
}

TEST_F(Plots, TheKeysReadValuesAndKeepTheSelectionInAZoomedView) {
  Chart& chart = showByBlocks<RangePanel>();
  run();
  state.select({site("embedding")});
  for (int i = 0; i < 3; ++i) QTest::keyClick(&chart, Qt::Key_Plus);
  ASSERT_FALSE(chart.visibleX().contains(5));
  for (int i = 0; i < 5; ++i) QTest::keyClick(&chart, Qt::Key_Right);
  EXPECT_EQ(selected(), "head");
  EXPECT_TRUE(chart.visibleX().contains(5));
  EXPECT_THAT(QToolTip::text().toStdString(), HasSubstr("head"));
  QTest::keyClick(&chart, Qt::Key_Left, Qt::ShiftModifier);
  EXPECT_FALSE(chart.visibleX().contains(5));
  QToolTip::hideText();
}

TEST_F(Plots, ARightClickThatMeansNoSiteOffersToSave) {
  Chart& chart = show<StepsPanel>().chart();
  run(kTraining);
  rightClick(chart, chart.pixelOf(1));
  ASSERT_NE(QApplication::activePopupWidget(), nullptr);
  EXPECT_EQ(QApplication::activePopupWidget()->actions().at(0)->objectName(), "save-png");
  QApplication::activePopupWidget()->close();
}

TEST_F(Plots, RangeMarksTheBlockThatOverflowsAndTheNansAfterIt) {
  const Chart& chart = showByBlocks<RangePanel>();
  run(kOverflow);
  std::map<double, Mark> alarms;
  for (const ChartData::Marker& marker : chart.data().markers) {
    if (marker.mark >= Mark::Infinity) alarms[marker.at.x()] = marker.mark;
  }
  EXPECT_EQ(alarms, (std::map<double, Mark>{{2, Mark::Overflow}, {3, Mark::Nan}, {4, Mark::Nan}, {5, Mark::Nan}}));
}

TEST_F(Plots, HookedSitesFollowTheHooks) {
  const Chart& chart = show<RangePanel>().chart();
  QTest::keyClick(&find<QComboBox>("level"), Qt::Key_End);
  run();
  EXPECT_THAT(note(), HasSubstr("Right-click"));
  state.setHookMarks({{site("norm"), {HookMark{.kind = HookKind::Pre}}}});
  EXPECT_EQ(pointsOf(chart, "largest |x|").size(), 1);
  EXPECT_THAT(chart.data().hooks, ElementsAre(Field(&ChartData::Hook::kind, HookKind::Pre)));
}

TEST_F(Plots, GradientsShowTheNormAndMarkWhereTheyVanish) {
  const Chart& chart = showByBlocks<GradientPanel>();
  run();
  EXPECT_THAT(note(), HasSubstr("Set a loss"));
  run("[[hook]]\nname = 'ones'\nkind = 'gradient'\nat = 'head'\nedit = 'grad = ones_like(grad)'\n"
      "[[hook]]\nname = 'cut'\nkind = 'gradient'\nat = 'blocks.0'\nedit = 'grad = grad * 0'\n"
      "[backward]\nloss = 'sum(outputs[0])'\n");
  ASSERT_EQ(pointsOf(chart, "gradient norm").size(), 4);
  EXPECT_NEAR(pointsOf(chart, "gradient norm").back().y(), std::sqrt(2 * 8 * 11), 1e-5);
  EXPECT_THAT(chart.data().markers,
              ElementsAre(Field(&ChartData::Marker::mark, Mark::Zero), Field(&ChartData::Marker::mark, Mark::Zero)));
}

TEST_F(Plots, DTypesChangeWithThePrecision) {
  const Chart& chart = showByBlocks<DTypePanel>();
  run();
  EXPECT_EQ(chart.data().lanes, QStringList{"float32"});
  EXPECT_THAT(chart.data().markers, IsEmpty());
  run(kHalfPrecision);
  EXPECT_EQ(chart.data().lanes, QStringList({"cast to f32", "cast to f16", "float16", "float32"}));
  EXPECT_THAT(pointsOf(chart, "float16"), ElementsAre(QPointF(5, 2)));
  EXPECT_THAT(chart.data().markers, Contains(Field(&ChartData::Marker::mark, Mark::Cast)));
}

TEST_F(Plots, StepsShowLossScaleAndSkippedSteps) {
  const Chart& chart = show<StepsPanel>().chart();
  EXPECT_THAT(note(), HasSubstr("training"));
  state.addEvents({eventOf(StepEvent{0, 10, 3, 1024, true, NAN}), eventOf(StepEvent{1, 10, -2, 512, false, 7})});
  ASSERT_TRUE(QTest::qWaitFor([&] { return note().empty(); }));
  EXPECT_THAT(pointsOf(chart, "loss"), ElementsAre(QPointF(0, 3), QPointF(1, -2)));
  EXPECT_EQ(chart.data().x.length(), 10);
  EXPECT_THAT(chart.data().markers, ElementsAre(Field(&ChartData::Marker::mark, Mark::Overflow)));
  QTest::keyClick(&find<QComboBox>("measure"), Qt::Key_Down);
  EXPECT_THAT(pointsOf(chart, "gradient norm"), ElementsAre(QPointF(1, 7)));
  QTest::keyClick(&find<QComboBox>("measure"), Qt::Key_Down);
  EXPECT_THAT(pointsOf(chart, "loss scale"), ElementsAre(QPointF(0, 1024), QPointF(1, 512)));
}

TEST_F(Plots, StepsShowAHooksStatisticsAndKeepThatChoiceInTheNextRun) {
  Chart& chart = show<StepsPanel>().chart();
  const std::string session =
      "[[hook]]\nname = 'set'\nkind = 'forward'\nat = 'norm'\nedit = 'output = output * 0 + step + 1'\n"
      "[[hook]]\nname = 'see'\nkind = 'pre'\nat = 'head'\n" +
      kTraining;
  run(session);
  QTest::keyClick(&find<QComboBox>("measure"), Qt::Key_End);
  run(session);
  EXPECT_THAT(pointsOf(chart, "largest |x|"), ElementsAre(QPointF(0, 1), QPointF(1, 2), QPointF(2, 3)));
  QTest::mouseClick(&chart, Qt::LeftButton, {}, chart.pixelOf(1));
  EXPECT_EQ(selected(), "head");
}

TEST_F(Plots, IterationsShowStateAndGradientAndAClickSelectsTheCall) {
  Chart& chart = show<IterationPanel>().chart();
  const SiteId repeated = site("blocks.0.mlp");
  std::vector<EventPtr> events;
  for (int call = 0; call < 3; ++call) {
    const double k = call + 1;
    events.push_back(eventOf(
        CallEvent{.place = {.site = repeated, .call = call}, .output = Record::of(recordOf({3 * k, -4 * k}, {2}))}));
    events.push_back(
        eventOf(GradientEvent{.place = {.site = repeated, .call = call}, .gradient = recordOf({k - 1}, {1})}));
  }
  events.push_back(eventOf(ResultEvent{}));
  state.addEvents(events);
  EXPECT_THAT(note(), HasSubstr("runs more than once"));
  state.select({site("blocks.0")});
  EXPECT_THAT(pointsOf(chart, "output norm"), ElementsAre(QPointF(0, 5), QPointF(1, 10), QPointF(2, 15)));
  EXPECT_THAT(pointsOf(chart, "gradient norm"), ElementsAre(QPointF(1, 1), QPointF(2, 2)));
  QTest::mouseClick(&chart, Qt::LeftButton, {}, chart.pixelOf(2));
  EXPECT_EQ(state.selection(), (Selection{repeated, 2}));
}

class CastTable : public PanelFixture {
 protected:
  CastPanel& widget = show<CastPanel>();
  QTreeView& table = find<QTreeView>();

  std::string cell(int row, int column) const {
    return table.model()->index(row, column).data().toString().toStdString();
  }
};

TEST_F(CastTable, SortsTheWorstLossFirstAndSelectsItsOp) {
  const CastModel ledger(state);
  const QAbstractItemModelTester tester(const_cast<CastModel*>(&ledger),
                                        QAbstractItemModelTester::FailureReportingMode::Fatal);
  run();
  EXPECT_THAT(note(), HasSubstr("Choose a precision policy"));
  run(kOverflow);
  EXPECT_EQ(table.model()->rowCount(), state.trace()->all().casts.size());
  const int x = table.header()->sectionViewportPosition(CastModel::LossColumn) + 20;
  QTest::mouseClick(table.header()->viewport(), Qt::LeftButton, {}, {x, 5});
  EXPECT_EQ(cell(0, CastModel::ModuleColumn), "blocks.1.mlp.0");
  EXPECT_THAT(cell(0, CastModel::LossColumn), HasSubstr("overflowed"));
  clickRow(table, table.model()->index(0, 0));
  EXPECT_EQ(moduleOf(state.trace()->sites(), state.selection().site), site("blocks.1.mlp.0"));
}

TEST_F(CastTable, FiltersByWordsAndBySelection) {
  run(kHalfPrecision);
  state.select({site("head")});
  click("onlySelected");
  EXPECT_EQ(table.model()->rowCount(), 3);  // Input, weight and bias.
  QTest::keyClicks(&find<QLineEdit>(), "BIAS forward");
  EXPECT_EQ(table.model()->rowCount(), 1);
  QTest::keyClicks(&find<QLineEdit>(), "x");
  EXPECT_THAT(note(), HasSubstr("No cast passes"));
}

TEST_F(CastTable, LeavesRoomForTheReasonAndTellsAllOfTheChosenCast) {
  widget.resize(650, 300);
  run(kHalfPrecision);
  EXPECT_TRUE(table.isColumnHidden(CastModel::PassColumn));
  EXPECT_EQ(table.horizontalScrollBar()->maximum(), 0);
  state.select({site("head")});
  QTest::keyClick(&table, Qt::Key_Down);
  const QString reason = table.currentIndex().siblingAtColumn(CastModel::ReasonColumn).data().toString();
  EXPECT_GT(table.columnWidth(CastModel::ReasonColumn), table.fontMetrics().horizontalAdvance(reason) + 8);
  EXPECT_THAT(find<QLabel>("castStory").text().toStdString(),
              HasSubstr(" in head\nhead.weight: f32 → f16, " + reason.toStdString()));
}

TEST_F(CastTable, KeepsItsPlaceWhenTheModelRunsAgain) {
  run(kHalfPrecision);
  table.verticalScrollBar()->setValue(20);
  state.beginRun({});
  settle();
  run(kHalfPrecision);
  EXPECT_EQ(table.verticalScrollBar()->value(), 20);
}

}  // namespace
}  // namespace hookscope::ui
