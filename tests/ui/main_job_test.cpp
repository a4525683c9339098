#include <QTest>
#include <QTreeWidget>

#include "tests/ui/window_fixture.h"
#include "ui/shell/launch.h"
#include "ui/widgets/chart.h"

namespace hookscope::ui {
namespace {

using testing::HasSubstr;

class MainJob : public WindowFixture {
 protected:
  /// Every point that the plot in this tab draws.
  QList<QPointF> plotted(const QString& tab, const QString& panel) {
    clickTab(tab);
    QTest::qWait(300);  // Plots redraw a few times a second.
    QList<QPointF> points;
    for (const ChartSeries& series : find<QWidget>(panel).findChild<Chart*>()->data().series) points += series.points;
    return points;
  }

  std::vector<std::vector<double>> everyNumber() const {
    std::vector<std::vector<double>> numbers{output(0), output(1), {*trace().result()->loss}};
    for (const HookEvent* event : trace().all().hooks) {
      for (const Capture& capture : event->captures) {
        const Statistics& values = capture.handed.statistics;
        numbers.push_back({values.min, values.max, values.mean, values.std});
      }
    }
    return numbers;
  }
};

TEST_F(MainJob, OpenHookEditSwitchPrecisionSaveAndReopen) {
  typeIntoNextDialog(pathOf("sorter.pt2"));
  press(QKeySequence::Open);
  settle();
  ASSERT_EQ(output(1), kSortedDigits);
  EXPECT_THAT(textOf("agreement"), HasSubstr("Agrees with PyTorch"));
  EXPECT_TRUE(plotted("Gradients", "gradient-panel").empty());

  attach("blocks.0.mlp", "pre");
  attach("head", "forward");
  select("embedding");
  press(Qt::CTRL | Qt::Key_4);
  attach("blocks.1.attention", "kwargs", "blocks.*.attention");
  settle();
  ASSERT_EQ(hooks().size(), 4);
  const auto& list = find<QTreeWidget>("hook-list");
  const auto callsShown = [&](int row) { return list.topLevelItem(row)->text(3).toInt(); };
  EXPECT_EQ((std::vector{callsShown(0), callsShown(1), callsShown(2), callsShown(3)}), (std::vector{1, 1, 1, 3}));
  const QList<QPointF> plainRange = plotted("Range", "range-panel");
  const QList<QPointF> plainGradients = plotted("Gradients", "gradient-panel");
  ASSERT_FALSE(plainRange.empty());
  ASSERT_FALSE(plainGradients.empty());

  // Hiding each row's sixth digit, a 9 and an 8, takes it out of the answer and leaves a blank, which is 10.
  type("hook-edit", "kwargs['attention_mask'][:, 5] = 0");
  settle();
  const std::vector<double> withoutSixth{1, 1, 2, 3, 4, 5, 6, 10, 1, 2, 2, 4, 5, 7, 8, 10};
  EXPECT_EQ(output(1), withoutSixth);
  const QList<QPointF> editedRange = plotted("Range", "range-panel");
  const QList<QPointF> editedGradients = plotted("Gradients", "gradient-panel");
  EXPECT_NE(editedRange, plainRange);
  EXPECT_NE(editedGradients, plainGradients);
  EXPECT_TRUE(trace().all().casts.empty());

  pick("dtype", "float16");
  settle();
  EXPECT_EQ(workspace->session().precision.policy, Policy::TorchCuda);
  EXPECT_EQ(output(1), withoutSixth);
  EXPECT_FALSE(trace().all().casts.empty());
  const QList<QPointF> halfRange = plotted("Range", "range-panel");
  const QList<QPointF> halfGradients = plotted("Gradients", "gradient-panel");
  EXPECT_NE(halfRange, editedRange);
  EXPECT_NE(halfGradients, editedGradients);
  const auto numbers = everyNumber();

  EXPECT_TRUE(window->isWindowModified());
  typeIntoNextDialog(pathOf("mine"));
  press(QKeySequence::Save);
  ASSERT_FALSE(window->isWindowModified()) << textOf("file-banner");

  restart();
  click("welcome-recent");
  settle();
  EXPECT_EQ(workspace->session().file, pathOf("mine.hooks.toml"));
  EXPECT_EQ(hooks().size(), 4);
  EXPECT_EQ(everyNumber(), numbers);
  EXPECT_EQ(plotted("Range", "range-panel"), halfRange);
  EXPECT_EQ(plotted("Gradients", "gradient-panel"), halfGradients);
}

TEST_F(MainJob, TheExampleRunsWithEachKindOfHookAndIsSavedElsewhere) {
  click("welcome-example");
  settle();
  EXPECT_EQ(output(1), kSortedDigits);
  for (const HookSpec& hook : hooks()) EXPECT_EQ(trace().callsOf(hook.id), 3) << hook.name;

  const std::string original = readFile(bundledExample());
  type("hook-note", "mine");
  typeIntoNextDialog(pathOf("copy.hooks.toml"));
  press(QKeySequence::Save);
  EXPECT_THAT(readFile(pathOf("copy.hooks.toml")), HasSubstr("mine"));
  EXPECT_EQ(readFile(bundledExample()), original);
}

TEST_F(MainJob, AScreenshotRunsThroughBreakpoints) {
  int argc = 0;
  const Path session = writeSession("[[hook]]\nname = 'stop'\nkind = 'pre'\nat = 'head'\npause_if = 'True'");
  const std::string summary = saveScreenshot(argc, nullptr, session, pathOf("window.png"), 1200, 700);
  EXPECT_THAT(summary, HasSubstr("1 hook"));
  EXPECT_THAT(summary, HasSubstr("captured"));
  EXPECT_EQ(QImage(QString::fromStdString(pathOf("window.png"))).size(), QSize(1200, 700));
  EXPECT_THROW(saveScreenshot(argc, nullptr, pathOf("absent.pt2"), pathOf("none.png"), 1200, 700), Error);
  EXPECT_FALSE(exists(pathOf("none.png")));
}

}  // namespace
}  // namespace hookscope::ui
