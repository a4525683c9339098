#include <gmock/gmock.h>

#include <QAbstractItemModelTester>
#include <QLineEdit>
#include <QTest>
#include <QTreeView>

#include "core/graph/builder.h"
#include "tests/ui/panel_fixture.h"
#include "ui/models/site_tree_model.h"
#include "ui/panels/graph_panel.h"
#include "ui/panels/model_tree_panel.h"
#include "ui/panels/range_panel.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/graph_view.h"

namespace hookscope::ui {
namespace {

using testing::ElementsAre;

/// Ops `n0`, `n1`, … that each read the one before; with `inModules`, each in its own `layers.N`.
std::shared_ptr<const Model> chainOf(int ops, bool inModules) {
  GraphBuilder builder;
  ValueId last = builder.addValue({.name = "x", .role = ValueRole::Input});
  builder.graph().main.inputs = {last};
  const auto op = std::make_shared<const Op>();
  for (int i = 0; i < ops; ++i) {
    const std::string name = "n" + std::to_string(i);
    const std::string module = "layers." + std::to_string(i);
    Node node{.name = name, .type = "Relu", .op = op, .args = Operand::listOf({last})};
    node.outputs = {last = builder.addValue({.name = name})};
    NodeOrigin origin{.plainType = "relu"};
    if (inModules) origin.calls = {{module, module}};
    builder.graph().main.steps.push_back(builder.addNode(std::move(node), std::move(origin)));
  }
  builder.graph().main.outputs = {last};
  builder.nestCalls();
  return std::make_shared<const Model>(Model{.graph = builder.finish()});
}

std::vector<std::string> labelsAround(const Outline& outline, ItemId item) {
  std::vector<std::string> labels;
  while ((item = outline[item].parent) != kRootSite) labels.push_back(outline[item].label.toStdString());
  return labels;
}

using HugeModel = PanelFixture;

TEST_F(HugeModel, ThousandsOfSiblingsFoldIntoNestedGroups) {
  state.setModel(chainOf(3456, false));
  const Outline flat(state.model());
  EXPECT_THAT(labelsAround(flat, site("op:n1234")), ElementsAre("ops 1,201–1,300", "ops 1,001–2,000"));
  EXPECT_THAT(labelsAround(flat, site("op:n3455")), ElementsAre("ops 3,401–3,456", "ops 3,001–3,456"));
  EXPECT_THAT(labelsAround(flat, site("value:x")), ElementsAre());
  EXPECT_EQ(flat.kindText(flat[kRootSite].children[1]), "n0 … n999");

  state.setModel(chainOf(250, true));
  const Outline deep(state.model());
  EXPECT_THAT(labelsAround(deep, site("layers.123")), ElementsAre("100–199", "layers"));
  EXPECT_EQ(deep.title(site("layers.123")), "layers.123");

  state.setModel(chainOf(200, false));
  EXPECT_THAT(labelsAround(Outline(state.model()), site("op:n123")), ElementsAre());
}

TEST_F(HugeModel, ThePanelsTakeAnOutlineThatWasMadeAhead) {
  const auto model = chainOf(10, false);
  const auto ahead = Outline::of(model);
  state.setModel(model);
  EXPECT_EQ(Overview::of(state).outline(), ahead);
  EXPECT_NE(Outline::of(chainOf(10, false)), ahead);
}

TEST_F(HugeModel, TheGraphOpensOnlyTheGroupsAroundTheSelection) {
  show<GraphPanel>();
  state.setModel(chainOf(3456, false));
  state.select({site("op:n1234")});
  settle();
  const auto& view = find<GraphView>();
  EXPECT_TRUE(QRectF(view.rect()).contains(view.rectOf(site("op:n1234"))));
  EXPECT_LT(view.diagram().boxes.size(), 130);
}

TEST_F(HugeModel, EnterWaitsForASearchInTheBackground) {
  state.setModel(chainOf(3456, false));
  auto& widget = show<ModelTreePanel>();
  auto& rows = static_cast<SiteTreeModel&>(*find<QTreeView>().model());
  widget.focusSearch();
  QTest::keyClicks(widget.focusWidget(), "n123");
  ASSERT_TRUE(rows.isSearching());
  QTest::keyClick(widget.focusWidget(), Qt::Key_Return);
  settle();
  EXPECT_EQ(selected(), "op:n123");
  EXPECT_EQ(rows.matches().size(), 11);
  const QAbstractItemModelTester tester(&rows, QAbstractItemModelTester::FailureReportingMode::Fatal);
}

TEST_F(HugeModel, ASearchThatIsOvertakenNeverShows) {
  state.setModel(chainOf(3456, false));
  show<ModelTreePanel>();
  auto& rows = static_cast<SiteTreeModel&>(*find<QTreeView>().model());
  rows.setSearch("n123");
  rows.setSearch({});
  settle();
  EXPECT_TRUE(rows.indexOf(site("op:n7")).isValid());

  rows.setSearch("n123");
  state.setModel(chainOf(10, false));
  settle();
  EXPECT_TRUE(rows.indexOf(site("op:n7")).isValid());
}

TEST_F(HugeModel, AHiddenPlotWaitsUntilItIsShown) {
  auto& widget = show<RangePanel>();
  widget.hide();
  run();
  EXPECT_THAT(widget.chart().data().series, testing::IsEmpty());
  widget.show();
  const ChartSeries* peaks = widget.chart().data().find("largest |x|");
  ASSERT_NE(peaks, nullptr);
  EXPECT_GT(peaks->points.size(), 10);
}

TEST_F(HugeModel, ALongTrainingKeepsOneStepsHookEventsAndEverySpike) {
  constexpr int kSteps = 5000;
  constexpr int kSpike = 1234;
  state.beginRun({});
  for (int step = 0; step < kSteps; ++step) {
    const Capture capture{"output.0", recordOf({step == kSpike ? 50.0 : 1.0}, {1})};
    const HookEvent hook{
        .place = {.step = step, .site = 1, .call = step}, .hook = 7, .name = "h", .captures = {capture}};
    state.addEvents({eventOf(hook), eventOf(StepEvent{.step = step, .steps = kSteps, .loss = 1})});
  }
  const Trace& trace = *state.trace();
  ASSERT_EQ(trace.at(1).hooks.size(), 1);
  EXPECT_EQ(trace.at(1).hooks[0]->place.step, kSteps - 1);
  EXPECT_EQ(trace.callsOf(7), kSteps);
  EXPECT_LT(trace.steps().size(), kSteps / 2);
  EXPECT_EQ(trace.curves().steps, kSteps);
  const Curve::Stretch* spike = trace.curves().hooks.at("h").largest.at(kSpike);
  ASSERT_NE(spike, nullptr);
  EXPECT_EQ(spike->high, 50);
  EXPECT_EQ(spike->highStep, kSpike);
}

}  // namespace
}  // namespace hookscope::ui
