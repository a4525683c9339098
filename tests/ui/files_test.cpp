#include <QLabel>
#include <QListWidget>
#include <QMessageBox>
#include <QTest>
#include <QTextDocument>
#include <QTreeWidget>
#include <fstream>

#include "tests/ui/window_fixture.h"

namespace hookscope::ui {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using Files = WindowFixture;

Path fixture(const std::string& name) { return std::filesystem::absolute("tests/fixtures/models/files/" + name); }

TEST_F(Files, ABrokenFileNamesPlaceAndCauseAndLeavesTheSessionAsItWas) {
  drop(pathOf("sorter.pt2"));
  attach("head", "forward");
  settle();
  const Model* model = workspace->model();

  writeFileAtomically(pathOf("cut.pt2"), readFile(pathOf("sorter.pt2")).substr(0, 5000));
  const std::string hook = "[[hook]]\nname = 'a'\nkind = 'pre'\n";
  const std::vector<std::tuple<Path, std::string, std::string>> cases{
      {pathOf("cut.pt2"), "cut.pt2:", "zip"},
      {writeSession("modle = 1", "key.toml"), "key.toml:3", "modle"},
      {writeSession(hook + "at = 'heda'", "site.toml"), "site.toml:6", "\"head\""},
      {writeSession(hook + "at = 'head'\nedit = 'args[0] = ('", "edit.toml"), "edit.toml:7", "^"},
      {writeSession("[inputs]\ndigits = { file = 'absent.npy' }", "input.toml"), "absent.npy", "digits"},
  };
  for (const auto& [file, place, cause] : cases) {
    drop(file);
    EXPECT_THAT(textOf("file-banner"), AllOf(HasSubstr(place), HasSubstr(cause)));
    EXPECT_EQ(workspace->model(), model);
    EXPECT_EQ(hooks().size(), 1);
    EXPECT_TRUE(window->isWindowModified());
    EXPECT_EQ(output(1), kSortedDigits);
  }
}

TEST_F(Files, ASessionWithABadHookCanBeOpenedToMendIt) {
  drop(writeSession("[[hook]]\nname = 'a'\nkind = 'pre'\nat = 'heda'"));
  click("file-banner-action");
  settle();
  EXPECT_THAT(textOf("hook-at-error"), HasSubstr("heda"));
  type("hook-at", "head");
  settle();
  EXPECT_EQ(trace().callsOf(hooks()[0].id), 1);
}

TEST_F(Files, UnsavedChangesAreNotLostWithoutAQuestion) {
  const Path session = writeSession("");
  drop(session);
  attach("head", "forward");

  answerNextPrompt(QMessageBox::Cancel);
  EXPECT_FALSE(window->close());
  answerNextPrompt(QMessageBox::Cancel);
  drop(pathOf("sorter.pt2"));
  EXPECT_EQ(hooks().size(), 1);

  answerNextPrompt(QMessageBox::Save);
  drop(session);
  EXPECT_THAT(readFile(session), HasSubstr("head"));
  EXPECT_EQ(hooks().size(), 1);

  attach("norm", "forward");
  answerNextPrompt(QMessageBox::Discard);
  drop(session);
  EXPECT_EQ(hooks().size(), 1);
}

TEST_F(Files, ASessionThatCouldNotBeReadBackIsNotSavedOverTheOld) {
  const Path session = writeSession("");
  const std::string original = readFile(session);
  drop(session);
  attach("head", "forward");
  type("hook-name", "");
  press(QKeySequence::Save);
  EXPECT_THAT(textOf("file-banner"), AllOf(HasSubstr("Could not save"), HasSubstr("name")));
  EXPECT_EQ(readFile(session), original);
  EXPECT_TRUE(window->isWindowModified());
}

TEST_F(Files, AModelOverwrittenOnDiskIsReadAgainBeforeTheNextRun) {
  drop(pathOf("sorter.pt2"));
  attach("head", "forward");
  settle();
  std::ofstream(pathOf("sorter.pt2"), std::ios::binary) << readFile(fixture("cnn.pt2"));
  waitFor([&] { return !textOf("file-banner").empty(); });
  EXPECT_THAT(textOf("file-banner"), HasSubstr("changed on disk"));

  press(Qt::Key_F5);
  settle();
  ASSERT_NE(trace().result(), nullptr);
  EXPECT_FALSE(workspace->model()->exampleInputs.contains("digits"));
  EXPECT_EQ(hooks().size(), 1);
}

TEST_F(Files, AModelWithAnUnknownOpOpensAndRunsUpToIt) {
  drop(fixture("unknown-op.pt2"));
  ASSERT_NE(trace().failure(), nullptr);
  EXPECT_FALSE(trace().all().calls.empty());
  EXPECT_THAT(textOf("run-banner"), HasSubstr("The run failed at op:"));

  clickTab("Notes");
  auto& notes = find<QListWidget>("notes-panel");
  const auto unknown = notes.findItems("Hookscope cannot run", Qt::MatchStartsWith);
  ASSERT_EQ(unknown.size(), unknownOps(workspace->model()->graph).size());
  QTest::mouseClick(notes.viewport(), Qt::LeftButton, {}, notes.visualItemRect(unknown[0]).center());
  EXPECT_EQ(workspace->view().selection().site, unknownOps(workspace->model()->graph).begin()->second.front());
}

TEST_F(Files, TrainModeIsShown) {
  drop(fixture("cnn.pt2"));
  EXPECT_EQ(textOf("train-mode"), "");
  drop(fixture("cnn-train.pt2"));
  EXPECT_EQ(textOf("train-mode"), "Train mode");
  // Saved by a job in training, but with neither dropout nor batch norm.
  drop(std::filesystem::absolute("resources/examples/training-job/run-fault-step37/fault.hooks.toml"));
  EXPECT_EQ(textOf("train-mode"), "");
}

TEST_F(Files, MarkupInNamesStaysPlainText) {
  drop(writeSession("[[hook]]\nname = '<h1>big'\nkind = 'pre'\nat = 'head'\npause_if = 'True'\nnote = '<h1>note'",
                    "<h1>a&b.toml"));
  drop(pathOf("<h1>absent.pt2"));

  int shown = 0;
  for (const QLabel* label : window->findChildren<QLabel*>()) {
    if (!label->text().contains("<h1>")) continue;
    ++shown;
    EXPECT_EQ(label->textFormat(), Qt::PlainText) << label->text().toStdString();
  }
  EXPECT_GE(shown, 3);  // The banner's two lines, and the cause of the pause.
  QTextDocument tooltip;
  tooltip.setHtml(find<QTreeWidget>("hook-list").topLevelItem(0)->toolTip(0));
  EXPECT_THAT(tooltip.toPlainText().toStdString(), AllOf(HasSubstr("<h1>big"), HasSubstr("<h1>note")));
  restart();
  EXPECT_EQ(textOf("welcome-recent"), "<h1>a&&b.toml");
}

}  // namespace
}  // namespace hookscope::ui
