#include "core/analysis/views/saliency.h"

#include <algorithm>

#include "core/analysis/session_variants.h"
#include "core/analysis/views/labels.h"
#include "core/base/text.h"
#include "core/engine/engine.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"

namespace hookscope::views {
namespace {

std::string lossOf(const SaliencyRequest& request) {
  std::vector<std::string> index;
  for (const int64_t at : ScoreLayout(request.outputShape).indexOf(request.target)) index.push_back(std::to_string(at));
  return fmt::format("outputs[{}]{}", request.target.output, index.empty() ? "" : "[" + join(index, ", ") + "]");
}

/// Leaves only what changes the numbers.
Session withoutObservers(const Session& session) {
  std::vector<HookSpec> editing = session.hooks;
  std::erase_if(editing, [](const HookSpec& hook) { return hook.edit.empty(); });
  return withoutWatching(withHooks(withoutExpectations(session), std::move(editing)));
}

HookId addCapture(Session& session, HookKind kind, const Site& site) {
  HookSpec& hook =
      session.hooks.emplace_back(HookSpec{.kind = kind, .at = site.label(), .capture = CaptureMode::Tensor});
  hook.name = fmt::format("saliency-{}", hook.id);
  return hook.id;
}

Trace runToEnd(const std::shared_ptr<const Model>& model, const Session& session, const SaliencyRequest& request) {
  Trace trace(model->graph.sites);
  Engine(model).run(session, {.control = request.control}, [&](const EventPtr& event) {
    trace.add(event);
    const ProgressEvent& progress = trace.progress();
    if (request.progress) request.progress((progress.fraction + (progress.phase == Phase::Backward ? 1 : 0)) / 2);
  });
  if (trace.failure() != nullptr) throw Error(trace.failure()->error);
  if (trace.result() == nullptr) fail("It was cancelled.");
  return trace;
}

/// The first tensor of this kind that the hook saw, or none.
Tensor captured(const Trace& trace, HookId hook, bool (*isWanted)(DType) = nullptr) {
  for (const HookEvent* event : trace.all().hooks) {
    if (event->hook != hook) continue;
    for (const Capture& capture : event->captures) {
      if (isWanted == nullptr || isWanted(capture.handed.dtype)) return capture.handed.values->load();
    }
  }
  return {};
}

/// One row's vectors as [tokens, width]. The model may have flattened or transposed the ids before the look-up.
Tensor byToken(const Tensor& vectors, const Tensor& ids, const Tensor& lookedUp, const ScoreLayout& scores,
               int64_t row) {
  const Tensor rows = ids.rank() < 2 ? ops::reshape(ids, {1, -1}) : ops::flatten(ids, 1);
  const Ints order = lookedUp.defined() ? lookedUp.toInts() : Ints();
  Tensor result;
  if (order == rows.toInts()) {
    result = ops::reshape(vectors, {rows.size(0), rows.size(1), -1});
  } else if (order == ops::transpose(rows, 0, 1).toInts()) {
    result = ops::transpose(ops::reshape(vectors, {rows.size(1), rows.size(0), -1}), 0, 1);
  } else {
    fail("The model changes the token ids before it looks them up, so its embeddings cannot be laid on them.");
  }
  const bool isBatchLast = rows.size(0) != scores.rows && rows.size(1) == scores.rows && scores.rows > 1;
  if (isBatchLast) return ops::select(result, 1, row);
  return ops::select(result, 0, rows.size(0) == scores.rows ? row : 0);
}

/// One row of an input, with a last axis to sum over: a pixel's colours, or one of size 1.
Tensor byElement(const Tensor& input, const ScoreLayout& scores, int64_t row) {
  const Shape& shape = input.shape();
  if (isPicture(shape)) {
    return ops::moveAxis(featureMaps(input, shape[0] == scores.rows ? row : 0, hasColoursLast(shape)), 0, 2);
  }
  const Tensor one = input.rank() > 1 && shape[0] == scores.rows ? ops::select(input, 0, row) : input;
  return ops::reshape(one, {-1, one.rank() > 0 ? one.size(-1) : 1, 1});
}

/// Along the rows.
std::vector<double> boxMeans(const std::vector<double>& values, int64_t width, int64_t radius) {
  std::vector<double> means(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t first = i - std::min(radius, i % width);
    const int64_t last = i + std::min(radius, width - 1 - i % width);
    for (int64_t k = first; k <= last; ++k) means[i] += values[k] / static_cast<double>(last - first + 1);
  }
  return means;
}

}  // namespace

Saliency saliencyOf(const std::shared_ptr<const Model>& model, Session session, const SaliencyRequest& request) {
  if (session.train || session.generate) {
    fail("Saliency explains one forward pass. Turn {} off to see it.", session.train ? "training" : "generation");
  }
  const double scale = session.backward ? session.backward->lossScale : 1;
  session = withoutLoss(withoutObservers(session));
  session.backward = BackwardSpec{.loss = lossOf(request), .lossScale = scale};

  const Source& source = request.source;
  const Site& input = model->sites().at(model->graph.values[source.input].site);
  const Site& explained = source.isTokens() ? model->sites()[source.embedding] : input;
  const HookId inputHook = addCapture(session, HookKind::Forward, input);
  const HookId idsHook = source.isTokens() ? addCapture(session, HookKind::Pre, explained) : 0;
  const HookId valuesHook = addCapture(session, HookKind::Forward, explained);
  const HookId gradientHook = addCapture(session, HookKind::Gradient, explained);
  const Trace trace = runToEnd(model, session, request);

  const Tensor scaled = captured(trace, gradientHook);
  if (!scaled.defined()) fail("No gradient flows from {} to {}.", session.backward->loss, input.name);
  const ScoreLayout scores(request.outputShape);
  const auto arranged = [&](const Tensor& tensor) {
    const Tensor wide = ops::cast(tensor, DType::Float64);
    if (!source.isTokens()) return byElement(wide, scores, request.target.row);
    const Tensor lookedUp = captured(trace, idsHook, [](DType dtype) { return isInteger(dtype); });
    return byToken(wide, captured(trace, inputHook), lookedUp, scores, request.target.row);
  };
  const Tensor gradient = ops::div(arranged(scaled), Tensor::number(scale));
  return {ops::vectorNorm(gradient, source.isTokens() ? 2 : INFINITY, {-1}),
          ops::sum(ops::mul(gradient, arranged(captured(trace, valuesHook))), {-1})};
}

Tensor smoothed(const Tensor& map) {
  const int64_t radius = std::min(map.size(0), map.size(1)) / 50;
  Tensor result = map;
  for (int pass = 0; pass < 2; ++pass) {
    const std::vector<double> means = boxMeans(result.toValues(), result.size(1), radius);
    result = ops::transpose(Tensor::fromValues(means, result.shape(), DType::Float64), 0, 1);
  }
  return result;
}

}  // namespace hookscope::views
