#include <functional>

#include "core/base/cache.h"
#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/formats/load_model.h"
#include "core/session/session_file.h"
#include "tests/core/engine/toy_model.h"
#include "tests/support/chance.h"
#include "tests/support/scratch_folder.h"

namespace hookscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using Action = std::function<void(RunControl&)>;

const std::string kChain = "inputs.x = { values = [1.0] }\nbackward = { loss = 'sum(outputs[0])', keep = ['x'] }\n";

/// Answers each pause with the next action, and resumes when they run out.
struct Debugged {
  Debugged(const std::shared_ptr<const Model>& model, const std::string& text, const std::vector<Action>& actions,
           RunOptions options = {})
      : trace(model->graph.sites) {
    const bool startsPaused = !options.pauseAtBackward && text.find("pause_if") == std::string::npos;
    options.control = std::make_shared<RunControl>();
    if (startsPaused) options.control->pause();
    Engine(model).run(sessionOf(text), options, [&](const EventPtr& event) {
      trace.add(event);
      const auto* pause = std::get_if<PauseEvent>(event.get());
      if (pause == nullptr) return;
      stops.push_back((pause->place.phase == Phase::Backward ? "<" : "") + trace.sites()[pause->place.site].name);
      (stops.size() <= actions.size() ? actions[stops.size() - 1] : Action(&RunControl::resume))(*options.control);
    });
  }

  Trace trace;
  std::vector<std::string> stops;
};

const Action kInto = &RunControl::stepInto;
const Action kOver = &RunControl::stepOver;
const Action kOut = &RunControl::stepOut;

Action edit(const std::string& statements) {
  return [statements](RunControl& control) { control.editPausedCall(statements); };
}

TEST(Stepping, GoesIntoOverAndOutInBothPasses) {
  const Debugged run(toy::chain(), kChain, {kInto, kOver, kInto, kOut, kOver, kInto, kInto, kOut, kOver});
  EXPECT_THAT(run.stops, ElementsAre(".", "layers.0", "layers.1", "mul_1", "layers.2", "<.", "<layers.2", "<mul_2",
                                     "<layers.1", "<layers.0"));
  EXPECT_THAT(gradientOf(run.trace, "x"), ElementsAre(24));
}

TEST(Stepping, EditsThePausedCallsKwargs) {
  const Debugged run(toy::mixer(), "inputs = { x = { values = [1.0] }, y = { values = [10.0] } }",
                     {kInto, edit("kwargs['bias'] = 1"), edit("kwargs['y'] *= 3")});
  ASSERT_EQ(run.trace.pauses().size(), 4);
  EXPECT_THAT(run.trace.pauses()[2]->editError->message(), HasSubstr("baked"));
  EXPECT_EQ(run.trace.pauses()[3]->kwargs.find("y")->leaf.statistics.max, 30);
  EXPECT_THAT(outputOf(run.trace, 0), ElementsAre(31));
  EXPECT_THAT(outputOf(run.trace, 1), ElementsAre(-9));
}

TEST(Stepping, EditsThePausedGradient) {
  const Debugged run(toy::chain(), kChain, {kInto, kOver, edit("grad *= 10")}, {.pauseAtBackward = true});
  EXPECT_THAT(run.stops, ElementsAre("<.", "<layers.2", "<layers.1", "<layers.1"));
  EXPECT_THAT(gradientOf(run.trace, "x"), ElementsAre(240));
}

TEST(Stepping, CancelEndsTheRunWithoutAResult) {
  const Debugged run(toy::chain(), kChain, {kInto, &RunControl::cancel});
  EXPECT_EQ(run.trace.state(), Trace::State::Cancelled);
}

TEST(Hooks, AddedOrRemovedDuringACallCountFromTheNextCall) {
  const std::string text =
      "inputs = { x = { values = [1.0] }, steps = { values = 3 } }\n"
      "[[hook]]\nname = 'stop'\nkind = 'pre'\nat = 'cell'\nwith_kwargs = true\npause_if = 'True'\n"
      "[[hook]]\nname = 'old'\nkind = 'forward'\nat = 'cell'\nedit = 'output += 100'";
  const HookSpec added{.name = "new", .at = "cell", .edit = "output += 1"};
  const Debugged run(toy::loop(), text, {[&](RunControl& control) {
                       control.setHooks({added});
                       control.resume();
                     }});
  EXPECT_THAT(run.stops, ElementsAre("cell"));
  EXPECT_THAT(outputOf(run.trace), ElementsAre(((2 + 100) * 2 + 1) * 2 + 1));
  EXPECT_EQ(run.trace.callsOf(added.id), 2);
}

/// Everything that a watcher is told of a run's tensors, in order.
std::vector<double> digest(const Trace& trace) {
  std::vector<double> numbers = outputOf(trace);
  for (const CallEvent* call : trace.all().calls) {
    call->output.forEachLeaf([&](const TensorRecord& record) { numbers.push_back(record.statistics.norm); });
  }
  for (const GradientEvent* gradient : trace.all().gradients) numbers.push_back(gradient->gradient.statistics.norm);
  for (const HookEvent* hook : trace.all().hooks) numbers.push_back(hook->place.site);
  for (const CastEvent* cast : trace.all().casts) numbers.push_back(cast->place.site);
  return numbers;
}

class Reuse : public testing::Test {
 protected:
  /// Runs the session on the engine that has run before, and gives the share of its ops that were reused.
  double rerun() {
    const Trace cached = engine.run(session, {.watch = true, .reuse = true});
    EXPECT_EQ(digest(cached), digest(Engine(model).run(session, {.watch = true})));
    const ResultEvent& result = *cached.result();
    return static_cast<double>(result.opsReused) / static_cast<double>(result.opsReused + result.opsRun);
  }

  std::shared_ptr<const Model> model = fixtureModel("bert.pt2");
  Engine engine{model};
  Session session = sessionOf("precision.policy = 'torch-cuda'\nbackward.loss = 'sum(outputs[0] ** 3)'");
};

TEST_F(Reuse, StartsAtTheFirstOpThatAnEditCanChange) {
  EXPECT_EQ(rerun(), 0);
  EXPECT_EQ(rerun(), 1);
  session.hooks.push_back({.name = "late", .at = "encoder.layer.1.output", .edit = "output *= 2"});
  EXPECT_GT(rerun(), 0.9);
  session.hooks.push_back({.name = "back", .kind = HookKind::Gradient, .at = "encoder.layer.0", .edit = "grad *= 3"});
  EXPECT_THAT(rerun(), testing::AllOf(testing::Gt(0.4), testing::Lt(0.8)));
  session.precision.overrides.push_back({.at = "encoder.layer.1.intermediate"});
  EXPECT_GT(rerun(), 0.7);
  session.hooks.push_back({.name = "weight", .at = "value:encoder.layer.1.output.dense.weight", .edit = "output *= 0"});
  EXPECT_GT(rerun(), 0.7);
  session.hooks.clear();
  EXPECT_LT(rerun(), 0.8);
  session.inputs = sessionOf("inputs.input_ids = { values = [[1, 2, 3]] }").inputs;
  EXPECT_EQ(rerun(), 0);
}

HookSpec anyHook(const SiteTree& sites, Chance& chance, const std::string& name) {
  const Site* site = nullptr;
  while (site == nullptr || !site->isCalled) site = &sites[chance.below(sites.size())];
  const bool isValue = site->kind == SiteKind::Value;
  HookSpec hook{.name = name, .at = site->label(), .prepend = chance.flip()};
  const int64_t kind = chance.between(0, 2);
  if (kind == 0 && !isValue) hook.kind = HookKind::Pre;
  if (kind == 1) hook.kind = HookKind::Gradient;
  const std::string edited = hook.kind == HookKind::Pre ? "args[0]" : kind == 1 ? "grad" : "output";
  if (chance.between(0, 3) > 0) hook.edit = fmt::format("{0} = {0} * 0.{1}", edited, chance.between(1, 9));
  return hook;
}

void editAtRandom(Session& session, const SiteTree& sites, Chance& chance, const std::string& name) {
  std::vector<HookSpec>& hooks = session.hooks;
  const int64_t edit = chance.between(hooks.empty() ? 3 : 0, 9);
  const auto some = hooks.begin() + (hooks.empty() ? 0 : chance.between(0, std::ssize(hooks) - 1));
  if (edit == 0) hooks.erase(some);
  if (edit == 1) some->enabled = !some->enabled;
  if (edit == 2) some->when = some->when.empty() ? "call > 0" : "";
  if (edit == 3) {
    session.precision.policy = chance.among<Policy>({Policy::None, Policy::TorchCuda, Policy::CastAll});
    session.precision.dtype = chance.flip() ? DType::Float16 : DType::BFloat16;
  }
  if (edit == 4 && chance.flip()) session.precision.overrides.clear();
  if (edit == 5) {
    session.precision.overrides.push_back(
        {anyHook(sites, chance, name).at, chance.flip() ? DType::Float32 : DType::BFloat16});
  }
  if (edit == 6) session.backward->lossScale = chance.flip() ? 1 : 8;
  if (edit > 6) hooks.insert(some, anyHook(sites, chance, name));
}

TEST_F(Reuse, GivesWhatAFreshRunGivesAfterAnyEdits) {
  int reused = 0;
  for (const char* file : {"bert.pt2", "in-place.pt2", "cnn-train.pt2", "cond.pt2", "tied.pt2", "shared-names.pt2"}) {
    const auto edited = fixtureModel(file);
    Engine warm(edited);
    Session good = sessionOf("backward.loss = 'sum(outputs[0] ** 2)'");
    Chance chance(1);
    for (int round = 0; round < 50; ++round) {
      Session next = good;
      editAtRandom(next, edited->sites(), chance, std::to_string(round));
      SCOPED_TRACE(fmt::format("{}, round {}:\n{}", file, round, formatSession(next, "toy.hooks.toml")));
      const Trace cached = warm.run(next, {.watch = true, .reuse = true});
      const Trace fresh = Engine(edited).run(next, {.watch = true});
      // An edit may not suit its site. Both must then fail alike, and the next run must not suffer from it.
      ASSERT_EQ(failureOf(cached), failureOf(fresh));
      if (fresh.result() == nullptr) continue;
      ASSERT_THAT(digest(cached), testing::Pointwise(testing::NanSensitiveDoubleNear(0), digest(fresh)));
      reused += cached.result()->opsReused > 0 ? 1 : 0;
      good = next;
    }
  }
  EXPECT_GT(reused, 100);
}

TEST_F(Reuse, GivesTheSameAnswersWithNoRoomInTheCache) {
  rerun();
  Cache::shared().setBudget(0);
  EXPECT_EQ(rerun(), 0);
  Cache::shared().setBudget(memoryBudget() / 4);
}

TEST(Run, LetsGoOfWhatACompositeOpGaveAfterItsLastReader) {
  struct Watcher : RunObserver {
    void computed(const OpComputed& op) override {
      if (graph->nodes[op.node].kind == Node::Kind::Composite) results.emplace_back(op.results[0].storage());
    }
    void returned(const Place& place, const Object&, const Object&, const Object&) override {
      if (place.site != kRootSite) return;
      for (const auto& result : results) areGone.push_back(result.expired());
    }

    const Graph* graph = nullptr;
    std::vector<std::weak_ptr<const Storage>> results;
    std::vector<bool> areGone;
  } watcher;
  const auto model = fixtureModel("bert.pt2");
  watcher.graph = &model->graph;
  runSession(model, "", {.observer = &watcher});
  EXPECT_THAT(watcher.areGone, testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(true)));
}

TEST(Run, RepeatsBitForBitWithAnyNumberOfThreads) {
  const auto model = fixtureModel("cnn-train.pt2");
  const auto runWith = [&](int threads) {
    setThreadCount(threads);
    return outputOf(runSession(model, ""), 1);
  };
  EXPECT_EQ(runWith(1), runWith(3));
  setThreadCount(0);
}

TEST(Run, SaysSoWhenTheModelFileWasOverwritten) {
  const ScratchFolder folder;
  const auto model = loadModel(folder.write("model.pt2", readFile("tests/fixtures/models/files/bert.pt2")));
  folder.write("model.pt2", "short");
  EXPECT_THAT(failureOf(runSession(model, "")), HasSubstr("overwritten"));
}

}  // namespace
}  // namespace hookscope
