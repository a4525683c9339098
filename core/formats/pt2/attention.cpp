#include "core/formats/pt2/attention.h"

#include <cmath>
#include <limits>

#include "core/formats/common_ops.h"
#include "core/graph/composite.h"
#include "core/ops/create.h"
#include "core/ops/dropout.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/softmax.h"

namespace hookscope::pt2 {
namespace {

Tensor withHeadsOf(const Tensor& like, const Tensor& shared, const Arguments& attention) {
  return attention.flag("enable_gqa", false) ? repeatHeads(shared, like.size(-3)) : shared;
}

Tensors scores(const Arguments& a) {
  const Tensor query = a["query"];
  const double scale = a.composite().number("scale", 1 / std::sqrt(static_cast<double>(query.size(-1))));
  return {ops::matmul(query * scale, ops::transpose(withHeadsOf(query, a["key"], a.composite()), -1, -2))};
}

/// A mask is added, as PyTorch does it, so that a NaN under it stays one.
Tensor addMask(const Tensor& scores, const Tensor& mask) {
  if (mask.dtype() != DType::Bool) return ops::add(scores, mask);
  const Tensor blocked = ops::full({}, -std::numeric_limits<double>::infinity(), scores.dtype());
  return ops::add(scores, ops::where(mask, ops::zeros({}, scores.dtype()), blocked));
}

Tensors mask(const Arguments& a) {
  Tensor result = a["scores"];
  if (a.composite().flag("is_causal", false)) {
    result = addMask(result, ops::compare(ops::positions({result.size(-2), 1}), ops::Comparison::GreaterEqual,
                                          ops::positions({result.size(-1)})));
  }
  // A hook can hand a mask to an op that was exported without one.
  const Tensor given = a.has("mask") ? a["mask"] : a.composite().optionalTensor("attn_mask");
  return {given.defined() ? addMask(result, given) : result};
}

Tensors softmax(const Arguments& a) { return {ops::safeSoftmax(a["scores"], -1)}; }

Tensors context(const Arguments& a) {
  const double rate = a.composite().number("dropout_p", 0.0);
  const Tensor weights = rate > 0 ? ops::dropout(a["weights"], rate, a.seed()) : a["weights"];
  return {ops::matmul(weights, withHeadsOf(weights, a["value"], a.composite()))};
}

}  // namespace

void expandAttention(Node& node, GraphBuilder& builder) {
  CompositeBuilder body(node, "scaled_dot_product_attention", builder);
  ValueId value = body.add("scores", "matmul", scores, {{"query", body.input("query")}, {"key", body.input("key")}});
  value = body.add("mask", "add", mask, {{"scores", value}, {"mask", body.input("attn_mask")}});
  value = body.add("softmax", "softmax", softmax, {{"scores", value}});
  body.finish({body.add("context", "matmul", context, {{"weights", value}, {"value", body.input("value")}})});
}

}  // namespace hookscope::pt2
