#include <QAbstractItemModelTester>
#include <QLineEdit>
#include <QScrollBar>
#include <QTest>
#include <QTreeView>
#include <algorithm>
#include <cmath>

#include "tests/ui/panel_fixture.h"
#include "ui/models/site_tree_model.h"
#include "ui/models/value_text.h"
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

TEST_F(ModelTree, SizeArithmeticFoldsIntoOneLastRow) {
  open("resources/examples/tiny-bert.pt2");
  const QModelIndex root = rows.index(0, 0);
  for (int row = 0; row < rows.rowCount(root); ++row) {
    EXPECT_THAT(rows.index(row, 0, root).data().toString().toStdString(), Not(HasSubstr("sym_size")));
  }
  widget.focusSearch();
  QTest::keyClicks(widget.focusWidget(), "sym_size_int_9");
  QTest::keyClick(widget.focusWidget(), Qt::Key_Return);
  EXPECT_EQ(selected(), "op:sym_size_int_9");
  QTest::keyClick(&tree, Qt::Key_Escape);
  EXPECT_EQ(tree.currentIndex().parent(), rows.index(rows.rowCount(rows.index(0, 0)) - 1, 0, rows.index(0, 0)));
}

TEST_F(ModelTree, AnOpNamedAfterItsOutputAlsoShowsItsType) {
  open("resources/examples/vanishing-gradient.pt2");
  EXPECT_EQ(overview.outline()->gloss(site("op:getitem")), "unbind");
  EXPECT_EQ(overview.outline()->gloss(site("op:mse_loss")), "");
}

TEST_F(ModelTree, AnOnnxOpIsListedWithoutThePathOfItsModules) {
  open("tests/fixtures/onnx/files/tower-legacy.onnx");
  const SiteTree& sites = state.model()->sites();
  const auto op = std::ranges::find_if(sites, [](const Site& one) { return one.name.ends_with("/Softmax"); });
  ASSERT_NE(op, sites.end());
  EXPECT_EQ(cell(op->label(), SiteTreeModel::NameColumn), "Softmax");
}

TEST_F(ModelTree, AGradientsMarkIsNotThatOfAValue) {
  const auto rowAfter = [&](const EventPtr& event) {
    state.beginRun({});
    state.addEvents({event});
    return tree.viewport()->grab(tree.visualRect(rows.indexOf(site("value:temperature")))).toImage();
  };
  const auto redPixelsIn = [](const QImage& row) {
    int count = 0;
    for (int i = 0; i < row.width() * row.height(); ++i) {
      const QColor pixel = row.pixelColor(i % row.width(), i / row.width());
      count += pixel.red() > std::max(pixel.green(), pixel.blue()) + 80;
    }
    return count;
  };
  const Place place{.site = site("value:temperature")};
  const int mark = redPixelsIn(rowAfter(eventOf(CallEvent{.place = place, .output = Record::of(recordOf({NAN}, {}))})));
  EXPECT_GT(mark, 0);
  EXPECT_GT(redPixelsIn(rowAfter(eventOf(GradientEvent{.place = place, .gradient = recordOf({NAN}, {})}))), mark + 20);
}

TEST(DeclaredShape, KeepsNamesThatAUserKnowsAndElseGivesTheSizeAtExport) {
  const Value value{.shape = {{{2, "batch"}, {13, "s43"}, {-1, "unk__7"}, {8}}}};
  EXPECT_EQ(declaredShapeText(value).toStdString(), "batch×13×?×8");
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

TEST(Health, AnInfinityBesideValuesNearTheLimitAlarmsWhoeverMadeIt) {
  const auto markOfModuleThatGives = [](double other) {
    const CallEvent call{.place = {.site = 1}, .output = Record::of(recordOf({other, INFINITY}, {2}, DType::Float16))};
    return CallJudge().judge(call, SiteKind::Module).mark;
  };
  EXPECT_EQ(markOfModuleThatGives(60000), Mark::Infinity);
  EXPECT_EQ(markOfModuleThatGives(3), Mark::None);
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

TEST_F(GraphPicture, AModuleThatIsCalledTwentyTimesIsDrawnOnce) {
  open("resources/examples/vanishing-gradient.pt2");
  state.select({site("cell.keep_gate")});
  settle();
  const Outline& outline = *Overview::of(state).outline();
  std::vector<std::string> parts;
  for (const ItemId part : outline[site("cell")].children) parts.push_back(outline[part].label.toStdString());
  EXPECT_THAT(parts, ElementsAre("cat ×20", "candidate", "tanh ×20", "keep_gate", "sigmoid ×20", "lerp ×20"));
  std::vector<std::string> upwards;
  for (const Diagram::Edge& edge : view.diagram().edges) {
    if (edge.path.currentPosition().y() >= edge.path.elementAt(0).y) continue;
    upwards.push_back((outline.title(edge.from) + " to " + outline.title(edge.to)).toStdString());
  }
  EXPECT_THAT(upwards, ElementsAre("lerp ×20 to cat ×20"));

  state.select({site("op:tanh_7")});
  settle();
  EXPECT_TRUE(QRectF(view.rect()).contains(view.rectOf(site("op:tanh_7"))));
}

TEST_F(GraphPicture, PanningByMouseAndKeysLeavesThePictureThatAFreshDrawingGives) {
  run(kHalfPrecision);
  turnWheel(view, view.rect().center(), 5);
  settle();
  const QPointF start = view.rectOf(site("head")).center();
  QTest::mousePress(&view, Qt::LeftButton, {}, {5, 5});
  for (const QPoint& to : {QPoint(30, 90), QPoint(12, 150), QPoint(75, 45)}) {
    QTest::mouseMove(&view, to);
    settle();
  }
  QTest::mouseRelease(&view, Qt::LeftButton, {}, {75, 45});
  QTest::keyClick(&view, Qt::Key_Down, Qt::ShiftModifier);
  EXPECT_EQ(view.rectOf(site("head")).center() - start, QPointF(70, 40 - 60));
  const QImage panned = view.grab().toImage();
  view.zoomBy(1);
  const QImage fresh = view.grab().toImage();
  int differing = 0;
  for (int i = 0; i < fresh.width() * fresh.height(); ++i) {
    const QPoint at(i % fresh.width(), i / fresh.width());
    differing += std::abs(qGray(panned.pixel(at)) - qGray(fresh.pixel(at))) > 48;  // Less is antialiasing.
  }
  EXPECT_EQ(differing, 0);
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
