#include <QAbstractItemModelTester>
#include <QLineEdit>
#include <QScrollBar>
#include <QTest>
#include <QTreeView>
#include <algorithm>
#include <cmath>

#include "tests/ui/panel_fixture.h"
#include "ui/models/site_tree_model.h"
#include "ui/panels/graph_panel.h"
#include "ui/panels/model_tree_panel.h"
#include "ui/widgets/graph_view.h"

namespace hookscope::ui {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class ModelTree : public PanelFixture {
 protected:
  ModelTreePanel& widget = show<ModelTreePanel>({340, 300});
  QTreeView& tree = find<QTreeView>();
  SiteTreeModel& rows = static_cast<SiteTreeModel&>(*tree.model());
  Overview& overview = Overview::of(state);

  std::string cell(const std::string& label, int column) const {
    return rows.indexOf(site(label)).siblingAtColumn(column).data().toString().toStdString();
  }
};

TEST_F(ModelTree, ShowsDeclaredShapesThenThoseOfTheRun) {
  const QAbstractItemModelTester tester(&rows, QAbstractItemModelTester::FailureReportingMode::Fatal);
  EXPECT_EQ(cell("head", SiteTreeModel::DTypeColumn), "float32");
  EXPECT_EQ(cell("head", SiteTreeModel::TimeColumn), "");
  run(kHalfPrecision);
  EXPECT_EQ(cell("head", SiteTreeModel::DTypeColumn), "float16");
  EXPECT_EQ(cell("head", SiteTreeModel::ShapeColumn), "2×8×11");
  EXPECT_NE(cell("blocks", SiteTreeModel::TimeColumn), "");
  rows.setSearch("gelu");
  open("tests/fixtures/models/files/cnn.pt2");
}

TEST_F(ModelTree, SearchFindsByClassAndEnterSelectsTheFirstMatch) {
  widget.focusSearch();
  QTest::keyClicks(widget.focusWidget(), "class:softmax");
  EXPECT_THAT(rows.matches(), ElementsAre(site("blocks.0.attention.softmax"), site("blocks.1.attention.softmax"),
                                          site("blocks.2.attention.softmax")));
  EXPECT_FALSE(rows.indexOf(site("head")).isValid());
  QTest::keyClick(widget.focusWidget(), Qt::Key_Return);
  EXPECT_EQ(selected(), "blocks.0.attention.softmax");

  QTest::keyClicks(&find<QLineEdit>(), "zzz");
  EXPECT_THAT(note(), HasSubstr("Try part of a name"));
  QTest::keyClick(&find<QLineEdit>(), Qt::Key_Escape);
  EXPECT_EQ(tree.currentIndex(), rows.indexOf(site("blocks.0.attention.softmax")));
}

TEST_F(ModelTree, EnterPrefersTheExactName) {
  for (const char* name : {"blocks.0.attention", "norm"}) {
    widget.focusSearch();
    QTest::keyClicks(widget.focusWidget(), name);
    QTest::keyClick(widget.focusWidget(), Qt::Key_Return);
    EXPECT_EQ(selected(), name);
  }
}

TEST_F(ModelTree, KeepsItsSelectionAndPlaceThroughARun) {
  state.select({site("blocks.2.mlp.2")});
  const int scrolled = tree.verticalScrollBar()->value();
  ASSERT_GT(scrolled, 0);
  run();
  EXPECT_EQ(tree.currentIndex(), rows.indexOf(site("blocks.2.mlp.2")));
  EXPECT_EQ(tree.verticalScrollBar()->value(), scrolled);
}

TEST_F(ModelTree, AsksForTheMenuByMouseAndByKey) {
  rightClick(*tree.viewport(), tree.visualRect(rows.indexOf(site("blocks.0"))).center());
  QTest::keyClick(&tree, Qt::Key_Down);
  pressMenuKey(tree);
  EXPECT_THAT(menusRequested, ElementsAre(site("blocks.0"), site("blocks.1")));
}

TEST_F(ModelTree, AFoldedParentNamesWhereTroubleStarts) {
  run(kOverflow);
  EXPECT_FALSE(overview.trouble(site("blocks.0"), true).isAlarm());
  const Trouble& trouble = overview.trouble(site("blocks"), true);
  ASSERT_TRUE(trouble.isAlarm());
  EXPECT_EQ(moduleOf(state.trace()->sites(), trouble.site), site("blocks.1.mlp.0"));
  EXPECT_EQ(trouble.mark, Mark::Overflow);
  EXPECT_EQ(overview.trouble(site("blocks.2"), true).mark, Mark::Nan);
}

TEST_F(ModelTree, InfinityInAMaskIsNoAlarm) {
  run("[inputs]\nattention_mask = { values = [[1, 1, 1, 0, 0, 0, 0, 0], [1, 1, 1, 1, 1, 1, 1, 0]] }\n");
  ASSERT_GT(state.trace()->at(site("op:masked_fill")).calls.at(0)->output.leaves().at(0).statistics.inf, 0);
  EXPECT_EQ(overview.trouble(kRootSite, true).mark, Mark::None);
}

TEST_F(ModelTree, AttentionsOwnMaskIsNoAlarm) {
  open("tests/fixtures/models/files/bert.pt2");
  run();
  const auto& calls = state.trace()->all().calls;
  ASSERT_TRUE(std::any_of(calls.begin(), calls.end(), [](const CallEvent* call) {
    return call->output.isLeaf() && call->output.leaf.statistics.inf > 0;
  }));
  EXPECT_EQ(overview.trouble(kRootSite, true).mark, Mark::None);
}

TEST_F(ModelTree, MarksAnUnknownOpBeforeAnyRun) {
  open("tests/fixtures/models/files/unknown-op.pt2");
  EXPECT_EQ(overview.trouble(kRootSite, true).mark, Mark::Unknown);
}

TEST(Health, AnInfinityAlarmsFromWhereItIsMade) {
  const Record finite = Record::of(recordOf({1, 100}, {2}));
  const Record infinite = Record::of(recordOf({3, INFINITY}, {2}));
  const auto call = [](const Record& in, const Record& out) {
    return CallEvent{.place = {.site = 1}, .args = Record::list({in}), .output = out};
  };
  CallJudge judge;
  EXPECT_EQ(judge.judge(call(infinite, infinite), SiteKind::Op).mark, Mark::None);
  EXPECT_EQ(judge.judge(call(finite, infinite), SiteKind::Op).mark, Mark::Infinity);
  EXPECT_EQ(judge.judge(call(infinite, infinite), SiteKind::Op).mark, Mark::Infinity);
  EXPECT_EQ(judge.judge(call(finite, Record::of(recordOf({1, 40000}, {2}, DType::Float16))), SiteKind::Op).mark,
            Mark::NearLimit);
  EXPECT_EQ(judge.judge(call(finite, Record::of(recordOf({0, -65504}, {2}, DType::Float16))), SiteKind::Op).mark,
            Mark::None);
}

TEST(Health, AMaskBesideItDoesNotExcuseAnotherCastsOverflow) {
  const CallEvent served{.args = Record::listOf({recordOf({1, 2, 7e4}, {3}), recordOf({0, -1e9}, {2})})};
  CastEvent cast{.to = DType::Float16, .count = 2, .loss = {.overflowed = 1}};
  EXPECT_FALSE(troubleOfCast(cast, &served).isAlarm());
  cast.count = 3;
  EXPECT_EQ(troubleOfCast(cast, &served).mark, Mark::Overflow);
}

class GraphPicture : public PanelFixture {
 protected:
  GraphPanel& widget = show<GraphPanel>({900, 700});
  GraphView& view = find<GraphView>();

  bool isDrawn(const std::string& label) const { return !view.rectOf(site(label)).isEmpty(); }
  QPoint topOf(const std::string& label) const {
    const QRectF box = view.rectOf(site(label));
    return QPointF(box.center().x(), box.top() + 10).toPoint();
  }
  std::vector<ItemId> sourcesOf(const std::string& label) const {
    std::vector<ItemId> sources;
    for (const Diagram::Edge& edge : view.diagram().edges) {
      if (edge.to == site(label)) sources.push_back(edge.from);
    }
    return sources;
  }
};

TEST_F(GraphPicture, FirstShowsTheBlocksInsideTheirStack) {
  EXPECT_TRUE(view.rectOf(site("blocks")).contains(view.rectOf(site("blocks.1"))));
  EXPECT_THAT(sourcesOf("blocks.1"), ElementsAre(site("blocks.0")));
  EXPECT_THAT(sourcesOf("blocks"), Contains(site("value:attention_mask")));
  EXPECT_FALSE(isDrawn("blocks.1.attention"));
  EXPECT_FALSE(isDrawn("value:position"));
}

TEST_F(GraphPicture, ADoubleClickOpensAModuleAndKeysFoldIt) {
  QTest::mouseDClick(&view, Qt::LeftButton, {}, topOf("blocks.1"));
  settle();
  EXPECT_EQ(selected(), "blocks.1");
  EXPECT_THAT(sourcesOf("blocks.1.attention"), Contains(site("blocks.1.attention_norm")));
  QTest::keyClick(&view, Qt::Key_Return);
  settle();
  EXPECT_FALSE(isDrawn("blocks.1.attention"));
  QTest::keyClick(&view, Qt::Key_Backspace);
  settle();
  EXPECT_FALSE(isDrawn("blocks.1"));
  QTest::keyClick(&view, Qt::Key_Down);
  EXPECT_EQ(selected(), "norm");
}

TEST_F(GraphPicture, RevealsWhatIsSelectedElsewhereAndFoldsItAgain) {
  state.select({site("op:softmax_2")});
  settle();
  EXPECT_TRUE(QRectF(view.rect()).contains(view.rectOf(site("op:softmax_2"))));
  state.select({site("head")});
  settle();
  EXPECT_FALSE(isDrawn("blocks.2.attention"));
}

TEST_F(GraphPicture, ZoomsAroundTheMousePansAndHoldsStillThroughARun) {
  const QPoint mouse = view.rectOf(site("blocks.1")).center().toPoint();
  const double scale = view.scale();
  turnWheel(view, mouse, 2);
  EXPECT_GT(view.scale(), scale);
  QTest::mousePress(&view, Qt::LeftButton, {}, {5, 5});
  QTest::mouseMove(&view, {45, 5});
  QTest::mouseRelease(&view, Qt::LeftButton, {}, {45, 5});
  run();
  EXPECT_NEAR(view.rectOf(site("blocks.1")).center().x(), mouse.x() + 40, 1);
  click("graphFit");
  EXPECT_TRUE(QRectF(view.rect()).contains(view.rectOf(site("value:digits")) | view.rectOf(site("head"))));
}

TEST_F(GraphPicture, MarksTheCastOfAnActivationOnItsEdge) {
  run(kHalfPrecision);
  const std::vector<const CastEvent*> casts = view.castsInto(site("head"));
  ASSERT_EQ(casts.size(), 1);
  EXPECT_EQ(casts[0]->to, DType::Float16);
  EXPECT_THAT(casts[0]->value, Not(HasSubstr("weight")));
  rightClick(view, topOf("head"));
  EXPECT_THAT(menusRequested, ElementsAre(site("head")));
}

TEST_F(GraphPicture, LaysOutEveryFixtureFullyOpenWithoutOverlap) {
  for (const auto& file : std::filesystem::directory_iterator("tests/fixtures/models/files")) {
    SCOPED_TRACE(file.path().string());
    open(file.path().string());
    const Flow flow(state.model()->graph, Overview::of(state).outline());
    std::set<ItemId> all;
    for (ItemId item = 0; item < flow.outputs; ++item) all.insert(item);
    const Diagram diagram = layOut(flow, all);
    EXPECT_FALSE(diagram.edges.empty());
    int overlaps = 0;
    for (const Diagram::Box& a : diagram.boxes) {
      for (const Diagram::Box* b = &a + 1; b != diagram.boxes.data() + diagram.boxes.size(); ++b) {
        overlaps += a.rect.intersects(b->rect) && !(a.kind == Diagram::Kind::Open && a.rect.contains(b->rect));
      }
    }
    EXPECT_EQ(overlaps, 0);
  }
}

}  // namespace
}  // namespace hookscope::ui
