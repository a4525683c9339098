#include "core/engine/engine.h"

#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/engine/session_run.h"

namespace hookscope {

using namespace engine;

struct Engine::Memory {
  explicit Memory(const Graph& graph) : lifetimes(graph), reuse(graph) {}

  Lifetimes lifetimes;
  Reuse reuse;
  TensorKeeper keeper{memoryBudget() / 4};
};

namespace {

void requireUnchangedFiles(const Model& model) {
  for (const auto& file : model.files) {
    if (file->changedOnDisk()) {
      throw Error("the file was overwritten while it was open")
          .inFile(file->path().string())
          .withHint("Open it again.");
    }
  }
}

}  // namespace

Engine::Engine(std::shared_ptr<const Model> model)
    : model_(std::move(model)), memory_(std::make_unique<Memory>(model_->graph)) {}

Engine::~Engine() = default;

void Engine::run(const Session& session, const RunOptions& options, const EventSink& sink) {
  adoptThreadCount();
  Recorder recorder(sink, memory_->keeper, options.watch, options.countsExponents);
  std::shared_ptr<const Setup> setup;
  std::optional<Run> run;
  try {
    requireUnchangedFiles(*model_);
    setup = std::make_shared<const Setup>(*model_, session);
    StartEvent start;
    for (const HookSpec& hook : session.hooks)
      start.hooks.push_back({hook.id, hook.name, setup->hooks->siteCount(hook.id)});
    recorder.sendOnce(std::move(start));

    run.emplace(*model_, *setup, memory_->lifetimes, recorder, options.control.get());
    run->observer = options.observer;
    ResultEvent result = SessionRun(*run, session, options).run(setup, options.reuse ? &memory_->reuse : nullptr);
    requireUnchangedFiles(*model_);
    recorder.sendOnce(std::move(result));
  } catch (const Cancelled&) {
    recorder.sendOnce(CancelEvent{});
  } catch (Error& problem) {
    recorder.sendOnce(FailureEvent{run ? run->failedAt : std::nullopt, problem.inFile(session.file.string())});
  } catch (const std::bad_alloc&) {
    recorder.sendOnce(
        FailureEvent{std::nullopt, Error("out of memory").withHint("Try smaller inputs, or capture fewer tensors.")});
  } catch (const std::exception& problem) {
    recorder.sendOnce(
        FailureEvent{std::nullopt, error("the run failed: {}", problem.what()).inFile(model_->path.string())});
  }
}

Trace Engine::run(const Session& session, const RunOptions& options) {
  Trace trace(model_->graph.sites);
  run(session, options, [&](const EventPtr& event) { trace.add(event); });
  return trace;
}

void checkSession(const Model& model, const Session& session) { const Setup checked(model, session); }

void checkOutputExpression(const Graph& graph, const std::string& text) { parseOutputExpression(graph, text); }

}  // namespace hookscope
