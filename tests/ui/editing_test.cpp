#include <QApplication>
#include <QListWidget>
#include <QTest>
#include <QTreeWidget>
#include <cmath>

#include "tests/ui/window_fixture.h"
#include "ui/widgets/code_edit.h"

namespace hookscope::ui {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

class Editing : public WindowFixture {
 protected:
  void SetUp() override { drop(pathOf("sorter.pt2")); }

  QStringList columnOf(const QString& table, int column) const {
    const auto& rows = find<QTreeWidget>(table);
    QStringList texts;
    for (int row = 0; row < rows.topLevelItemCount(); ++row) texts << rows.topLevelItem(row)->text(column);
    return texts;
  }

  void clickRow(const QString& table, int row, int x) {
    auto& rows = find<QTreeWidget>(table);
    QTest::mouseClick(rows.viewport(), Qt::LeftButton, {},
                      {x, rows.visualItemRect(rows.topLevelItem(row)).center().y()});
  }

  void waitForInputs(size_t count) {
    waitFor([&] { return workspace->session().inputs.size() == count; });
    settle();
  }
};

using Stepping = Editing;

TEST_F(Editing, TheEditorListsTheCallsRealArguments) {
  attach("blocks.0.attention", "kwargs");
  EXPECT_EQ(columnOf("hook-parts", 0), QStringList({"args[0]", "kwargs['attention_mask']", "kwargs['temperature']"}));
  EXPECT_EQ(columnOf("hook-parts", 1), QStringList({"f32  2×8×48", "i64  2×8", "f32  1"}));
  click("hook-with_kwargs");
  EXPECT_EQ(columnOf("hook-parts", 0), QStringList({"args[0]"}));
}

TEST_F(Editing, APresetEditsTheChosenPart) {
  attach("blocks.0.attention", "kwargs");
  clickRow("hook-parts", 2, 20);
  click("hook-scale");
  EXPECT_EQ(hooks()[0].edit, "kwargs['temperature'] = kwargs['temperature'] * 0.5");

  attach("head", "forward");
  click("hook-zero");
  settle();
  EXPECT_THAT(output(0), Each(testing::DoubleNear(-std::log(11), 1e-6)));  // Eleven equal logits.
}

TEST_F(Editing, TabCompletesAKwarg) {
  attach("blocks.0.attention", "kwargs");
  click("hook-edit");
  QTest::keyClicks(&find<CodeEdit>("hook-edit"), "kwargs['te");
  ASSERT_NE(QApplication::activePopupWidget(), nullptr);
  QTest::keyClick(QApplication::activePopupWidget(), Qt::Key_Tab);
  EXPECT_EQ(hooks()[0].edit, "kwargs['temperature']");
}

TEST_F(Editing, AHookWithAnErrorIsUnderlinedAndLeftOutOfTheRun) {
  attach("head", "forward");
  type("hook-edit", "output = outptu * 0");
  const auto marks = find<CodeEdit>("hook-edit").extraSelections();
  ASSERT_EQ(marks.size(), 1);
  EXPECT_EQ(marks[0].cursor.selectedText(), "outptu");
  EXPECT_THAT(textOf("hook-edit-error"), HasSubstr("outptu"));
  settle();
  EXPECT_EQ(columnOf("hook-list", 3), QStringList({"left out"}));
  EXPECT_EQ(output(1), kSortedDigits);

  type("hook-edit", "output = output * 0");
  settle();
  EXPECT_EQ(textOf("hook-edit-error"), "");
  EXPECT_THAT(output(1), Each(0));
}

TEST_F(Editing, AnEditThatFailsOnlyWhenItRunsIsMarkedToo) {
  attach("head", "forward");
  type("hook-edit", "output[..., 50] = 0");
  settle();
  EXPECT_THAT(textOf("run-banner"), HasSubstr("head"));
  EXPECT_THAT(textOf("hook-edit-error"), HasSubstr("50"));
  type("hook-edit", "output[..., 5] = 0");
  settle();
  EXPECT_EQ(textOf("run-banner") + textOf("hook-edit-error"), "");
}

TEST_F(Editing, UndoTakesBackAllThatWasTypedInOneField) {
  attach("head", "forward");
  type("hook-edit", "output = output * 0");
  settle();
  press(Qt::CTRL | Qt::Key_Z);
  settle();
  EXPECT_EQ(textOf("hook-edit"), "");
  EXPECT_EQ(output(1), kSortedDigits);

  press(Qt::CTRL | Qt::Key_Z);
  EXPECT_TRUE(hooks().empty());
  EXPECT_FALSE(window->isWindowModified());
  press(Qt::CTRL | Qt::Key_Y);
  press(Qt::CTRL | Qt::Key_Y);
  settle();
  EXPECT_THAT(output(1), Each(0));
}

TEST_F(Editing, HooksAreReorderedTurnedOffAndRemoved) {
  attach("head", "forward");
  type("hook-edit", "output[..., 3] = 100");
  attach("head", "forward");
  type("hook-edit", "output = output * 0; output[..., 7] = 1");
  settle();
  EXPECT_THAT(output(1), Each(7));

  click("hook-up-button");
  settle();
  EXPECT_THAT(output(1), Each(3));

  clickRow("hook-list", 1, 10);
  settle();
  EXPECT_FALSE(hooks()[1].enabled);
  EXPECT_THAT(output(1), Each(7));

  clickRow("hook-list", 0, 80);
  press(QKeySequence::Delete);
  settle();
  EXPECT_EQ(columnOf("hook-list", 0), QStringList({"forward"}));
  EXPECT_EQ(output(1), kSortedDigits);
}

TEST_F(Editing, AModuleKeptInFloat32AnswersInFloat32) {
  const auto dtypeOfHead = [&] {
    return trace().at(workspace->view().selection().site).calls.at(0)->output.leaf.dtype;
  };
  pick("dtype", "bfloat16");
  select("head");
  settle();
  EXPECT_EQ(dtypeOfHead(), DType::BFloat16);
  attach("head", "float32");
  settle();
  EXPECT_EQ(dtypeOfHead(), DType::Float32);
}

TEST_F(Editing, TypedInputsReachTheModelOnlyIfTheyFit) {
  clickTab("Set-up");
  const QWidget* digits = &find<QWidget>("input-digits");
  pick("source", "Values", digits);
  waitForInputs(1);
  type("values", "[[9, 8, 7, 6, 5, 4, 3, 2], [0, 5, 0, 5, 1, 1, 9, 3]]", digits);
  waitFor([&] { return workspace->session().inputs[0].values.at(0) == 9; });
  settle();
  const std::vector<double> sorted{2, 3, 4, 5, 6, 7, 8, 9, 0, 0, 1, 1, 3, 5, 5, 9};
  EXPECT_EQ(output(1), sorted);

  type("values", "[[1, 2, 3]]", digits);
  waitFor([&] { return !textOf("error", digits).empty(); });
  settle();
  EXPECT_THAT(textOf("error", digits), HasSubstr("digits"));
  EXPECT_EQ(output(1), sorted);

  pick("source", "Example", digits);
  waitForInputs(0);
  EXPECT_EQ(output(1), kSortedDigits);
}

TEST_F(Editing, AnInputIsReadFromAFile) {
  writeFileAtomically(pathOf("rows.csv"), "7,6,5,4,3,2,1,0\n2,2,8,8,1,1,4,4\n");
  clickTab("Set-up");
  const QWidget* digits = &find<QWidget>("input-digits");
  pick("source", "File", digits);
  type("path", "rows.csv", digits);
  waitForInputs(1);
  EXPECT_THAT(output(1), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 1, 1, 2, 2, 4, 4, 8, 8));
}

TEST_F(Editing, BackwardSetsALossThatCanBeChanged) {
  press(Qt::Key_F7);
  settle();
  EXPECT_FALSE(trace().all().gradients.empty());

  clickTab("Set-up");
  type("loss", "sum(exp(outputs[0]))");
  type("keep", "head.bias");
  settle();
  EXPECT_NEAR(*trace().result()->loss, 16, 1e-4);  // The probabilities at each of 16 places sum to one.
  ASSERT_EQ(trace().result()->gradients.size(), 1);
  EXPECT_EQ(trace().result()->gradients[0].name, "head.bias");
}

TEST_F(Editing, AFailedExpectationHeadsTheNotes) {
  clickTab("Set-up");
  click("expect-add");
  QTest::qWait(0);
  type("expect-0", "max(outputs[1]) < 5");
  settle();
  EXPECT_EQ(find<QListWidget>("notes-panel").item(0)->text(), "Expectation failed: max(outputs[1]) < 5");
}

TEST_F(Stepping, GoesOverIntoAndOutOfModulesWithTheSelection) {
  attach("blocks.1", "breakpoint");
  settle();
  EXPECT_EQ(textOf("paused-place"), "Paused before blocks.1");

  const auto step = [&](const QKeySequence& keys) {
    press(keys);
    settle();
    return selected();
  };
  EXPECT_EQ(step(Qt::Key_F11), "blocks.1.attention_norm");
  EXPECT_EQ(step(Qt::Key_F10), "blocks.1.attention");
  EXPECT_EQ(step(Qt::SHIFT | Qt::Key_F11), "blocks.2");
  step(Qt::Key_F5);
  EXPECT_EQ(output(1), kSortedDigits);
  EXPECT_FALSE(find<QWidget>("paused-place").isVisible());
}

TEST_F(Stepping, GoesThroughTheBackwardPassInReverse) {
  press(Qt::SHIFT | Qt::Key_F7);
  settle();
  std::vector<std::string> modules;
  while (const PauseEvent* pause = workspace->runs().currentPause()) {
    EXPECT_EQ(pause->place.phase, Phase::Backward);
    const bool isRoot = pause->place.site == kRootSite;
    if (!isRoot && trace().sites()[pause->place.site].kind == SiteKind::Module) modules.push_back(selected());
    press(isRoot ? Qt::Key_F11 : Qt::Key_F10);
    settle();
  }
  EXPECT_THAT(modules, ElementsAre("head", "norm", "blocks.2", "blocks.1", "blocks.0", "embedding"));
  EXPECT_NE(trace().result(), nullptr);
}

TEST_F(Stepping, AnEditOfAPausedCallsKwargsReachesTheResult) {
  press(Qt::Key_F9);  // The whole model is selected at first.
  settle();
  type("paused-edit", "kwargs['digit'] = 0");
  click("paused-continue");
  settle();
  EXPECT_THAT(textOf("paused-edit-error"), HasSubstr("digit"));
  ASSERT_NE(workspace->runs().currentPause(), nullptr);

  type("paused-edit", "kwargs['digits'] = 9 - kwargs['digits']");
  click("paused-apply");
  settle();
  click("paused-continue");
  settle();
  EXPECT_THAT(output(1), ElementsAre(0, 3, 4, 5, 6, 7, 8, 8, 1, 1, 2, 4, 5, 7, 7, 8));
}

TEST_F(Stepping, AHookAttachedWhilePausedJoinsTheSameRun) {
  attach("blocks.1", "breakpoint");
  settle();
  const PauseEvent* pause = workspace->runs().currentPause();
  attach("blocks.2", "forward", "blocks.*");
  settle();
  EXPECT_EQ(workspace->runs().currentPause(), pause);
  press(Qt::Key_F5);
  settle();
  EXPECT_EQ(trace().callsOf(hooks()[1].id), 1);  // Block 0 has ended and block 1 has begun.
}

TEST_F(Stepping, APausedRunCanBeCancelledOrClosed) {
  press(Qt::Key_F11);
  settle();
  press(Qt::SHIFT | Qt::Key_F5);
  waitFor([&] { return trace().state() == Trace::State::Cancelled; });
  EXPECT_EQ(textOf("activity"), "Cancelled");

  press(Qt::Key_F11);
  settle();
  EXPECT_NE(workspace->runs().currentPause(), nullptr);
  EXPECT_TRUE(window->close());
}

}  // namespace
}  // namespace hookscope::ui
