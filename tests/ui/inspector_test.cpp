#include <QAbstractItemModelTester>
#include <QApplication>
#include <QClipboard>
#include <QLabel>
#include <QSpinBox>
#include <QTableView>
#include <QTest>
#include <QTextDocument>
#include <QToolTip>
#include <QTreeView>
#include <cmath>
#include <numeric>

#include "tests/ui/panel_fixture.h"
#include "ui/panels/inspector_panel.h"
#include "ui/theme/format.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/heat_map.h"

namespace hookscope::ui {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Inspector : public PanelFixture {
 protected:
  InspectorPanel& widget = show<InspectorPanel>({400, 520});
  QTreeView& list = find<QTreeView>("entries");
  QTableView& table = find<QTableView>("values");
  QAbstractItemModelTester listTester{list.model(), QAbstractItemModelTester::FailureReportingMode::Fatal};
  QAbstractItemModelTester tableTester{table.model(), QAbstractItemModelTester::FailureReportingMode::Fatal};

  /// As the outputs of successive calls of `head`.
  void inspect(const std::vector<TensorRecord>& outputs) {
    for (int call = 0; call < std::ssize(outputs); ++call) {
      state.addEvents(
          {eventOf(CallEvent{.place = {.site = site("head"), .call = call}, .output = Record::of(outputs[call])})});
    }
    state.select({site("head")});
    settle();
  }
  std::string text(const QString& label) const { return find<QLabel>(label).text().toStdString(); }
  std::string value(int row, int column) const {
    return table.model()->index(row, column).data().toString().toStdString();
  }
  std::vector<std::string> labels() const {
    std::vector<std::string> all(list.model()->rowCount());
    for (int row = 0; row < std::ssize(all); ++row)
      all[row] = list.model()->index(row, 0).data().toString().toStdString();
    return all;
  }
};

TEST_F(Inspector, ListsACallsArgumentsOutputGradientAndSource) {
  EXPECT_THAT(note(), HasSubstr("Select a module"));
  state.select({site("blocks.1.attention")});
  run("[backward]\nloss = 'sum(outputs[0])'\n");
  EXPECT_THAT(labels(),
              ElementsAre(HasSubstr("args[0]"), "kwargs['attention_mask']", "kwargs['temperature']", "output", "grad"));
  EXPECT_THAT(text("siteSource"), HasSubstr("hidden + self.attention("));
  state.select({site("op:masked_fill")});
  EXPECT_THAT(text("siteSource"), HasSubstr("scores.masked_fill("));
}

TEST_F(Inspector, SlicesATensorOfRankFour) {
  std::vector<double> counting(120);
  std::iota(counting.begin(), counting.end(), 0);
  inspect({recordOf(counting, {2, 3, 4, 5})});
  EXPECT_EQ(text("mean"), "59.5");
  click("Values");
  QTest::keyClick(&find<QSpinBox>("indexAxis1"), Qt::Key_Up);
  EXPECT_EQ(value(3, 4), "39");  // [0, 1, 3, 4]
  click("wholeAxis0");
  EXPECT_EQ(table.model()->rowCount(), 2);
  EXPECT_EQ(value(1, 2), "82");  // [1, 1, 0, 2]

  clickRow(table, table.model()->index(1, 0));
  QTest::keyClick(&table, Qt::Key_Right, Qt::ShiftModifier);
  QTest::keyClick(&table, Qt::Key_C, Qt::ControlModifier);
  EXPECT_EQ(QApplication::clipboard()->text().toStdString(), "80\t81");
}

TEST_F(Inspector, ChoosesAmongCallsScalarsAndEmptyTensorsToo) {
  inspect({recordOf({0.1}, {}), recordOf({}, {0, 3})});
  click("Values");
  EXPECT_EQ(value(0, 0), "0.1");
  QTest::keyClick(&find<QSpinBox>("call"), Qt::Key_Up);
  settle();
  EXPECT_EQ(state.selection().call, 1);
  EXPECT_THAT(note(), HasSubstr("no elements"));
}

TEST_F(Inspector, TheLogHistogramShadesWhatFloat16Loses) {
  inspect({recordOf({0x1p-30, -0x1.8p-30, 1, 0x1p17}, {4})});
  click("Log₂");
  const ChartData& data = find<Chart>().data();
  EXPECT_TRUE(data.series.at(0).points.contains(QPointF(-30, 2)));
  EXPECT_EQ(data.zones.front().x.high, -25);
  EXPECT_NEAR(data.zones.back().x.low, 16, 1e-3);
}

TEST_F(Inspector, TheHeatMapNeverLosesALoneNan) {
  std::vector<double> values(3000 * 8, 1);
  values[1234 * 8 + 5] = NAN;
  inspect({recordOf(values, {3000, 8})});
  click("Heat map");
  auto& map = find<HeatMap>();
  ASSERT_LT(map.heat().image.height(), 3000);
  ASSERT_EQ(map.heat().odd.size(), 1);
  QTest::mouseClick(&map, Qt::LeftButton, {}, {8 + (map.width() - 16) * 11 / 16, 2 + map.heat().odd[0].pixel.y()});
  EXPECT_EQ(table.currentIndex(), table.model()->index(1234, 5));
}

TEST_F(Inspector, TheKeysWalkTheHeatMapToACell) {
  inspect({recordOf({0, 1, 2, 3, 4, 5}, {2, 3})});
  click("Heat map");
  auto& map = find<HeatMap>();
  for (const Qt::Key key : {Qt::Key_Right, Qt::Key_Right, Qt::Key_Down, Qt::Key_Down}) QTest::keyClick(&map, key);
  EXPECT_THAT(QToolTip::text().toStdString(), HasSubstr("[1, 1] = 4"));
  QTest::keyClick(&map, Qt::Key_Return);
  EXPECT_EQ(table.currentIndex(), table.model()->index(1, 1));
  QToolTip::hideText();
}

TEST_F(Inspector, NamesTheModelsPositionalInputs) {
  open("resources/examples/vanishing-gradient.pt2");
  run();
  state.select({kRootSite});
  EXPECT_THAT(labels(), ElementsAre("args[0]  series", "args[1]  target", "output"));
}

TEST_F(Inspector, ShowsAConstantInFull) {
  run();
  state.select({site("op:softmax")});
  clickRow(list, list.model()->index(1, 0));
  EXPECT_THAT(note(), HasSubstr(" = -1"));
}

TEST_F(Inspector, ShowsAnEditBeforeAfterAndAsADifference) {
  state.select({site("value:temperature")});
  run("[[hook]]\nname = 'heat'\nkind = 'forward'\nat = 'value:temperature'\nedit = 'output = output * 4'\ncapture = "
      "'tensor'\n");
  ASSERT_EQ(labels().back(), "heat · output.0, edited");
  clickRow(list, list.model()->index(list.model()->rowCount() - 1, 0));
  click("Values");
  EXPECT_EQ(value(0, 0), "4");
  click("Before");
  EXPECT_EQ(value(0, 0), "1");
  click("Difference");
  EXPECT_EQ(value(0, 0), "3");
  EXPECT_EQ(text("max"), "3");
}

TEST_F(Inspector, ShowsAWeightBeforeAnyRun) {
  state.select({site("value:head.bias")});
  settle();
  EXPECT_EQ(text("count"), "11");
}

TEST_F(Inspector, ShowsTheLastStepsCallAndTheTrainedWeights) {
  state.select({site("value:head.bias")});
  settle();
  const std::string untrained = text("norm");
  run(kTraining);
  EXPECT_NE(text("norm"), untrained);
  state.select({site("head")});
  EXPECT_THAT(labels(), ElementsAre(HasSubstr("args[0]"), "output", "grad"));
  EXPECT_THAT(text("siteKind"), HasSubstr("step 2"));
}

TEST_F(Inspector, SaysHowToKeepValuesThatWereNotKept) {
  TensorRecord record = recordOf({1, 2}, {2});
  record.values = nullptr;
  inspect({record});
  EXPECT_EQ(text("max"), "2");
  EXPECT_THAT(note(), HasSubstr("attach a forward hook with capture"));
}

TEST_F(Inspector, ShowsThePausedCallsTensors) {
  PauseEvent pause{.place = {.site = site("norm")}, .kwargs = Record::dict()};
  pause.kwargs.add("mask", Record::of(recordOf({5, 7}, {2})));
  state.select({site("norm")});
  state.addEvents({eventOf(pause)});
  EXPECT_THAT(labels(), ElementsAre("kwargs['mask']"));
  EXPECT_EQ(text("mean"), "6");
  EXPECT_EQ(text("siteStatus"), "Paused before this call");
}

TEST(Format, NumbersAreShortAndMarkupStaysText) {
  EXPECT_EQ(formatNumber(65504, 3).toStdString(), "65504");
  EXPECT_EQ(formatNumber(0x1p-14, 2).toStdString(), "6.1e-5");
  EXPECT_EQ(formatNumber(-1234567).toStdString(), "-1.235e6");
  EXPECT_EQ(formatExact(0.1F, DType::Float32).toStdString(), "0.1");
  EXPECT_EQ(formatSeconds(0.00314).toStdString(), "3.1 ms");
  EXPECT_EQ(shortName(DType::BFloat16).toStdString(), "bf16");
  QTextDocument shown;
  shown.setHtml(plainTooltip("<b>a</b> &amp;"));
  EXPECT_EQ(shown.toPlainText().toStdString(), "<b>a</b> &amp;");
}

}  // namespace
}  // namespace hookscope::ui
