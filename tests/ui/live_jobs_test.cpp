#include <QApplication>
#include <QSpinBox>
#include <QTabWidget>

#include "core/session/session_file.h"
#include "tests/support/mock_job.h"
#include "tests/ui/job_fixture.h"

namespace hookscope::ui {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class LiveJob : public JobFixture {
 protected:
  void connect(const std::string& greeting = mock::greeting()) {
    chooseJob();
    waitFor([this] { return mock.accept(); });
    mock.send(greeting);
    awaitJob();
  }
  void awaitCommand(const std::string& text) {
    bool hasHeard = false;  // Qt asks once more after the wait.
    waitFor([&] { return hasHeard = hasHeard || mock.heard(text); });
  }
  Path record(const std::string& stream) const { return jobs.write("run.hookrec", stream); }

  mock::Job mock{jobs / "mock.sock"};
};

TEST_F(LiveJob, ShowsStepsInThePanelsCountsDropsAndOutlivesTheJob) {
  connect();
  mock.send(mock::step(40'000, 3) + mock::step(40'008, 2, 5, 0, R"("dropped":7,)"));
  awaitShownStep(40'008);
  EXPECT_THAT(plotted("loss"), ElementsAre(QPointF(40'000, 3), QPointF(40'008, 2)));
  EXPECT_THAT(textOf("activity"), HasSubstr("7 samples dropped"));
  select("second");
  awaitCommand(R"("detail":[2])");
  pick("measure", "Output of the selection", panel());
  settle();
  EXPECT_THAT(plotted("largest |x|"), ElementsAre(QPointF(40'000, 2), QPointF(40'008, 5)));
  EXPECT_FALSE(isEnabled("backward"));
  EXPECT_FALSE(isEnabled("attach-float32"));

  mock.die();
  waitFor([this] { return shows("job-link", "killed"); });
  EXPECT_FALSE(isEnabled("pause"));
  EXPECT_THAT(inspected(), Contains(HasSubstr("output")));
  QTest::mouseClick(&chart(), Qt::LeftButton, {}, chart().pixelOf(40'000));
  awaitShownStep(40'000);
  EXPECT_THAT(textOf("activity"), HasSubstr("step 40,000 (the newest is 40,008) · loss 3"));
  EXPECT_EQ(trace().at(mock::kSecond).calls.at(0)->output.leaf.statistics.max, 2);
}

TEST_F(LiveJob, KeepsItsOwnHooksTakesNewOnesAndShowsItsErrorsAtTheHook) {
  const std::string own = R"({"name":"own","kind":"pre","at":"first"})";
  connect(mock::greeting(own));
  attach("second", "gradient");
  type("hook-edit", "grad = grad[5]");
  awaitCommand(
      R"("name":"own","prepend":false,"with_kwargs":false},{"always_call":false,"at":"second","capture":"stats","edit":"grad = grad[5]")");
  mock.send(mock::hooks(own + R"(,{"name":"gradient","kind":"gradient","at":"second","edit":"grad = grad[5]"})") +
            mock::message("hook_error", R"("step":1,"name":"gradient","key":"edit","message":"index 5 is outside")"));
  waitFor([this] { return find<QTreeWidget>("hook-list").topLevelItem(1)->text(3) == "failed"; });
  EXPECT_THAT(textOf("hook-edit-error"), HasSubstr("index 5 is outside"));
  type("hook-edit", "grad = grad * 2");
  EXPECT_EQ(textOf("hook-edit-error"), "");

  typeIntoNextDialog(pathOf("job.hooks.toml"));
  press(QKeySequence::Save);
  const Session saved = openSession(pathOf("job.hooks.toml"));
  EXPECT_TRUE(saved.model.empty());
  EXPECT_FALSE(saved.backward);
  EXPECT_EQ(saved.hooks.at(1).edit, "grad = grad * 2");

  click("hook-remove-button");
  click("hook-remove-button");
  awaitCommand(R"("hooks":[])");
  drop(pathOf("job.hooks.toml"));
  awaitCommand("grad = grad * 2");
}

TEST_F(LiveJob, PausesShowsTheCallAndEditsAKwargThatIsNoTensor) {
  connect();
  press(Qt::Key_F6);
  awaitCommand(R"("pause")");
  mock.send(mock::paused("0.5"));
  awaitPause();
  EXPECT_EQ(selected(), "second");
  EXPECT_THAT(inspected(), Contains(testing::AllOf(HasSubstr("kwargs['scale']"), HasSubstr("0.5"))));

  type("paused-edit", "kwargs['nope'] += 1");
  click("paused-continue");
  awaitCommand("nope");
  mock.send(mock::paused("0.5", R"("edit_error":"kwargs has no nope",)"));
  waitFor([this] { return shows("paused-edit-error", "has no nope"); });
  type("paused-edit", "kwargs['scale'] = 2");
  click("paused-continue");
  awaitCommand("kwargs['scale'] = 2");
  mock.send(mock::paused("2"));
  awaitCommand(R"("until":"end")");

  press(Qt::SHIFT | Qt::Key_F5);
  waitFor([this] { return !mock.heard("nothing") && mock.hasLostWindow && shows("activity", "Disconnected"); });
}

TEST_F(LiveJob, AMalformedMessageEndsTheConnectionAndLosesNothing) {
  connect();
  mock.send(mock::step(0, 3) + mock::message("step", R"("step":1,"events":[{"event":"call","site":99}])"));
  waitFor([this] { return shows("job-link", "\"site\" must be"); });
  EXPECT_THAT(plotted("loss"), ElementsAre(QPointF(0, 3)));
}

TEST_F(LiveJob, NamesTheFirstRankToGoWrongAndOpensItsSavedStepBesideTheJob) {
  connect(std::string(live::kMagic) + mock::hello(0, 2) + mock::hooks() + mock::hello(1, 2) + mock::hooks({}, 1));
  for (int step = 0; step < 5; ++step) {
    mock.send(mock::step(step, step > 2 ? NAN : 1) + mock::step(step, step > 1 ? NAN : 2, step > 1 ? NAN : 2, 1));
  }
  mock.send(mock::message("fault", R"("step":2,"what":"gradient","own":false)") +
            mock::message("fault", R"("step":2,"what":"loss","own":true,"site":2)", 1) +
            mock::message("snapshot", fmt::format(R"("session":"{}")", writeSession("").string()), 1));
  waitFor([this] { return find<QWidget>("job-fault-action").isVisible(); });
  EXPECT_THAT(textOf("job-fault"),
              HasSubstr("Rank 1 went wrong first, in step 2: the loss is not finite, first at second"));
  EXPECT_EQ(plotted("rank 0").size(), 3);
  EXPECT_EQ(plotted("rank 1").size(), 2);

  click("job-first-fault");
  awaitShownStep(2);
  EXPECT_THAT(textOf("siteStatus"), HasSubstr("NaN"));
  clickRank(0);
  settle();
  EXPECT_EQ(std::pair(job().shown->rank, job().shown->step), std::pair(0, 2));
  EXPECT_EQ(textOf("siteStatus"), "");

  click("job-fault-action");
  const QWidget* other = QApplication::activeWindow();
  waitFor([&] { return (other = QApplication::activeWindow()) && other->windowTitle().startsWith("test.hooks.toml"); });
  EXPECT_TRUE(job().isLive());
}

TEST_F(LiveJob, ARankThatDiesIsGoneWhileTheOtherRuns) {
  connect(std::string(live::kMagic) + mock::hello(0, 2) + mock::hooks() + mock::hello(1, 2) + mock::hooks({}, 1));
  mock.send(mock::message("lost", R"("step":0)", 1));
  waitFor([this] { return shows("activity", "1 rank gone"); });
  const auto& table = find<QTreeWidget>("job-ranks");
  EXPECT_EQ(table.topLevelItem(0)->text(1), "running");
  EXPECT_EQ(table.topLevelItem(1)->text(1), "gone");
}

TEST_F(LiveJob, ARecordingOpensAtItsFirstBadStepAndAModelBringsItsPanelsBack) {
  const std::string cast = R"(,{"event":"cast","site":1,"op":"linear","value":"x","from":"float32","to":"float16",
                                "reason":"autocast","count":2,"overflowed":1})";
  drop(record(mock::greeting() + mock::step(0, 1, 2, 0, {}, cast) + mock::step(1, NAN, NAN) + mock::step(2, NAN, NAN)));
  EXPECT_EQ(job().shown->step, 1);
  EXPECT_EQ(selected(), "second");
  EXPECT_THAT(trace().all().casts.at(0)->reason, HasSubstr("linear: autocast (seen in step 0)"));
  EXPECT_FALSE(trace().all().casts.at(0)->loss.any());
  QTest::keyClick(&find<QSpinBox>("job-step"), Qt::Key_Down);
  awaitShownStep(0);
  EXPECT_EQ(trace().all().casts.at(0)->loss.overflowed, 1);

  drop(jobs.write("other.hookrec", "not one"));
  EXPECT_THAT(textOf("file-banner"), HasSubstr("nor a recording"));
  EXPECT_EQ(job().shown->step, 0);
  drop(pathOf("sorter.pt2"));
  EXPECT_FALSE(panel()->isVisible());
  EXPECT_TRUE(find<QWidget>("graph-panel").isVisible());
  EXPECT_EQ(output(1), kSortedDigits);
}

TEST_F(LiveJob, LeavesOnlyCommandsAndPanelsThatNeedNoGraph) {
  drop(pathOf("sorter.pt2"));
  drop(record(mock::greeting(R"({"name":"own","kind":"forward","at":"first"})") + mock::step(0, 1)));
  for (const char* site : {"first", "value:first.weight"}) {
    select(site);
    for (QTabWidget* tabs : window->findChildren<QTabWidget*>()) {
      for (int tab = tabs->count() - 1; tab >= 0; --tab) {
        if (tabs->isTabVisible(tab)) tabs->setCurrentIndex(tab);
        EXPECT_FALSE(window->grab().isNull());
      }
    }
  }
  for (const char* name : {"run", "restart", "step-over", "step-into", "backward", "diagnose"}) {
    EXPECT_FALSE(isEnabled(name)) << name;
  }
  for (const char* name : {"graph-panel", "setup-panel", "weights-panel"}) {
    EXPECT_FALSE(find<QAction>(QString("show-") + name).isVisible()) << name;
  }
}

}  // namespace
}  // namespace hookscope::ui
