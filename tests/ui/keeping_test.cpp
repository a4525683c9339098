#include <sys/resource.h>

#include <QAction>
#include <QDir>
#include <QMessageBox>
#include <QTest>
#include <fstream>

#include "tests/support/sanitizers.h"
#include "tests/ui/window_fixture.h"
#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

const std::string kHook =
    "\n# Why.\n[[hook]]\nname = 'a'\nkind = 'forward'\nat = 'head'  # where\ncapture = 'tensor'\n";

class Keeping : public WindowFixture {
 protected:
  void waitForBanner(const std::string& text, const QString& name = "file-banner") {
    waitFor([&] { return textOf(name).find(text) != std::string::npos; });
    settle();
  }
  QStringList keptFiles() const { return QDir(toQt(pathOf("unsaved").string())).entryList({"*.json"}); }
  void waitUntilKept(int count) {
    waitFor([&] { return keptFiles().size() == count; });
  }
  void saveBundle(const Path& file, QMessageBox::StandardButton withModel) {
    answerNextPrompt(withModel);
    typeIntoNextDialog(file);
    find<QAction>("save-bundle").trigger();
    waitForBanner("Saved");
  }
  void replaceModel() { writeFileAtomically(pathOf("sorter.pt2"), readFile("tests/fixtures/models/files/cnn.pt2")); }
};

TEST_F(Keeping, ASessionKeepsItsCommentsSelectionAndPlots) {
  const Path file = writeSession(kHook);
  drop(file);
  clickTab("Casts");
  select("norm");
  press(QKeySequence::Save);
  EXPECT_THAT(readFile(file), AllOf(HasSubstr(kHook), HasSubstr("fingerprint = \"1:")));
  restart();
  drop(file);
  EXPECT_EQ(selected(), "norm");
  EXPECT_TRUE(find<QWidget>("cast-panel").isVisible());
  EXPECT_EQ(textOf("file-banner"), "");
}

TEST_F(Keeping, AMovedModelIsAskedFor) {
  const Path file = writeSession(kHook);
  fs::rename(pathOf("sorter.pt2"), pathOf("moved.pt2"));
  drop(file);
  EXPECT_THAT(textOf("file-banner"), HasSubstr("sorter.pt2"));
  typeIntoNextDialog(pathOf("moved.pt2"));
  click("file-banner-action");
  settle();
  EXPECT_EQ(output(1), kSortedDigits);
  EXPECT_TRUE(window->isWindowModified());
  press(QKeySequence::Save);
  EXPECT_THAT(readFile(file), HasSubstr("model = 'moved.pt2'"));
}

TEST_F(Keeping, AChangedModelIsReportedAndItsHooksAreKept) {
  const Path file = writeSession("[[hook]]\nname = 'a'\nkind = 'forward'\nat = 'blocks.0.attention'");
  drop(file);
  press(QKeySequence::Save);
  replaceModel();
  waitForBanner("read again");
  EXPECT_FALSE(workspace->model()->exampleInputs.contains("digits"));

  restart();
  drop(file);
  EXPECT_THAT(textOf("file-banner"), AllOf(HasSubstr("has changed since"), HasSubstr("1 hook no longer fits")));
  EXPECT_THAT(textOf("hook-at-error"), HasSubstr("blocks.0.attention"));
  EXPECT_NE(trace().result(), nullptr);
}

TEST_F(Keeping, ASessionChangedOnDiskIsReadAgainButNeverOverUnsavedChanges) {
  const Path file = writeSession("");
  drop(file);
  writeSession(kHook);
  waitForBanner("read again");
  EXPECT_EQ(trace().callsOf(hooks().at(0).id), 1);

  attach("norm", "forward");
  const std::string theirs = readFile(writeSession("# Theirs.\n"));
  waitForBanner("unsaved changes here");
  EXPECT_EQ(hooks().size(), 2);
  answerNextPrompt(QMessageBox::Cancel);
  press(QKeySequence::Save);
  EXPECT_EQ(readFile(file), theirs);
  click("file-banner-action");
  EXPECT_TRUE(hooks().empty());
}

TEST_F(Keeping, UnsavedWorkIsOfferedBackToOneWindowOnceItsOwnIsGone) {
  const Path file = writeSession(kHook);
  drop(file);
  attach("norm", "forward");
  waitUntilKept(1);
  QSettings settings(toQt(pathOf("settings.ini").string()), QSettings::IniFormat);
  const auto offerOfAnotherWindow = [&] {
    Workspace other;
    const MainWindow second(other, &settings);
    return textOf("recovery-banner", &second);
  };
  EXPECT_EQ(offerOfAnotherWindow(), "");

  restart();
  EXPECT_THAT(textOf("recovery-banner"), HasSubstr("test.hooks.toml"));
  EXPECT_EQ(offerOfAnotherWindow(), "");
  answerNextPrompt(QMessageBox::Open);
  click("recovery-banner-action");
  waitFor([&] { return hooks().size() == 2; });
  EXPECT_TRUE(window->isWindowModified());
  press(QKeySequence::Save);
  EXPECT_THAT(readFile(file), AllOf(HasSubstr(kHook), HasSubstr("norm")));
  waitUntilKept(0);
}

TEST_F(Keeping, WorkOfFormat1IsRestoredAndANewerFormatIsLeftAlone) {
  writeSession("");
  QString sample =
      toQt(readFile("tests/fixtures/recovery/format-1.json")).replace("/FOLDER/", toQt(pathOf("").string()));
  createFolder(pathOf("unsaved"));
  writeFileAtomically(pathOf("unsaved/old.json"), sample.toStdString());
  writeFileAtomically(pathOf("unsaved/new.json"), sample.replace(R"("format": 1)", R"("format": 2)").toStdString());
  restart();
  EXPECT_THAT(textOf("recovery-banner"), AllOf(HasSubstr("test.hooks.toml"), HasSubstr("March")));
  answerNextPrompt(QMessageBox::Open);
  click("recovery-banner-action");
  waitForBanner("A newer Hookscope", "recovery-banner");
  EXPECT_EQ(trace().callsOf(hooks().at(0).id), 1);
  EXPECT_TRUE(keptFiles().contains("new.json"));
}

TEST_F(Keeping, WorkThatWasGivenUpIsNotOfferedBack) {
  drop(pathOf("sorter.pt2"));
  attach("norm", "forward");
  waitUntilKept(1);
  answerNextPrompt(QMessageBox::Discard);
  EXPECT_TRUE(window->close());
  restart();
  EXPECT_EQ(textOf("recovery-banner"), "");
}

TEST_F(Keeping, RunningOutOfMemoryEndsTheRunAndLeavesTheWindowWorking) {
  if (kIsSanitized) GTEST_SKIP() << "A sanitizer cannot work within a limit on the address space.";
  drop(writeSession(kHook));
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit before{};
  ::getrlimit(RLIMIT_AS, &before);
  const rlimit tight{pages * 4096 + (size_t{400} << 20), before.rlim_max};
  ::setrlimit(RLIMIT_AS, &tight);
  // 8 to the power of 9 values, which is half a gigabyte.
  type("hook-edit",
       "a = output[0, :8, 0]; b = a[:, None] * a; b = b[..., None, None] * b; "
       "c = b[..., None, None, None, None] * b; d = c[..., None] * a");
  settle();
  const std::string message = textOf("run-banner");
  type("hook-edit", "");
  settle();
  ::setrlimit(RLIMIT_AS, &before);
  EXPECT_THAT(message, HasSubstr("out of memory"));
  EXPECT_EQ(output(1), kSortedDigits);
}

TEST_F(Keeping, ABundleShowsItsRunWithoutTheModel) {
  drop(writeSession(kHook + "[backward]\nloss = 'sum(outputs[0])'\n[precision]\npolicy = 'torch-cuda'"));
  select("norm");
  const Trace ran = trace();
  saveBundle(pathOf("a.hookscope"), QMessageBox::No);
  fs::rename(pathOf("sorter.pt2"), pathOf("moved.pt2"));
  restart();
  drop(pathOf("a.hookscope"));
  EXPECT_THAT(textOf("file-banner"), HasSubstr("without its model"));
  EXPECT_EQ(selected(), "norm");
  EXPECT_EQ(output(1), kSortedDigits);
  EXPECT_EQ(trace().all().calls.size(), ran.all().calls.size());
  EXPECT_EQ(trace().all().gradients.back()->gradient.statistics.norm,
            ran.all().gradients.back()->gradient.statistics.norm);
  EXPECT_EQ(trace().all().casts.size(), ran.all().casts.size());
  EXPECT_EQ(trace().callsOf(hooks().at(0).id), 1);
  EXPECT_EQ(trace().all().hooks.at(0)->captures.at(0).handed.values->load().toValues(),
            ran.all().hooks.at(0)->captures.at(0).handed.values->load().toValues());

  type("hook-note", "An edit brings back no panel.");
  EXPECT_FALSE(find<QAction>("show-findings-panel").isVisible());
  workspace->document().history().undo();
  // No panel may reach for the graph, whatever is selected.
  for (const char* tab : {"Gradients", "Dtypes", "Casts", "Iterations", "Steps", "Notes", "Range"}) {
    clickTab(tab);
    for (SiteId site = 0; site < std::ssize(trace().sites()); site += 19) {
      workspace->view().select({site});
      QCoreApplication::processEvents();
    }
  }
  typeIntoNextDialog(pathOf("moved.pt2"));
  click("file-banner-action");
  settle();
  EXPECT_TRUE(find<QWidget>("graph-panel").isVisible());
  EXPECT_EQ(output(1), kSortedDigits);
}

TEST_F(Keeping, ClosingWaitsForABundleThatIsBeingSaved) {
  drop(writeSession(kHook));
  answerNextPrompt(QMessageBox::Yes);
  typeIntoNextDialog(pathOf("a.hookscope"));
  find<QAction>("save-bundle").trigger();
  EXPECT_FALSE(window->close());
  waitFor([&] { return !window->isVisible(); });
  restart();
  drop(pathOf("a.hookscope"));
  EXPECT_EQ(output(1), kSortedDigits);
}

TEST_F(Keeping, ASessionSavedFromABundleOutlivesIt) {
  drop(writeSession(kHook));
  saveBundle(pathOf("a.hookscope"), QMessageBox::Yes);
  fs::remove(pathOf("sorter.pt2"));
  restart();
  drop(pathOf("a.hookscope"));
  attach("norm", "forward");
  waitUntilKept(1);
  restart();
  answerNextPrompt(QMessageBox::Open);
  click("recovery-banner-action");
  waitFor([&] { return hooks().size() == 2; });
  typeIntoNextDialog(pathOf("mine.hooks.toml"));
  press(QKeySequence::Save);
  waitUntilKept(0);
  attach("embedding", "forward");
  waitUntilKept(1);
  fs::remove(pathOf("a.hookscope"));

  restart();
  answerNextPrompt(QMessageBox::Open);
  click("recovery-banner-action");
  waitFor([&] { return hooks().size() == 3; });
  settle();
  EXPECT_EQ(workspace->session().file, pathOf("mine.hooks.toml"));
  EXPECT_EQ(output(1), kSortedDigits);
  EXPECT_THAT(readFile(pathOf("mine.hooks.toml")), AllOf(HasSubstr(kHook), HasSubstr("mine.files/model/sorter.pt2")));
}

}  // namespace
}  // namespace hookscope::ui
