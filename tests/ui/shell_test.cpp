#include <QAction>
#include <QApplication>
#include <QComboBox>
#include <QRegularExpression>
#include <QTest>
#include <QThread>
#include <QTimer>
#include <atomic>
#include <cmath>

#include "tests/ui/window_fixture.h"
#include "ui/shell/launch.h"
#include "ui/shell/waiting.h"

namespace hookscope::ui {
namespace {

using testing::HasSubstr;

class Keyboard : public WindowFixture {
 protected:
  void typeKeys(const QString& text) { QTest::keyClicks(QApplication::focusWidget(), text); }
  void ask(const QString& words) {
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_P);
    QWidget* field = QApplication::activePopupWidget()->focusWidget();
    QTest::keyClicks(field, words);
    QTest::keyClick(field, Qt::Key_Return);
    QTest::qWait(1);
  }
  /// Empty if none is drawn.
  QRect ring() const {
    for (const QWidget* each : window->findChildren<QWidget*>("focus-ring")) {
      if (each->isVisible()) return each->geometry();
    }
    return {};
  }
  QRect placeOf(const QString& name) const {
    const auto& widget = find<QWidget>(name);
    return {widget.mapTo(window.get(), QPoint()), widget.size()};
  }
};

TEST_F(Keyboard, FindsALayerEditsItsHookAndChangesPrecision) {
  drop(pathOf("sorter.pt2"));
  EXPECT_EQ(window->focusWidget(), &find<QWidget>("modelTree"));
  ask("head");
  press(Qt::CTRL | Qt::Key_3);
  press(Qt::Key_F2);
  typeKeys("output = output * 0");
  ask("bfloat16");
  settle();
  // The log-softmax of eleven equal logits.
  EXPECT_THAT(output(0), testing::Each(testing::DoubleNear(-std::log(11), 1e-6)));
  EXPECT_EQ(workspace->session().precision.policy, Policy::TorchCuda);
  EXPECT_EQ(find<QComboBox>("dtype").currentText(), "bfloat16");
  ask("cast-all");
  EXPECT_EQ(workspace->session().precision.policy, Policy::CastAll);
}

TEST_F(Keyboard, ThePaletteOffersWhatABannerDoes) {
  drop(writeSession("[[hook]]\nname = 'a'\nkind = 'pre'\nat = 'heda'"));
  ask("mend");
  settle();
  EXPECT_EQ(hooks().size(), 1);
}

TEST_F(Keyboard, ARingFollowsTheFocusUntilTheMouseIsUsed) {
  drop(pathOf("sorter.pt2"));
  ask("weights");
  EXPECT_EQ(ring(), placeOf("weights-table"));
  window->resize(1500, 900);
  waitFor([this] { return ring() == placeOf("weights-table"); });
  clickTab("Casts");
  EXPECT_TRUE(ring().isEmpty());
}

TEST_F(Keyboard, TabComesRoundFromEveryPanel) {
  drop(bundledExample());
  for (QAction* panel : window->findChildren<QAction*>(QRegularExpression("^show-.*-panel$"))) {
    if (!panel->isVisible()) continue;
    for (const Qt::Key key : {Qt::Key_Tab, Qt::Key_Backtab}) {
      panel->trigger();
      QSet<QWidget*> seen;
      while (!seen.contains(window->focusWidget())) {
        seen << window->focusWidget();
        QTest::keyClick(window->focusWidget(), key);
      }
      EXPECT_TRUE(seen.contains(&find<QWidget>("dtype")))
          << panel->objectName().toStdString() << " keeps it in " << window->focusWidget()->metaObject()->className()
          << " " << window->focusWidget()->objectName().toStdString();
    }
  }
}

using Layout = WindowFixture;

TEST_F(Layout, TheInspectorHasTheColumnUntilThereIsAHookOrAPause) {
  const auto share = [this] {
    QCoreApplication::processEvents();
    return 100 * find<QWidget>("inspector-panel").height() / window->centralWidget()->height();
  };
  drop(pathOf("sorter.pt2"));
  EXPECT_GT(share(), 75);
  attach("head", "forward");
  EXPECT_LT(share(), 60);
  press(QKeySequence::Undo);
  settle();
  EXPECT_GT(share(), 75);
  press(Qt::Key_F10);
  settle();
  EXPECT_LT(share(), 60);
}

TEST_F(Layout, OnlyANewcomerIsToldThatTheExampleIsOne) {
  window->openExample();
  settle();
  EXPECT_THAT(textOf("file-banner"), HasSubstr("This is an example"));
  EXPECT_EQ(textOf("file-banner-action"), "Show me around");
  drop(pathOf("sorter.pt2"));
  restart();
  window->openExample();
  settle();
  EXPECT_EQ(textOf("file-banner"), "");
}

TEST(Waiting, EventsAreHandledMeanwhileAndAFailureComesBack) {
  std::atomic<bool> hasTicked = false;
  QTimer::singleShot(0, [&] { hasTicked = true; });
  const auto work = [&] {
    while (!hasTicked) QThread::msleep(1);
    fail("the disk is full");
  };
  EXPECT_THROW(waitFor("Working", work), Error);
}

}  // namespace
}  // namespace hookscope::ui
