#include <QTest>
#include <QTreeWidget>

#include "tests/ui/window_fixture.h"
#include "ui/shell/launch.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/tensor_view.h"

namespace hookscope::ui {
namespace {

using WindowPanels = WindowFixture;

TEST_F(WindowPanels, AnInputShowsItsSizesInTheLastRun) {
  drop(writeSession("[inputs]\ndigits = [[3, 1, 4, 1, 5, 9, 2, 6]]\n"));
  EXPECT_THAT(textOf("declaration", &find<QWidget>("input-digits")), testing::StartsWith("i64  1×8, ax"));
}

TEST_F(WindowPanels, TabGoesDownTheSetUpThroughFieldsThatAreMadeOnDemand) {
  drop(pathOf("sorter.pt2"));
  clickTab("Set-up");
  const QWidget* digits = &find<QWidget>("input-digits");
  EXPECT_EQ(digits->findChild<QWidget*>("values"), nullptr);
  pick("source", "Values", digits);
  QTest::qWait(0);
  find<QWidget>("input-add").setFocus();
  std::vector<std::string> stops;
  for (int i = 0; i < 5; ++i) {
    QTest::keyClick(window->focusWidget(), Qt::Key_Tab);
    stops.push_back(window->focusWidget()->objectName().toStdString());
  }
  EXPECT_THAT(stops, testing::ElementsAre("source", "values", "source", "source", "loss"));
}

TEST_F(WindowPanels, ARecordingPromisesNoValuesFromANextStep) {
  drop(bundledExample().parent_path() / "training-job/run.hookrec");
  select("hidden");
  click("Values");
  EXPECT_THAT(find<EmptyNote>({}, &find<TensorView>({})).text().toStdString(),
              testing::StartsWith("Only statistics of this tensor were recorded"));
}

TEST_F(WindowPanels, AFindingsTitleWrapsInANarrowList) {
  drop(bundledExample().parent_path() / "float16-overflow.hooks.toml");
  press(Qt::Key_F8);
  auto& list = find<QTreeWidget>("findings");
  waitFor([&] { return list.topLevelItemCount() > 0; });
  const auto height = [&] { return list.visualItemRect(list.topLevelItem(0)).height(); };
  const int oneLine = height();
  list.setFixedWidth(list.fontMetrics().horizontalAdvance(list.topLevelItem(0)->text(0)) + 20);
  EXPECT_TRUE(QTest::qWaitFor([&] { return height() > oneLine + list.fontMetrics().height() / 2; }));
}

}  // namespace
}  // namespace hookscope::ui
