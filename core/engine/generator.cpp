#include "core/engine/generator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/ops/layout.h"
#include "core/ops/sorting.h"

namespace hookscope::engine {
namespace {

/// A decoder that was given only its start token begins a text of its own.
bool continuesText(const Run& run, const DecodeStep& step) {
  const std::string& name = run.graph.values[run.graph.main.inputs[step.tokens]].name;
  return !name.starts_with("decoder_") || run.batch.inputs[step.tokens].count() > 1;
}

}  // namespace

DecodeStep checkGeneration(const Model& model, const Session& session) {
  if (session.train) throw Error("a session cannot both train and generate").withHint("Remove [train] or [generate].");
  std::optional<DecodeStep> step = decodeStepOf(model);
  if (!step) {
    throw error("[generate] needs a decode step, and {} is not one", model.path.filename().string())
        .withHint("Export the model with `python -m hookscope export NAME --decode` or hookscope.export_decode_step.");
  }
  return std::move(*step);
}

Generator::Generator(Run& run, const Session& session)
    : run_(run),
      spec_(session.generate.value_or(GenerateSpec())),
      step_(checkGeneration(run.model, session)),
      decoder_(text::findTokenizer(run.model.path), continuesText(run, step_)) {
  const Tensor& prompt = run.batch.inputs[step_.tokens];
  if (prompt.rank() != 2 || prompt.size(0) != 1 || prompt.count() == 0)
    fail("the prompt has shape {}, and must be one row of at least one token", toString(prompt.shape()));
  if (lengthOfText() > step_.positions) {
    throw error("the prompt has {} tokens, but the model has only {} positions", lengthOfText(), step_.positions)
        .withHint("Shorten it.");
  }
}

int64_t Generator::lengthOfText() const { return run_.setup.firstBatch.inputs[step_.tokens].count() + run_.step; }

int64_t Generator::pick(const Tensor& logits) {
  if (logits.rank() < 2 || logits.count() == 0)
    fail("the logits have shape {}, so no token can be picked", toString(logits.shape()));
  const Tensor last = ops::select(ops::flatten(logits.detached(), 0, -2), 0, -1);
  const int64_t token = ops::argMax(last, 0).integerAt(0);
  if (std::isnan(last.at(token)) && !std::exchange(hasSeenNan_, true)) {
    warnings_.push_back(
        fmt::format("The logits of step {} hold NaN, so the text from there on means nothing.", run_.step));
  }
  return token;
}

bool Generator::finishStep(const Tensors& outputs, std::optional<double> loss) {
  const int64_t token = pick(outputs.at(step_.logits));
  const bool endsText = spec_.stopsAtEnd && std::ranges::count(step_.endTokens, token) > 0;
  const bool isFull = lengthOfText() >= step_.positions;
  const bool wantsMore = !endsText && run_.step + 1 < spec_.tokens;
  const bool goesOn = wantsMore && !isFull;
  if (wantsMore && isFull) {
    warnings_.push_back(fmt::format("Generation stopped after {} of {} tokens: the model has only {} positions.",
                                    run_.step + 1, spec_.tokens, step_.positions));
  }

  std::string text = endsText ? "" : decoder_.add(token);
  if (!goesOn) text += decoder_.finish();
  const auto steps = static_cast<int>(std::min<int64_t>(spec_.tokens, INT32_MAX));
  run_.recorder.sendOnce(StepEvent{.step = run_.step,
                                   .steps = goesOn ? steps : run_.step + 1,
                                   .loss = loss.value_or(0),
                                   .hasLoss = loss.has_value(),
                                   .hasGradientNorm = false,
                                   .token = token,
                                   .tokenText = std::move(text)});
  if (run_.recorder.isWatched()) run_.recorder.sendOnce(ProgressEvent{Phase::Forward, (run_.step + 1.0) / steps});
  if (goesOn) feed(token, outputs);
  return goesOn;
}

void Generator::feed(int64_t token, const Tensors& outputs) {
  Tensors& inputs = run_.batch.inputs;
  const Tensor next = Tensor::fromInts({token}, {1, 1}, inputs[step_.tokens].dtype());
  inputs[step_.tokens] = step_.cache.empty() ? ops::concat({inputs[step_.tokens], next}, 1) : next;
  for (const DecodeStep::CacheLink& link : step_.cache) inputs[link.input] = outputs.at(link.output).detached();
}

}  // namespace hookscope::engine
