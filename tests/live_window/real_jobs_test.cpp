#include <QApplication>
#include <QDir>
#include <QProcess>
#include <QRegularExpression>

#include "core/live/discovery.h"
#include "tests/ui/job_fixture.h"
#include "ui/theme/format.h"

namespace hookscope::ui {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

/// The window beside one of the scripts in tests/frameworks/jobs.
class RealJob : public JobFixture {
 protected:
  ~RealJob() override {
    script.terminate();
    if (!script.waitForFinished()) script.kill();
    if (HasFailure()) ADD_FAILURE() << "The job printed:\n" << printed().right(4000).toStdString();
  }

  /// It runs until it is stopped.
  void start(const QString& name, const QStringList& flags = {}, const QStringList& launcher = {}) {
    const QString python = qEnvironmentVariable("HOOKSCOPE_PYTHON");
    if (python.isEmpty()) throw std::runtime_error("set HOOKSCOPE_PYTHON, or run scripts/test --frameworks");
    QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
    environment.insert("PYTHONPATH", QDir::current().filePath("app/python"));
    environment.insert("OMP_NUM_THREADS", "1");
    environment.insert("GLOO_SOCKET_IFNAME", "lo");
    script.setProcessEnvironment(environment);
    script.setProcessChannelMode(QProcess::MergedChannels);
    script.setWorkingDirectory(toQt(jobs.path().string()));
    const QString file = QDir::current().filePath("tests/frameworks/jobs/" + name);
    script.start(python, launcher + QStringList{file, "--steps", "1000000", "--sleep", "0.05"} + flags);
    awaitPrinted("ready");
  }
  void startAndConnect(const QString& name, const QStringList& flags = {}, const QStringList& launcher = {}) {
    start(name, flags, launcher);
    chooseJob();
    awaitJob();
    awaitSteps(2);
  }
  void kill() {
    script.kill();
    script.waitForFinished();
  }

  const QString& printed() { return printed_ += script.readAll(); }
  void awaitPrinted(const QString& text) {
    waitFor([&] { return printed().contains(text) || script.state() == QProcess::NotRunning; });
    if (!printed().contains(text)) throw std::runtime_error("the job ended:\n" + printed().toStdString());
  }
  /// As the framework itself computed it.
  double printedLoss(int step, int rank = 0) {
    const QString start = QString("rank %1 step %2 loss ").arg(rank).arg(step);
    awaitPrinted(start);
    return QRegularExpression(start + "(\\S+)").match(printed()).captured(1).toDouble();
  }
  void awaitSteps(int more) {
    const int64_t until = job().ranks.begin()->second.curves.steps + more;
    waitFor([&] { return job().ranks.begin()->second.curves.steps >= until; });
  }
  SiteId siteOf(const std::string& name) const {
    return static_cast<SiteId>(std::ranges::find(trace().sites(), name, &Site::name) - trace().sites().begin());
  }
  const PauseEvent& pause() const { return *workspace->runs().currentPause(); }
  /// Waits for the pause after the one that `leave` ends.
  void moveOn(const std::function<void()>& leave) {
    const int64_t before = job().shown->pauseNumber;
    leave();
    waitFor([&] { return workspace->runs().currentPause() && job().shown->pauseNumber > before; });
  }

  void expectThePrintedLosses();
  void expectHooksOfEachKindToWork();
  void expectABreakpointToTakeAnEditOfAKwarg();

  QProcess script;

 private:
  QString printed_;
};

void RealJob::expectThePrintedLosses() {
  const QList<QPointF> losses = plotted("loss");
  ASSERT_GE(losses.size(), 2);
  for (const QPointF& point : losses) EXPECT_EQ(point.y(), printedLoss(qRound(point.x())));
}

void RealJob::expectHooksOfEachKindToWork() {
  const SiteId head = siteOf("head");
  attach("head", "pre");
  attach("head", "gradient");
  attach("head", "forward");
  type("hook-edit", "output = output * 0 + 3");
  waitFor([&] { return trace().at(head).hooks.size() == 3 && trace().at(head).hooks[1]->captures.at(0).edited; });
  EXPECT_EQ(trace().at(head).calls.at(0)->output.leaf.statistics.min, 3);
  // The edit is in the job's real graph: no gradient gets past it.
  EXPECT_EQ(trace().at(siteOf("stem")).gradients.at(0)->gradient.statistics.norm, 0);
  pick("measure", "Hook: gradient", panel());
  EXPECT_FALSE(plotted("largest |x|").empty());

  type("hook-edit", "output = output[99]");
  waitFor([this] { return shows("hook-edit-error", "99"); });
  awaitSteps(2);
  for (int hook = 0; hook < 3; ++hook) click("hook-remove-button");
  waitFor([&] { return job().hooks.empty() && trace().at(head).hooks.empty(); });
}

void RealJob::expectABreakpointToTakeAnEditOfAKwarg() {
  attach("blocks.1", "breakpoint");
  awaitPause();
  EXPECT_THAT(inspected(), Contains(AllOf(HasSubstr("kwargs['scale']"), HasSubstr("0.5"))));
  const int step = pause().place.step;
  const Statistics handed = statisticsOf(pause().args.items.at(0).leaf.values->load());
  type("paused-edit", "kwargs['scale'] = 0.0");
  moveOn([this] { click("paused-continue"); });
  waitFor([&] { return workspace->runs().currentPause() && pause().place.step == step + 1; });

  // The block gives x + scale * f(x), so in that step it gave x.
  QTest::keyClick(&chart(), Qt::Key_Left);
  awaitShownStep(step);
  const Statistics& given = trace().at(siteOf("blocks.1")).calls.at(0)->output.leaf.statistics;
  EXPECT_EQ(std::pair(given.min, given.max), std::pair(handed.min, handed.max));
}

TEST_F(RealJob, PyTorchTrainingTakesHooksAndEditsAndGoesOnWhenTheWindowLeaves) {
  startAndConnect("train_torch.py");
  expectThePrintedLosses();
  expectHooksOfEachKindToWork();
  expectABreakpointToTakeAnEditOfAKwarg();
  const int step = curves().last.step;
  press(Qt::SHIFT | Qt::Key_F5);
  printedLoss(step + 5);
}

TEST_F(RealJob, PaddleTrainingTakesHooksAndEditsAndStaysOnShowWhenKilled) {
  startAndConnect("train_paddle.py");
  expectThePrintedLosses();
  expectHooksOfEachKindToWork();
  expectABreakpointToTakeAnEditOfAKwarg();
  kill();
  waitFor([this] { return shows("job-link", "killed"); });
  EXPECT_FALSE(trace().all().calls.empty());
  EXPECT_TRUE(live::findJobs().empty());
}

TEST_F(RealJob, EachTokenOfGenerateIsAStepThatCanBeSteppedThrough) {
  startAndConnect("generate.py");
  select("lm_head");
  waitFor([this] { return job().query.site == siteOf("lm_head") && plotted("largest |x|").size() >= 8; });
  // The prompt is the same each time, so the logits repeat every four tokens.
  const QList<QPointF> peaks = plotted("largest |x|");
  EXPECT_EQ(peaks[0].y(), peaks[4].y());
  EXPECT_NE(peaks[0].y(), peaks[1].y());

  press(Qt::Key_F6);
  awaitPause();
  const int step = pause().place.step;
  EXPECT_THAT(inspected(), Contains(HasSubstr("kwargs['use_cache']")));
  moveOn([this] { press(Qt::Key_F10); });
  EXPECT_EQ(pause().place.step, step + 1);
  moveOn([this] { press(Qt::Key_F11); });
  EXPECT_EQ(selected(), "transformer");
  press(Qt::Key_F5);
  awaitSteps(2);
}

TEST_F(RealJob, AModelThatCannotBeExportedShowsItsCastsAndSaysWhyItsFaultIsNotReplayed) {
  startAndConnect("train_torch.py", {"--unexportable", "--autocast", "--fault-step", "30"});
  EXPECT_EQ(trace().at(siteOf("stem")).calls.at(0)->output.leaf.dtype, DType::BFloat16);
  EXPECT_EQ(trace().at(siteOf("stem")).casts.at(0)->to, DType::BFloat16);
  waitFor([this] { return shows("job-fault", "Its inputs are in"); });
  EXPECT_THAT(textOf("job-fault"), AllOf(HasSubstr("Step 30 went wrong"), HasSubstr("cannot replay")));
  EXPECT_FALSE(find<QWidget>("job-fault-action").isVisible());
}

TEST_F(RealJob, SavedHooksRunWithoutAWindowAndTheRecordedFaultOpensForDiagnose) {
  drop("tests/fixtures/recordings/format-1.hookrec");
  attach("blocks.0", "gradient");
  typeIntoNextDialog(jobs / "saved.hooks.toml");
  press(QKeySequence::Save);
  start("train_torch.py", {"--session", "saved.hooks.toml", "--record", "run.hookrec", "--fault-step", "6"});
  printedLoss(8);
  drop(jobs / "run.hookrec");
  awaitSteps(2);
  kill();

  click("job-first-fault");
  awaitShownStep(6);
  EXPECT_EQ(selected(), "stem");
  EXPECT_EQ(trace().at(siteOf("blocks.0")).hooks.at(0)->name, "gradient");
  click("job-fault-action");
  const QWidget* other = nullptr;
  waitFor(
      [&] { return (other = QApplication::activeWindow()) && other->windowTitle().startsWith("fault.hooks.toml"); });
  const auto& findings = find<QTreeWidget>("findings", other);
  waitFor([&] { return findings.topLevelItemCount() > 0; });
  EXPECT_THAT(findings.topLevelItem(0)->text(0).toStdString(), HasSubstr("linear"));
}

TEST_F(RealJob, TwoRanksPauseTogetherAndTheOneWithThePlantedFaultIsNamed) {
  startAndConnect("train_torch.py", {"--fault-step", "40", "--fault-rank", "1", "--record", "run.hookrec"},
                  {"-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d",
                   "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"});
  waitFor([this] { return job().ranks.size() == 2 && curves(1).steps > 0; });
  press(Qt::Key_F6);
  waitFor([this] { return job().ranks.at(0).pause && job().ranks.at(1).pause; });
  awaitPause();
  const int step = pause().place.step;
  moveOn([this] { press(Qt::Key_F10); });
  for (const int rank : {0, 1}) {
    clickRank(rank);
    waitFor(
        [&] { return workspace->runs().currentPause() && pause().place.rank == rank && pause().place.step > step; });
    EXPECT_EQ(pause().place.step, step + 1);
  }
  press(Qt::Key_F5);
  waitFor([this] { return job().ranks.at(0).fault && job().ranks.at(1).fault; });
  EXPECT_THAT(textOf("job-fault"), HasSubstr("Rank 1 went wrong first, in step 40"));

  printedLoss(42);
  drop(jobs / "run.hookrec");
  EXPECT_EQ(std::pair(job().shown->rank, job().shown->step), std::pair(1, 40));
  const auto& table = find<QTreeWidget>("job-ranks");
  EXPECT_EQ(table.topLevelItem(0)->text(3), formatNumber(printedLoss(40, 0)));
  EXPECT_EQ(plotted("rank 1").at(39).y(), printedLoss(39, 1));
}

}  // namespace
}  // namespace hookscope::ui
