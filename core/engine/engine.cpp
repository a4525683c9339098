#include "core/engine/engine.h"

#include <algorithm>

#include "core/base/memory.h"
#include "core/base/stopwatch.h"
#include "core/base/text.h"
#include "core/base/threads.h"
#include "core/engine/backward.h"
#include "core/engine/progress.h"
#include "core/engine/reuse.h"
#include "core/ops/create.h"
#include "core/ops/elementwise.h"

namespace hookscope {

using namespace engine;

struct Engine::Memory {
  explicit Memory(const Graph& graph) : lifetimes(graph), reuse(graph) {}

  Lifetimes lifetimes;
  Reuse reuse;
  TensorKeeper keeper{physicalMemoryBytes() / 4};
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

/// One session from its first op to its ResultEvent.
class SessionRun {
 public:
  SessionRun(Run& run, const Session& session, const RunOptions& options)
      : run_(run), session_(session), options_(options) {}

  void forward(const std::shared_ptr<const Setup>& setup, Reuse* reuse) {
    const Stopwatch stopwatch;
    ForwardPass pass(run_);
    if (reuse != nullptr) reuse->begin(setup, run_, pass);
    result_.opsReused = pass.opsRun();
    Progress progress(run_.recorder, Phase::Forward, run_.graph.main.steps.size());
    try {
      outputs_ = pass.run([&](size_t step) {
        progress.reach(step);
        if (reuse != nullptr) reuse->beforeStep(step, run_, pass);
      });
    } catch (...) {
      if (reuse != nullptr) reuse->end(run_, pass);
      throw;
    }
    if (reuse != nullptr) reuse->end(run_, pass);
    result_.opsRun = pass.opsRun() - result_.opsReused;
    result_.forwardSeconds = stopwatch.seconds() - run_.stepper.pausedSeconds();
  }

  void backward() {
    const Stopwatch stopwatch;
    const double pausedBefore = run_.stepper.pausedSeconds();
    std::vector<Seed> seeds;
    for (size_t i = 0; i < std::min(outputs_.size(), options_.cotangents.size()); ++i) {
      if (options_.cotangents[i].defined()) seeds.push_back({outputs_[i], options_.cotangents[i]});
    }
    if (seeds.empty()) seeds.push_back(seedFromLoss());
    if (options_.pauseAtBackward) run_.stepper.stopAtNextCall();
    const std::map<SiteId, Tensor> gradients = runBackward(run_, seeds);
    result_.backwardSeconds = stopwatch.seconds() - (run_.stepper.pausedSeconds() - pausedBefore);
    keep(gradients);
  }

  ResultEvent finish() {
    for (const Tensor& output : outputs_)
      result_.outputs.push_back(run_.recorder.record(output, Recorder::Values::Keep));
    for (size_t i = 0; i < session_.expectations.size(); ++i) {
      const Expectation& expectation = session_.expectations[i];
      try {
        Scope scope = scopeWith(outputs_);
        result_.expectations.push_back({expectation.that, run_.setup.expectations[i].holds(scope)});
      } catch (Error& problem) {
        throw expectation.places.locate(problem.within("expect"), "that");
      }
    }
    std::ranges::copy(run_.setup.precision.warnings, std::back_inserter(result_.warnings));
    for (const HookSpec& hook : session_.hooks) {
      if (hook.kind != HookKind::Gradient || !hook.enabled || session_.backward) continue;
      result_.warnings.push_back(fmt::format("Gradient hook \"{}\" did not run: the session has no loss.", hook.name));
    }
    result_.keptBytes = run_.recorder.keptBytes();
    return std::move(result_);
  }

 private:
  Scope scopeWith(const Tensors& outputs) const {
    Scope scope = run_.globals;
    scope["outputs"] = Object::listOf(outputs);
    scope["call"] = scope["step"] = Object::literal(int64_t{0});
    return scope;
  }

  Seed seedFromLoss() {
    try {
      const ops::Recording recording(&run_.history.tape);
      // As in training code, the loss is taken in float32, where neither it nor its scale overflows.
      Tensors widened = outputs_;
      for (Tensor& output : widened) {
        if (isLowPrecision(output.dtype())) output = ops::cast(output, DType::Float32);
      }
      Scope scope = scopeWith(widened);
      const Object value = run_.setup.loss->run(scope);
      if (value.isLeaf() && value.leaf.count() != 1) {
        throw error("it has shape {}, and must be one number", toString(value.leaf.shape()))
            .withHint("Take its sum() or mean().");
      }
      if (!value.isLeaf() || value.leaf.slot() == 0)
        fail("it does not depend differentiably on any input or parameter");
      result_.loss = value.leaf.item();
      return {value.leaf, ops::full(value.leaf.shape(), session_.backward->lossScale, DType::Float64)};
    } catch (Error& problem) {
      throw session_.backward->places.locate(problem.within("loss"), "loss");
    }
  }

  void keep(const std::map<SiteId, Tensor>& gradients) {
    std::vector<std::string> unreached;
    for (const SiteMatch& match : run_.setup.kept) {
      Tensor gradient;
      if (const auto found = gradients.find(match.site); found != gradients.end()) {
        gradient = unscaled(found->second);
      } else if (const Tensor value = valueAt(match.site); isFloat(value.dtype())) {
        gradient = ops::zeros(value.shape(), value.dtype());
        unreached.push_back(match.label);
      } else {
        result_.warnings.push_back(
            fmt::format("{} is {}, so it has no gradient to keep.", match.label, nameOf(value.dtype())));
        continue;
      }
      result_.gradients.push_back({match.label, run_.recorder.record(gradient, Recorder::Values::Keep)});
    }
    if (!unreached.empty()) {
      result_.warnings.push_back("No gradient reaches these, so zeros are kept: " + join(unreached, ", ") + ".");
    }
  }

  /// In float32, as a loss scaler does it: the point of the scale is that the quotient may not fit 16 bits.
  Tensor unscaled(const Tensor& gradient) const {
    const double scale = session_.backward->lossScale;
    if (scale == 1) return gradient;
    return ops::div(isLowPrecision(gradient.dtype()) ? gradient.labelled(DType::Float32) : gradient,
                    Tensor::number(scale));
  }

  Tensor valueAt(SiteId site) const {
    const std::vector<Value>& values = run_.graph.values;
    const auto value = static_cast<ValueId>(std::ranges::find(values, site, &Value::site) - values.begin());
    const std::vector<ValueId>& inputs = run_.graph.main.inputs;
    const auto input = std::ranges::find(inputs, value);
    return input != inputs.end() ? run_.setup.inputs[input - inputs.begin()] : run_.setup.weights.get(value);
  }

  Run& run_;
  const Session& session_;
  const RunOptions& options_;
  Tensors outputs_;
  ResultEvent result_;
};

}  // namespace

Engine::Engine(std::shared_ptr<const Model> model)
    : model_(std::move(model)), memory_(std::make_unique<Memory>(model_->graph)) {}

Engine::~Engine() = default;

void Engine::run(const Session& session, const RunOptions& options, const EventSink& sink) {
  adoptThreadCount();
  Recorder recorder(sink, memory_->keeper, options.watch);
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
    SessionRun sessionRun(*run, session, options);
    sessionRun.forward(setup, options.reuse ? &memory_->reuse : nullptr);
    if (session.backward) sessionRun.backward();
    ResultEvent result = sessionRun.finish();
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
