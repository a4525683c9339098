#include <cmath>
#include <numbers>

#include "core/formats/pt2/aten_network.h"
#include "core/ops/layout.h"
#include "core/ops/loss.h"
#include "core/ops/reduce.h"
#include "core/ops/unary.h"
#include "core/ops/working_type.h"

namespace hookscope::pt2 {
namespace {

using namespace ops;  // For the operators.

Reduction reductionOf(const Arguments& a) {
  constexpr Reduction kByNumber[] = {Reduction::None, Reduction::Mean, Reduction::Sum};
  const int64_t number = a.integer("reduction", 1);
  if (number < 0 || number > 2) fail("argument reduction must be 0, 1 or 2, not {}", number);
  return kByNumber[number];
}

ClassLoss classLossOf(const Arguments& a) {
  return {a.optionalTensor("weight"), reductionOf(a), a.integer("ignore_index", -100)};
}

WeightedLoss nllLoss(const Arguments& a) { return negativeLogLikelihood(a["self"], a["target"], classLossOf(a)); }

/// An op that reduces the losses of single elements.
auto reducing(Tensor (*losses)(const Arguments&)) {
  return [losses](const Arguments& a) { return reduced(losses(a), reductionOf(a)); };
}

Tensor atLeast(const Tensor& x, double low) { return clamp(x, Tensor::number(low), {}); }

Tensor whereEqual(const Tensor& target, double label, const Tensor& losses) {
  return where(equal(target, Tensor::number(label)), losses, Tensor::number(0));
}

Tensor distance(const Tensor& from, const Tensor& to, const Arguments& a) {
  return vectorNorm(from - to + a.number("eps", 1e-6), a.number("p", 2), {-1}, a.flag("keepdim", false));
}

Tensor cosineSimilarity(const Arguments& a) {
  const Ints axes{a.integer("dim", 1)};
  const Shape shape = broadcastShapes(a["x1"].shape(), a["x2"].shape());
  const auto direction = [&](const Tensor& x) {
    const Tensor whole = expand(x, shape);
    const Tensor length = vectorNorm(whole, 2, axes, true);
    // PyTorch raises a short length without telling the gradient.
    return whole / (length + (atLeast(length, a.number("eps", 1e-8)) - length).detached());
  };
  return sum(direction(a["x1"]) * direction(a["x2"]), axes);
}

Tensor cosineEmbedding(const Arguments& a) {
  const auto dot = [&](const char* left, const char* right) { return sum(a[left] * a[right], {-1}); };
  const Tensor cosine =
      dot("input1", "input2") / sqrt((dot("input1", "input1") + 1e-12) * (dot("input2", "input2") + 1e-12));
  return whereEqual(a["target"], 1, 1 - cosine) +
         whereEqual(a["target"], -1, atLeast(cosine - a.number("margin", 0), 0));
}

Tensor hingeEmbedding(const Arguments& a) {
  const auto unlessTarget = [&](double label, const Tensor& losses) {
    return where(compare(a["target"], Comparison::NotEqual, Tensor::number(label)), losses, Tensor::number(0));
  };
  return unlessTarget(1, atLeast(a.number("margin", 1) - a["self"], 0)) + unlessTarget(-1, a["self"]);
}

Tensor marginRanking(const Arguments& a) {
  return atLeast(-a["target"] * (a["input1"] - a["input2"]) + a.number("margin", 0), 0);
}

Tensor tripletMargin(const Arguments& a) {
  Tensor apart = distance(a["anchor"], a["negative"], a);
  if (a.flag("swap", false)) apart = minimum(apart, distance(a["positive"], a["negative"], a));
  return atLeast(distance(a["anchor"], a["positive"], a) + a.number("margin", 1) - apart, 0);
}

Tensor poisson(const Arguments& a) {
  const Tensor x = a["input"];
  const Tensor t = a["target"];
  Tensor losses = a.flag("log_input") ? exp(x) - t * x : x - t * log(x + a.number("eps"));
  if (!a.flag("full")) return losses;
  const Tensor stirling = t * log(t) - t + log(t * (2 * std::numbers::pi)) * 0.5;
  return losses + where(compare(t, Comparison::LessEqual, Tensor::number(1)), Tensor::number(0), stirling);
}

}  // namespace

void addLosses(AtenTable& table) {
  table.add("cross_entropy_loss", [](const Arguments& a) {
    return crossEntropy(a["self"], a["target"], classLossOf(a), a.number("label_smoothing", 0));
  });
  table.add({"nll_loss", "nll_loss2d", "nll_loss_nd"}, [](const Arguments& a) { return nllLoss(a).loss; });
  table.add({"nll_loss_forward", "nll_loss2d_forward"}, [](const Arguments& a) {
    const WeightedLoss result = nllLoss(a);
    return Tensors{result.loss, result.totalWeight};
  });

  table.add("mse_loss", reducing([](const Arguments& a) { return squaredError(a["self"], a["target"]); }));
  table.add("l1_loss", reducing([](const Arguments& a) { return smoothL1Loss(a["self"], a["target"], 0); }));
  table.add("smooth_l1_loss",
            reducing([](const Arguments& a) { return smoothL1Loss(a["self"], a["target"], a.number("beta", 1)); }));
  table.add("huber_loss",
            reducing([](const Arguments& a) { return huberLoss(a["self"], a["target"], a.number("delta", 1)); }));
  table.add("binary_cross_entropy", reducing([](const Arguments& a) {
              return binaryCrossEntropy(a["self"], a["target"], a.optionalTensor("weight"));
            }));
  table.add("binary_cross_entropy_with_logits", reducing([](const Arguments& a) {
              return binaryCrossEntropyWithLogits(a["self"], a["target"], a.optionalTensor("weight"),
                                                  a.optionalTensor("pos_weight"));
            }));
  table.add("kl_div", reducing([](const Arguments& a) {
              return klDivergence(a["self"], a["target"], a.flag("log_target", false));
            }));

  table.add("soft_margin_loss", reducing([](const Arguments& a) { return log1p(exp(-a["self"] * a["target"])); }));
  table.add("margin_ranking_loss", reducing(marginRanking));
  table.add("hinge_embedding_loss", reducing(hingeEmbedding));
  table.add("cosine_embedding_loss", reducing(cosineEmbedding));
  table.add("triplet_margin_loss", reducing(tripletMargin));
  table.add("poisson_nll_loss", reducing(poisson));
  table.add("cosine_similarity", cosineSimilarity);
  table.add("pairwise_distance", [](const Arguments& a) { return distance(a["x1"], a["x2"], a); });
}

}  // namespace hookscope::pt2
