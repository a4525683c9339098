#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "core/live/discovery.h"
#include "core/live/job_link.h"
#include "core/trace/trace.h"
#include "tests/support/error_of.h"
#include "tests/support/mock_job.h"
#include "tests/support/scratch_folder.h"

namespace hookscope::live {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Snapshot = std::shared_ptr<const JobSnapshot>;

void feed(JobHistory& history, FrameReader& frames, std::string_view bytes) {
  frames.feed(bytes);
  while (const auto frame = frames.next()) history.add(*frame, {[kept = *frame] { return kept; }, frame->size()});
}

JobSnapshot snapshotOf(const std::string& stream, const Query& query = {}) {
  JobHistory history("job.sock");
  FrameReader frames;
  feed(history, frames, stream);
  return history.snapshot(query);
}

std::string refusalOf(const std::string& stream) {
  return errorText([&] { snapshotOf(stream); });
}

template <class Condition>
void waitUntil(const Condition& holds) {
  for (int tries = 0; !holds(); ++tries) {
    if (tries == 60'000) fail("what was waited for never came");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

template <class Condition>
Snapshot await(JobLink& link, const Condition& holds) {
  Snapshot job;
  waitUntil([&] { return (job = link.take()) && holds(*job); });
  return job;
}

bool isRead(const JobSnapshot& job) { return job.fractionRead == 1; }
bool hasFailed(const JobSnapshot& job) { return job.failure.has_value(); }

TEST(Frames, MayArriveByteByByte) {
  JobHistory history("job.sock");
  FrameReader frames;
  for (const char byte : mock::greeting() + mock::step(7, 0.5, 3)) feed(history, frames, {&byte, 1});
  const JobSnapshot job = history.snapshot({});
  EXPECT_EQ(job.shown->step, 7);
  const auto& call = std::get<CallEvent>(*job.shown->events.at(1));
  EXPECT_EQ(job.model->sites()[call.place.site].name, "second");
  EXPECT_EQ(call.output.leaf.statistics.max, 3);
}

TEST(Messages, APauseBringsValuesAndKwargsThatAreNoTensors) {
  const JobSnapshot job = snapshotOf(mock::greeting() + mock::paused("0.5"));
  const auto& pause = std::get<PauseEvent>(*job.shown->events.at(0));
  EXPECT_THAT(pause.args.items.at(0).leaf.values->load().toValues(), ElementsAre(0, 3));
  EXPECT_EQ(pause.kwargs.find("scale")->constant, Constant(0.5));
}

TEST(Messages, ThatAreMalformedAreRefusedWithTheirCause) {
  const auto step = [](const std::string& fields, const std::string& payload = {}) {
    return mock::greeting() + mock::message("step", R"("step":0,)" + fields, 0, payload);
  };
  const auto hello = [](const std::string& fields) { return std::string(kMagic) + mock::message("hello", fields); };
  const std::string tensor = R"("tensors":[{"dtype":"float32","shape":[2])";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"GET / HTTP/1.1\r\n", "neither a Hookscope job nor a recording"},
      {std::string(kMagic) + mock::bytesOf(std::array<uint32_t, 2>{1U << 25, 0}), "too large"},
      {std::string(kMagic) + mock::bytesOf(std::array<uint32_t, 2>{2, 1U << 29}), "too large"},
      {mock::greeting() + encodeFrame("{\"type\":"), "not valid JSON"},
      {mock::greeting() + encodeFrame("[]"), "an object is needed"},
      {mock::greeting() + encodeFrame(std::string(100'000, '[')), "nested more than"},
      {std::string(kMagic) + mock::step(0, 1), "before the job's hello"},
      {mock::greeting() + mock::step(0, 1, 2, 5), "rank 5 sent a message before its hello"},
      {mock::greeting() + mock::step(-1, 1), "\"step\" must be a whole number"},
      {hello(R"("version":2)"), "version 2 of the protocol"},
      {hello(R"("version":1,"sites":[{"name":")" + std::string(1025, 'a') + "\"}]"), "name is longer than 1024"},
      {mock::greeting() + mock::hooks(R"({"name":"a name too long for a small string","at":".","sites":-1})"),
       "\"sites\" must be"},
      {hello(R"("version":1,"sites":[])"), "\"sites\" must list"},
      {hello(R"("version":1,"sites":[{"name":"."},{"name":"a","parent":1}])"), "\"parent\" must be"},
      {step(R"("loss":"big")"), R"("loss" cannot be "big")"},
      {step(R"("events":[{"event":"call","site":4}])"), "\"site\" must be a whole number from 0 to 3"},
      {step(R"("events":[{"event":"call","site":0,"output":{"tensor":0}}])"), "\"tensor\" must be"},
      {step(tensor + "}]"), "80 bytes are needed"},
      {step(tensor + "}]", mock::bytesOf(std::array<double, 10>{NAN})), "a count of nan"},
      {step(tensor + "}]", mock::bytesOf(std::array<double, 10>{2, 3})), "impossible"},
      {step(tensor + R"(,"values":[80,4]}])", mock::row(1) + "1234"), "the size 8"},
      {step(tensor + R"(,"values":[18446744073709551615,8]}])", mock::row(1)), "8 bytes are needed"},
      {step(R"("tensors":[{"dtype":"bool","shape":[4294967296,4294967296]}])", mock::row(1)), "too large"},
      {mock::greeting() + mock::message("refused", R"("message":"no")"), "the job refused a command: no"},
  };
  for (const auto& [stream, cause] : cases) EXPECT_THAT(refusalOf(stream), HasSubstr(cause));
}

TEST(Messages, OfUnknownTypesAndDTypesAreSkipped) {
  const JobSnapshot job = snapshotOf(mock::greeting() + mock::message("weather", R"("rain":1)") +
                                     mock::message("step", R"(
      "step":0,"tensors":[{"dtype":"complex64","shape":[2]}],
      "events":[{"event":"eclipse"},{"event":"call","site":0,"output":{"tensor":0}}])",
                                                   0, mock::row(1)));
  EXPECT_EQ(std::get<CallEvent>(*job.shown->events.at(0)).output.constant, Constant("<complex64 tensor>"));
}

TEST(Messages, WithChangedBytesAreReadOrRefusedButNeverCrash) {
  const std::string whole = mock::greeting() + mock::step(0, 1) + mock::paused("1");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases each time.
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string stream = whole;
    stream[random() % stream.size()] = trial % 2 == 0 ? static_cast<char>(random()) : "-0139"[random() % 5];
    try {
      snapshotOf(stream);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
}

TEST(History, NamesTheRankWhoseOwnFaultCameFirst) {
  const auto fault = [](int rank, const char* what, bool isOwn) {
    return mock::message("fault", fmt::format(R"("step":3,"what":"{}","own":{})", what, isOwn), rank);
  };
  const std::string start = std::string(kMagic) + mock::hello(0, 3) + mock::hello(1, 3) + mock::hello(2, 3);
  EXPECT_THAT(snapshotOf(start + fault(0, "gradient", false) + fault(2, "loss", true) + fault(1, "gradient", true))
                  .firstWrongRanks(),
              ElementsAre(2));
  EXPECT_THAT(snapshotOf(start + fault(0, "loss", true) + fault(1, "loss", true)).firstWrongRanks(), ElementsAre(0, 1));
}

TEST(History, AStepThatTheScalerSkipsIsNoFault) {
  const JobSnapshot job =
      snapshotOf(mock::greeting() + mock::step(0, 1, 2, 0, R"("skipped":true,"gradient_norm":"inf",)"));
  EXPECT_THAT(job.firstWrongRanks(), ElementsAre());
  EXPECT_EQ(job.ranks.at(0).curves.skippedSteps, 1);
}

TEST(History, OfAHundredThousandStepsStaysInItsBudgetAndKeepsALoneSpikeAndNan) {
  constexpr int kSteps = 100'000;
  constexpr int kSpike = 12'345;
  constexpr int kNan = 54'321;
  constexpr HistoryBudget kBudget{.curveBytes = 4 << 20, .stepBytes = 1 << 20};
  JobHistory history("job.sock", kBudget);
  FrameReader frames;
  feed(history, frames, mock::greeting());
  for (int step = 0; step < kSteps; ++step) {
    feed(history, frames, mock::step(step, step == kSpike ? 50 : 1 + step % 7 * 0.01, step == kNan ? NAN : 2));
    if (step % 9973 != 0) continue;
    // A frame's work is set by the stretches that it draws.
    const JobSnapshot job = history.snapshot({.site = mock::kSecond});
    ASSERT_LE(job.historyBytes, kBudget.curveBytes + kBudget.stepBytes);
    ASSERT_LE(job.ranks.at(0).curves.loss.stretches().size(), StepCurves::kMostStretches);
  }
  const JobSnapshot job = history.snapshot({.site = mock::kSecond});
  const StepCurves& curves = job.ranks.at(0).curves;
  EXPECT_EQ(curves.steps, kSteps);
  const Curve::Stretch& spike = *curves.loss.at(kSpike);
  EXPECT_LT(spike.first, spike.last);
  EXPECT_EQ(std::tuple(spike.low, spike.high, spike.highStep), std::tuple(1, 50, kSpike));
  const Curve::Stretch& flawed = *curves.outputs.at(mock::kSecond).largest.at(kNan);
  EXPECT_EQ(std::pair(flawed.flaw, flawed.flawStep), std::pair(Curve::Flaw::Nan, kNan));
  EXPECT_EQ(curves.loss.at(kSteps - 50)->first, curves.loss.at(kSteps - 50)->last);
  for (const int step : {kSpike, kNan - 1, kNan, kSteps - 50})
    EXPECT_EQ(history.snapshot({.step = step}).shown->step, step);
  EXPECT_NEAR(history.snapshot({.step = 30'001}).shown->step, 30'001, 200);
}

TEST(Discovery, ListsLiveJobsWithoutDisturbingThemAndIgnoresStaleSockets) {
  const ScratchFolder folder;
  mock::Job running(folder / "a.sock");
  {
    const mock::Job killed(folder / "b.sock");
  }
  folder.write("c.json", "{");
  const std::vector<RunningJob> jobs = findJobs(folder.path());
  ASSERT_EQ(jobs.size(), 1);
  EXPECT_EQ(jobs[0].socket, folder / "a.sock");
  EXPECT_EQ(jobs[0].info.name, "train.py");
  EXPECT_FALSE(running.accept());
  EXPECT_TRUE(findJobs(folder / "missing").empty());
}

TEST(Discovery, RefusesADirectoryThatOthersCanEnterAndALink) {
  const ScratchFolder folder;
  create_directory_symlink(folder.path(), folder / "link");
  for (const char* link : {"link", "link/"}) {
    EXPECT_THAT(errorText([&] { findJobs(folder / link); }), HasSubstr("not private"));
  }
  permissions(folder.path(), std::filesystem::perms::group_exec, std::filesystem::perm_options::add);
  EXPECT_THAT(errorText([&] { findJobs(folder.path()); }), HasSubstr("not private"));
}

TEST(Link, SaysWhyNothingCouldBeOpened) {
  const ScratchFolder folder;
  {
    const mock::Job killed(folder / "stale.sock");
  }
  for (const auto& [path, cause] : {std::pair{folder / "stale.sock", "may have ended"},
                                    {folder.write("empty.hookrec", ""), "nothing was recorded"},
                                    {folder.write("text.hookrec", "some text"), "nor a recording"},
                                    {folder / "missing.hookrec", "missing.hookrec"}}) {
    JobLink link(path);
    const Snapshot job = await(link, hasFailed);
    EXPECT_EQ(job->model, nullptr);
    EXPECT_THAT(job->failure->what(), HasSubstr(cause));
  }
}

TEST(Recording, OpensUpToItsLastWholeStepAndIsFollowedAsItGrows) {
  const ScratchFolder folder;
  const std::string cut = mock::step(1, 0.25);
  const Path file = folder.write("run.hookrec", mock::greeting() + mock::step(0, 0.5) + cut.substr(0, 99));
  JobLink link(file);
  EXPECT_EQ(await(link, isRead)->shown->step, 0);

  std::ofstream(file, std::ios::binary | std::ios::app) << cut.substr(99) << mock::message("bye", R"("dropped":3)");
  const Snapshot job = await(link, std::mem_fn(&JobSnapshot::hasEnded));
  EXPECT_EQ(job->ranks.at(0).curves.last.loss, 0.25);
  EXPECT_EQ(job->dropped(), 3);

  folder.write("run.hookrec", "");
  EXPECT_THAT(await(link, hasFailed)->failure->what(), HasSubstr("overwritten"));
}

TEST(Recording, OfFormatOneStillOpens) {
  JobLink link("tests/fixtures/recordings/format-1.hookrec");
  const Snapshot job = await(link, isRead);
  EXPECT_TRUE(job->hasEnded() && !job->failure);
  EXPECT_EQ(job->hooks.at(0).spec.edit, "output = output / 2");
  Trace trace(job->model->graph.sites);
  for (const EventPtr& event : job->shown->events) trace.add(event);
  EXPECT_EQ(trace.steps().at(0).loss, 3.4620838165283203);  // As PyTorch printed it.
  const Capture& capture = trace.all().hooks.at(0)->captures.at(0);
  EXPECT_EQ(capture.handed.dtype, DType::BFloat16);
  EXPECT_EQ(statisticsOf(capture.handed.values->load()).max, capture.handed.statistics.max);
  EXPECT_EQ(capture.edited->statistics.max, capture.handed.statistics.max / 2);
  EXPECT_EQ(trace.all().casts.at(0)->to, DType::BFloat16);
}

TEST(Recording, OfFormatOneIsReadToItsLastKey) {
  const std::string sample = readFile("tests/fixtures/recordings/format-1-every-key.hookrec");
  const JobSnapshot job = snapshotOf(sample);
  const JobInfo& info = job.info;
  EXPECT_THAT((std::vector{info.id, info.name, info.model, info.framework, info.host}),
              ElementsAre("job", "train.py", "Net", "torch 2.10.0", "node"));
  EXPECT_TRUE(info.pid == 7 && info.started == 1.5 && job.hasEnded());
  EXPECT_THAT(job.model->sites().at(2).aliases, ElementsAre("wte.weight"));
  EXPECT_EQ(declaredShape(job.model->graph.values.at(0)), "[2]");
  EXPECT_EQ(job.hooks.at(0).spec,
            (HookSpec{job.hooks[0].spec.id, "halve", HookKind::Forward, "head", true, true, true, true, "call == 1",
                      "output /= 2", "step == 4", CaptureMode::Tensor, "Why?"}));
  EXPECT_EQ(job.hooks.at(1).error->message(), "no such module");
  EXPECT_EQ(job.hooks.at(2).error->field(), "edit");
  EXPECT_THAT(job.notes, ElementsAre(HasSubstr("pause_if of hook \"halve\""), "A note."));
  const RankStatus& rank = job.ranks.at(0);
  EXPECT_TRUE(rank.device == "cpu" && rank.dropped == 5 && rank.curves.steps == 1);
  EXPECT_TRUE(rank.fault->what == Fault::What::Gradient && !rank.fault->isOwn && rank.fault->site == 2);
  EXPECT_TRUE(rank.saved->session == "/f/s.hooks.toml" && rank.saved->exportError == "it does not export");

  Trace trace(job.model->graph.sites);
  for (const EventPtr& event : job.shown->events) trace.add(event);
  const StepEvent& step = trace.steps().at(0);
  EXPECT_TRUE(step.step == 4 && step.loss == 2.5 && step.scale == 1024 && step.skipped &&
              std::isinf(step.gradientNorm));
  const CastEvent& cast = *trace.all().casts.at(0);
  EXPECT_TRUE(cast.reason == "linear: listed" && cast.count == 4 && cast.loss.overflowed == 1 &&
              cast.loss.flushed == 2);
  const Capture& capture = trace.all().hooks.at(0)->captures.at(0);
  EXPECT_THAT(capture.handed.values->load().toValues(), ElementsAre(1, 2));
  EXPECT_EQ(capture.edited->statistics.mean, 0.75);
  const CallEvent& call = *trace.all().calls.at(0);
  EXPECT_TRUE(call.place.call == 1 && call.seconds == 0.25 && call.args.items.size() == 6);
  EXPECT_EQ(call.kwargs.find("fill")->constant, Constant(-HUGE_VAL));
  EXPECT_EQ(call.kwargs.find("dtype")->constant, Constant(DType::Float16));
  EXPECT_EQ(trace.all().gradients.at(1)->index, 1);  // The supplement's.

  const JobSnapshot paused = snapshotOf(sample.substr(0, sample.find("resumed")));
  const auto& pause = std::get<PauseEvent>(*paused.ranks.at(0).pause);
  EXPECT_TRUE(pause.place.phase == Phase::Backward && !pause.isBefore && pause.hook == "halve");
  EXPECT_EQ(pause.editError->message(), "no such name");
}

TEST(Recording, OfOneRankBringsTheOthersOfItsJob) {
  const ScratchFolder folder;
  const auto record = [&](const std::string& name, int rank, int ranks) {
    return folder.write(
        name, std::string(kMagic) + mock::hello(rank, ranks) + mock::hooks({}, rank) + mock::step(0, rank, 2, rank));
  };
  record("run.hookrec", 0, 2);
  record("run.rank2.hookrec", 2, 4);
  record("run.old.hookrec", 1, 2);
  JobLink link(record("run.rank1.hookrec", 1, 2));
  const Snapshot job = await(link, isRead);
  ASSERT_EQ(job->ranks.size(), 2);
  EXPECT_EQ(job->ranks.at(1).curves.steps, 1);
  EXPECT_THAT(job->notes, ElementsAre(HasSubstr("Rank 2 is left out")));
}

}  // namespace
}  // namespace hookscope::live
