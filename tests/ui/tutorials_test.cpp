#include <QAbstractButton>
#include <QApplication>
#include <QImage>
#include <QTest>
#include <QTreeWidget>

#include "tests/ui/window_fixture.h"
#include "ui/theme/format.h"
#include "ui/tutorials/guide.h"
#include "ui/tutorials/page.h"
#include "ui/tutorials/reach.h"

namespace hookscope::ui {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kHead = "format = 1\ntitle = 'Test'\nopen = 'sorter.pt2'\n[[step]]\ncaption = 'Look.'\n";

/// What went wrong at the first step that fails, or nothing.
std::string failureOf(const Tutorial& tutorial) {
  Player player(tutorial);
  player.window().resize(1366, 768);
  player.window().show();
  QEventLoop waiting;
  QObject::connect(&player, &Player::arrived, &waiting, &QEventLoop::quit);
  for (int step = 0; step < std::ssize(tutorial.steps) && !player.failure(); ++step) {
    player.playTo(step);
    waiting.exec();
  }
  return player.failure() ? player.failure()->what() : "";
}

class BundledTutorial : public testing::TestWithParam<int> {};

TEST_P(BundledTutorial, PlaysAndWhatEachStepClaimsHolds) {
  const std::vector<Path> files = bundledTutorials();
  ASSERT_EQ(files.size(), 7);
  const Tutorial tutorial = readTutorial(files[GetParam()]);
  EXPECT_EQ(failureOf(tutorial), "");

  const std::string name = tutorial.file.stem().string();
  const std::string page = readFile("docs/tutorials/" + name + ".md");
  for (const TutorialStep& step : tutorial.steps) {
    EXPECT_THAT(page, HasSubstr(captionAsMarkdown(step.caption).toStdString())) << "Run make_pages.py";
  }
}
INSTANTIATE_TEST_SUITE_P(All, BundledTutorial, testing::Range(0, 7));

TEST(TutorialFile, Format1IsReadAndWrittenWithEveryKey) {
  const Path file = "tests/fixtures/tutorials/format-1.toml";
  EXPECT_EQ(formatTutorial(readTutorial(file)), readFile(file));
}

class Tutorials : public WindowFixture {
 protected:
  Tutorial tutorialOf(const std::string& rest) const { return parseTutorial(kHead + rest, pathOf("test.toml")); }

  std::string refusalOf(const std::string& text) const {
    const auto cause = errorOf([&] { parseTutorial(text, pathOf("test.toml")); });
    return cause ? cause->what() : "";
  }

  static QWidget& guide() {
    for (QWidget* widget : QApplication::topLevelWidgets()) {
      if (widget->objectName() == "tutorial-window" && widget->isVisible()) return *widget;
    }
    throw std::runtime_error("no tutorial is open");
  }

  void waitForGuide() const {
    waitFor([this] { return textOf("tutorial-position", &guide()).find("playing") == std::string::npos; });
  }

  void pressInGuide(const QString& name) const {
    QTest::mouseClick(&find<QWidget>(name, &guide()), Qt::LeftButton);
    waitForGuide();
  }

  /// By keyboard alone.
  void chooseFromPalette(const QString& text, int rowsDown = 0) {
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_P);
    QWidget* field = QApplication::activePopupWidget()->focusWidget();
    QTest::keyClicks(field, text);
    for (int row = 0; row < rowsDown; ++row) QTest::keyClick(field, Qt::Key_Down);
    QTest::keyClick(field, Qt::Key_Return);
    QTest::qWait(1);
    settle();
  }
};

TEST_F(Tutorials, AFaultInTheFileIsMarkedAtItsLine) {
  const std::string head = kHead;
  EXPECT_THAT(refusalOf(head + "do = { selct = 'head' }"), AllOf(HasSubstr("test.toml:6:"), HasSubstr("\"select\"")));
  EXPECT_THAT(refusalOf(head + "do = { select = 'head', click = 'x' }"), HasSubstr("exactly one of"));
  EXPECT_THAT(refusalOf(head + "do = { type = 'hook-edit' }"), HasSubstr("\"text\" is missing"));
  EXPECT_THAT(refusalOf(head + "expect = { in = 'values' }"), HasSubstr("shows, lacks, findings"));
  EXPECT_THAT(refusalOf("format = 2\nmusic = true"), HasSubstr("format 1"));
  EXPECT_THAT(refusalOf("format = 1\nmodel = 'sorter.pt2'"), HasSubstr("a session, not a tutorial"));
}

TEST_F(Tutorials, CannotSaveImportOrQuit) {
  for (const std::string command :
       {"save", "save-as", "quit", "import", "export-again", "save-onnx", "connect-to-job"}) {
    EXPECT_THAT(refusalOf(kHead + ("do = { command = '" + command + "' }")), HasSubstr("cannot give the command"));
  }
  EXPECT_THAT(refusalOf(kHead + std::string("do = { save_weights = '../w.npz' }")), HasSubstr("scratch folder"));
  EXPECT_THAT(failureOf(tutorialOf("do = [{ panel = 'weights-panel' }, { click = 'weights-save' }]")),
              HasSubstr("cannot press"));
  EXPECT_THAT(failureOf(tutorialOf(
                  "do = [{ command = 'compare' }, { choose = 'compare-with', option = 'A session or model file…' }]")),
              HasSubstr("opens a dialog"));
  EXPECT_THAT(failureOf(tutorialOf("do = { open = 'job.sock' }")), HasSubstr("cannot connect to a running job"));
}

TEST_F(Tutorials, AStaleClaimFailsAtItsLineAndWritesNothing) {
  const auto cause =
      errorOf([&] { writePage(tutorialOf("expect = { in = 'siteName', shows = 'BertModel' }"), pathOf("out")); });
  ASSERT_TRUE(cause);
  EXPECT_THAT(cause->what(), AllOf(HasSubstr("test.toml:6:"), HasSubstr("step 1"), HasSubstr("shows: DigitSorter")));
  EXPECT_FALSE(exists(pathOf("out")));
}

TEST_F(Tutorials, ThePageKeepsCaptionsAsTextAndItsPictureShowsTheMenu) {
  const Path page = writePage(
      tutorialOf("[[step]]\ncaption = '- <b>[x](y)</b> `a * b`'\ndo = { command = 'attach-forward' }"), pathOf("out"));
  EXPECT_THAT(readFile(page), HasSubstr(R"(\- \<b\>\[x\](y)\</b\> `a * b`)"
                                        "\n\n![The window at step 2](test-2.png)"));
  const auto ringPixels = [&](const std::string& name) {
    const QImage picture(toQt(pathOf("out/" + name).string()));
    EXPECT_EQ(picture.size(), QSize(1366, 768));
    int count = 0;
    for (int y = 0; y < 200; ++y) count += picture.pixelColor(250, y) == QColor(0xff, 0x1f, 0xc8);
    return count;
  };
  EXPECT_EQ(ringPixels("test-1.png"), 0);
  EXPECT_GE(ringPixels("test-2.png"), 4);
}

TEST_F(Tutorials, ALearnerStepsForwardAndBackWithoutLosingUnsavedWork) {
  drop(pathOf("sorter.pt2"));
  attach("head", "pre");
  chooseFromPalette("first hook");
  waitForGuide();
  pressInGuide("tutorial-next");
  EXPECT_THAT(textOf("tutorial-caption", &guide()), HasSubstr("Forward hook"));
  EXPECT_EQ(find<QTreeWidget>("hook-list", &guide()).topLevelItemCount(), 1);
  EXPECT_NE(findControl(guide(), "tutorial-menu"), nullptr);

  pressInGuide("tutorial-back");
  EXPECT_THAT(textOf("tutorial-position", &guide()), HasSubstr("step 1 of 5"));
  EXPECT_EQ(find<QTreeWidget>("hook-list", &guide()).topLevelItemCount(), 0);
  EXPECT_EQ(textOf("tutorial-trouble", &guide()), "");

  const QPointer<QWidget> open = &guide();
  find<QAction>("quit", open).trigger();
  waitFor([&] { return !open || !open->isVisible(); });
  EXPECT_TRUE(window->isVisible());
  EXPECT_TRUE(workspace->document().isModified());
  EXPECT_EQ(hooks().at(0).at, "head");
}

TEST_F(Tutorials, WhatIsRecordedPlaysAgain) {
  drop(writeSession("[[hook]]\nname = 'earlier'\nkind = 'pre'\nat = 'head'"));
  click("Log₂");
  chooseFromPalette("record a tut");
  attach("blocks.1.mlp", "forward", "blocks.*.mlp");
  click("hook-scale");
  settle();
  type("recording-caption", "Halve \"every\" MLP.");
  type("recording-claim", "no such text");
  click("recording-add");
  EXPECT_THAT(textOf("recording-status"), HasSubstr("does not show"));
  type("recording-claim", "forward blocks.*.mlp 3 3");
  click("recording-add");

  pick("dtype", "float16");
  clickTab("Casts");
  click("recording-highlight");
  click("onlyLossy");
  EXPECT_FALSE(find<QAbstractButton>("onlyLossy").isChecked());
  type("recording-caption", "Casts.");
  typeIntoNextDialog(pathOf("mine.toml"));
  click("recording-save");

  EXPECT_THAT(
      readFile(pathOf("mine.toml")),
      AllOf(HasSubstr(R"(open = "mine-start.hooks.toml")"), HasSubstr(R"(attach = "forward", all = "blocks.*.mlp")"),
            HasSubstr(R"(choose = "dtype", option = "float16")"), HasSubstr(R"("onlyLossy",)"),
            HasSubstr(R"(click = "Log₂")"), Not(HasSubstr("recording-"))));
  Tutorial recorded = readTutorial(pathOf("mine.toml"));
  ASSERT_EQ(recorded.steps.size(), 2);
  EXPECT_EQ(recorded.steps[0].caption, "Halve \"every\" MLP.");
  recorded.steps[1].claims = {{.control = "hook-edit", .text = "output = output * 0.5"},
                              {.kind = Claim::Kind::Lacks, .control = "hook-edit", .text = "0.5 output"},
                              {.control = "hook-list", .text = "earlier head"}};
  EXPECT_EQ(failureOf(recorded), "");
}

using Palette = Tutorials;

TEST_F(Palette, ReachesModulesCommandsAndPanelsByKeyboard) {
  drop(pathOf("sorter.pt2"));
  chooseFromPalette("softmax", 2);
  EXPECT_EQ(selected(), "blocks.2.attention.softmax");
  chooseFromPalette("forward all like");
  EXPECT_EQ(hooks().at(0).at, "blocks.*.attention.softmax");
  chooseFromPalette("wghts");
  EXPECT_TRUE(find<QWidget>("weights-table").isVisible());
  EXPECT_EQ(window->focusWidget(), &find<QWidget>("weights-table"));
}

TEST_F(Palette, LeavesOutWhatIsGreyedOutAndClosesOnEscape) {
  press(Qt::CTRL | Qt::SHIFT | Qt::Key_P);
  QWidget& palette = *QApplication::activePopupWidget();
  EXPECT_THAT(textOnShow(palette).toStdString(), AllOf(HasSubstr("Open… File Ctrl+O"), Not(HasSubstr("Diagnose"))));
  QTest::keyClicks(palette.focusWidget(), "zzz");
  QTest::keyClick(palette.focusWidget(), Qt::Key_Return);
  EXPECT_THAT(textOnShow(palette).toStdString(), HasSubstr("Nothing is called that"));
  QTest::keyClick(palette.focusWidget(), Qt::Key_Escape);
  EXPECT_EQ(QApplication::activePopupWidget(), nullptr);
}

}  // namespace
}  // namespace hookscope::ui
