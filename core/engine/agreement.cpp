#include "core/engine/agreement.h"

#include <algorithm>
#include <limits>

#include "core/engine/engine.h"
#include "core/ops/indexing.h"

namespace hookscope {
namespace {

double worstOutputError(const ResultEvent& result, const Reference& reference) {
  if (result.outputs.size() != reference.outputs.size()) return std::numeric_limits<double>::infinity();
  double worst = 0;
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    worst = std::max(worst, relativeError(result.outputs[i].values->load(), reference.outputs[i]));
  }
  return worst;
}

double worstGradientError(const ResultEvent& result, const Reference& reference) {
  double worst = 0;
  for (const Reference::Gradient& expected : reference.gradients) {
    const auto found = std::ranges::find(result.gradients, expected.name, &NamedRecord::name);
    if (found == result.gradients.end()) return std::numeric_limits<double>::infinity();
    const Tensor gradient = found->record.values->load();
    worst =
        std::max(worst, relativeError(expected.rows.defined() ? ops::indexSelect(gradient, 0, expected.rows) : gradient,
                                      expected.values));
  }
  return worst;
}

}  // namespace

Agreement measureAgreement(const std::shared_ptr<const Model>& model, const std::shared_ptr<RunControl>& control) {
  if (!model->reference) return {.obstacle = "the file holds no answers from its framework"};
  const Reference& reference = *model->reference;
  Agreement agreement{.framework = reference.framework};
  if (reference.isRandom) {
    agreement.obstacle = "the model draws random numbers, so no two runs agree";
    return agreement;
  }

  Engine engine(model);
  // If the backward pass fails, the forward pass is still worth comparing.
  for (const bool withGradients : {!reference.gradients.empty(), false}) {
    Session session;
    if (withGradients) {
      session.backward = BackwardSpec{.loss = "0"};
      for (const Reference::Gradient& gradient : reference.gradients) session.backward->keep.push_back(gradient.name);
    }
    const Trace trace = engine.run(session, {.control = control, .cotangents = reference.cotangents});
    try {
      if (trace.failure() != nullptr) throw Error(trace.failure()->error);
      if (trace.result() == nullptr) return {.framework = reference.framework, .obstacle = "it was cancelled"};
      agreement.outputs = worstOutputError(*trace.result(), reference);
      if (withGradients) agreement.gradients = worstGradientError(*trace.result(), reference);
      if (reference.gradients.empty()) agreement.obstacle = "the file holds no gradients";
      break;
    } catch (const Error& problem) {
      agreement.obstacle = problem.message();
      if (!withGradients) break;
    }
  }
  return agreement;
}

}  // namespace hookscope
