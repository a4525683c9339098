#include <algorithm>

#include "core/formats/paddle/families.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/loss.h"
#include "core/ops/reduce.h"
#include "core/ops/softmax.h"

namespace hookscope::paddle {
namespace {

Tensors crossEntropyWithSoftmax(const Arguments& a) {
  const int64_t axis = a.integer("axis", -1);
  const Tensor logs = a.flag("use_softmax", true) ? ops::logSoftmax(a["input"], axis) : ops::log(a["input"]);
  if (a.flag("soft_label", false)) return {ops::exp(logs), -ops::sum(logs * a["label"], {axis}, true)};
  const Tensor label = a["label"].rank() < logs.rank() ? ops::unsqueeze(a["label"], axis) : a["label"];
  const Tensor counts = ops::compare(label, Comparison::NotEqual, Tensor::integer(a.integer("ignore_index", -100)));
  const Tensor picked = ops::gather(logs, axis, ops::where(counts, label, Tensor::integer(0)));
  return {ops::exp(logs), ops::where(counts, -picked, Tensor::number(0))};
}

ops::Reduction reductionIn(const Arguments& a) {
  const std::string name = a.text("reduction", "mean");
  if (name == "none") return ops::Reduction::None;
  return name == "mean" ? ops::Reduction::Mean : ops::Reduction::Sum;
}

Tensor sigmoidCrossEntropy(const Arguments& a) {
  const Tensor counts =
      ops::compare(a["label"], Comparison::NotEqual, Tensor::integer(a.integer("ignore_index", -100)));
  const Tensor all = ops::binaryCrossEntropyWithLogits(a["x"], a["label"], {}, a.optionalTensor("pos_weight"));
  const Tensor losses = ops::where(counts, all, Tensor::number(0));
  return a.flag("normalize", false) ? losses / std::max(ops::sum(counts).item(), 1e-5) : losses;
}

}  // namespace

void addLosses(OpTable& table) {
  table.add(
      "cross_entropy_with_softmax/softmax_with_cross_entropy input=Logits label >Softmax >Loss ~cross_entropy_loss",
      crossEntropyWithSoftmax);
  table.add("nll_loss input=X label weight", [](const Arguments& a) {
    return ops::negativeLogLikelihood(a["input"], a["label"],
                                      {a.optionalTensor("weight"), reductionIn(a), a.integer("ignore_index", -100)})
        .loss;
  });
  table.add("bce_loss input=X label ~binary_cross_entropy",
            [](const Arguments& a) { return ops::binaryCrossEntropy(a["input"], a["label"], {}); });
  table.add("sigmoid_cross_entropy_with_logits x label pos_weight ~binary_cross_entropy_with_logits",
            sigmoidCrossEntropy);
  table.add("huber_loss input=X label=Y",
            [](const Arguments& a) { return ops::huberLoss(a["input"], a["label"], a.number("delta")); });
  table.add("kldiv_loss x label=Target >Loss ~kl_div", [](const Arguments& a) {
    const Tensor loss =
        ops::reduced(ops::klDivergence(a["x"], a["label"], a.flag("log_target", false)), reductionIn(a));
    return a.text("reduction", "") == "batchmean" ? loss / static_cast<double>(a["x"].size(0)) : loss;
  });
  table.add("label_smooth label=X prior_dist", [](const Arguments& a) {
    const double epsilon = a.number("epsilon");
    const Tensor prior =
        a.has("prior_dist") ? a["prior_dist"] : Tensor::number(1.0 / static_cast<double>(a["label"].size(-1)));
    return a["label"] * (1 - epsilon) + prior * epsilon;
  });
}

}  // namespace hookscope::paddle
