#include <cmath>

#include "core/base/error.h"
#include "core/formats/paddle/families.h"
#include "core/graph/composite.h"
#include "core/ops/activations.h"
#include "core/ops/create.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/normalization.h"
#include "core/ops/rearrange.h"
#include "core/ops/softmax.h"

namespace hookscope::paddle {
namespace {

/// The inner ops that the two fused layers share. Their parameters name the fused op's arguments.
class FusedBody {
 public:
  FusedBody(Node& node, const std::string& canonical, GraphBuilder& builder)
      : body_(node, canonical, builder),
        normsFirst_(attributeOf(node, "pre_layer_norm", false)),
        addsResidual_(attributeOf(node, "add_residual", true)) {}

  CompositeBuilder* operator->() { return &body_; }

  ValueId begin(const char* scale, const char* bias, const char* epsilon) {
    return normsFirst_ ? layerNorm(body_.input("x"), scale, bias, epsilon) : body_.input("x");
  }

  void end(ValueId x, const char* scale, const char* bias, const char* epsilon) {
    const auto add = [](const Arguments& a) { return Tensors{a["x"] + a["y"]}; };
    if (addsResidual_) x = body_.add("residual", "add", add, {{"x", body_.input("x")}, {"y", x}});
    body_.finish({normsFirst_ ? x : layerNorm(x, scale, bias, epsilon)});
  }

  ValueId linear(const std::string& name, ValueId x) {
    const auto run = [](const Arguments& a) {
      if (a.composite().integer("ring_id", -1) != -1)
        fail("it is one shard of a tensor-parallel layer, which cannot run alone");
      return Tensors{ops::matmulAdd(a["x"], a["weight"], a.optionalTensor("bias"))};
    };
    return body_.add(name, "linear", run,
                     {{"x", x}, {"weight", body_.input(name + "_weight")}, {"bias", body_.input(name + "_bias")}});
  }

  ValueId dropout(const std::string& name, ValueId x, const char* rate) {
    const auto run = [mode = name + "_implementation", rate](const Arguments& a) {
      const Arguments& fused = a.composite();
      return Tensors{dropoutInMode(a["x"], fused.number(rate, 0.5), fused.text(mode, "downgrade_in_infer"),
                                   fused.flag("is_test", false), a.seed())};
    };
    return body_.add(name, "dropout", run, {{"x", x}});
  }

 private:
  ValueId layerNorm(ValueId x, const char* scale, const char* bias, const char* epsilon) {
    const auto run = [epsilon](const Arguments& a) {
      return Tensors{ops::layerNorm(a["x"], {a["x"].size(-1)}, a.optionalTensor("scale"), a.optionalTensor("bias"),
                                    a.composite().number(epsilon, 1e-5))
                         .values};
    };
    return body_.add("layer_norm", "layer_norm", run,
                     {{"x", x}, {"scale", body_.input(scale)}, {"bias", body_.input(bias)}});
  }

  CompositeBuilder body_;
  bool normsFirst_;
  bool addsResidual_;
};

/// Queries, keys and values as [3, batch, heads, steps, head size].
Tensors projectQkv(const Arguments& a) {
  const Tensor x = a["x"];
  const Tensor weight = a["weight"];
  const bool isMatrix = a.composite().flag("transpose_qkv_wb", false);
  const Tensor bias = a.has("bias") ? ops::flatten(a["bias"]) : Tensor();
  const Tensor qkv = isMatrix ? ops::matmulAdd(x, weight, bias) : ops::linear(x, ops::flatten(weight, 0, -2), bias);
  const int64_t heads = isMatrix ? a.composite().integer("num_heads") : weight.size(1);
  return {ops::permute(ops::reshape(qkv, {x.size(0), x.size(1), 3, heads, -1}), {2, 0, 3, 1, 4})};
}

/// The keys (1) or the values (2), after those of earlier steps.
Tensor withPast(const Arguments& a, int64_t part) {
  const Tensor present = ops::select(a["qkv"], 0, part);
  return a.has("cache") ? ops::concat({ops::select(a["cache"].detached(), 0, part - 1), present}, 2) : present;
}

Tensors attentionScores(const Arguments& a) {
  const Tensor queries = ops::select(a["qkv"], 0, 0);
  const double scale = 1 / std::sqrt(static_cast<double>(queries.size(-1)));
  return {ops::matmul(queries * scale, ops::transpose(withPast(a, 1), -1, -2))};
}

Tensors attentionContext(const Arguments& a) {
  return {ops::flatten(ops::transpose(ops::matmul(a["weights"], withPast(a, 2)), 1, 2), 2)};
}

void expandFusedAttention(Node& node, GraphBuilder& builder) {
  FusedBody body(node, "fused_attention", builder);
  const ValueId cache = body->input("cache_kv");
  ValueId x = body.begin("ln_scale", "ln_bias", "epsilon");
  const ValueId qkv = body->add("qkv", "linear", projectQkv,
                                {{"x", x}, {"weight", body->input("qkv_weight")}, {"bias", body->input("qkv_bias")}});
  x = body->add("scores", "matmul", attentionScores, {{"qkv", qkv}, {"cache", cache}});
  if (const ValueId mask = body->input("src_mask"); mask != kNone) {
    // Paddle gives the mask no gradient.
    const auto addMask = [](const Arguments& a) { return Tensors{a["scores"] + a["mask"].detached()}; };
    x = body->add("mask", "add", addMask, {{"scores", x}, {"mask", mask}});
  }
  x = body->add("softmax", "softmax", [](const Arguments& a) { return Tensors{ops::softmax(a["x"], -1)}; }, {{"x", x}});
  x = body.dropout("attn_dropout", x, "attn_dropout_rate");
  x = body->add("context", "matmul", attentionContext, {{"weights", x}, {"qkv", qkv}, {"cache", cache}});
  x = body.dropout("dropout", body.linear("out_linear", x), "dropout_rate");
  body.end(x, "ln_scale_2", "ln_bias_2", "ln_epsilon");
}

/// From [batch, steps, own heads, size] to [batch, heads, steps, size].
Tensor byHead(const Tensor& x, int64_t heads) { return repeatHeads(ops::transpose(x, 1, 2), heads); }

Tensors flashScores(const Arguments& a) {
  const Tensor queries = ops::transpose(a["q"], 1, 2) * (1 / std::sqrt(static_cast<double>(a["q"].size(-1))));
  Tensor scores = ops::matmul(queries, ops::transpose(byHead(a["k"], queries.size(1)), -1, -2));
  if (a.has("mask")) scores = scores + a["mask"].detached();
  if (!a.composite().flag("causal", false)) return {scores};
  // The last query sees all keys.
  const Shape shape = {scores.size(-2), scores.size(-1)};
  return {scores + ops::upperTriangle(ops::full(shape, -HUGE_VAL, scores.dtype()), shape[1] - shape[0] + 1)};
}

Tensors flashContext(const Arguments& a) {
  const Arguments& attention = a.composite();
  const Tensor weights = dropoutInMode(a["weights"], attention.number("dropout", 0), "upscale_in_train",
                                       attention.flag("is_test", false), a.seed());
  return {ops::transpose(ops::matmul(weights, byHead(a["v"], weights.size(1))), 1, 2)};
}

/// What a GPU build writes for `scaled_dot_product_attention`.
void expandFlashAttention(Node& node, GraphBuilder& builder) {
  CompositeBuilder body(node, "scaled_dot_product_attention", builder);
  ValueId x = body.add("scores", "matmul", flashScores,
                       {{"q", body.input("q")}, {"k", body.input("k")}, {"mask", body.input("attn_mask")}});
  x = body.add("softmax", "softmax", [](const Arguments& a) { return Tensors{ops::safeSoftmax(a["x"], -1)}; },
               {{"x", x}});
  body.finish({body.add("context", "matmul", flashContext, {{"weights", x}, {"v", body.input("v")}})});
}

void expandFusedFeedForward(Node& node, GraphBuilder& builder) {
  const auto method = attributeOf<std::string>(node, "act_method", "gelu");
  if (method != "relu" && method != "gelu") fail("its activation \"{}\" is neither relu nor gelu", method);
  const auto activate = [apply = method == "relu" ? ops::relu : ops::gelu](const Arguments& a) {
    return Tensors{apply(a["x"])};
  };
  FusedBody body(node, "fused_feedforward", builder);
  ValueId x = body.linear("linear1", body.begin("ln1_scale", "ln1_bias", "ln1_epsilon"));
  x = body.dropout("dropout1", body->add("activation", method, activate, {{"x", x}}), "dropout1_prob");
  x = body.dropout("dropout2", body.linear("linear2", x), "dropout2_prob");
  body.end(x, "ln2_scale", "ln2_bias", "ln2_epsilon");
}

}  // namespace

void addFusedOps(OpTable& table) {
  table.addComposite("flash_attn q k v fixed_seed_offset attn_mask >out", expandFlashAttention);
  table.addComposite(
      "fused_attention x ln_scale ln_bias qkv_weight=QKVW qkv_bias cache_kv src_mask out_linear_weight=OutLinearW "
      "out_linear_bias ln_scale_2=Ln2Scale ln_bias_2=Ln2Bias >Y@19",
      expandFusedAttention);
  table.addComposite(
      "fused_feedforward x seed1=Dropout1Seed seed2=Dropout2Seed linear1_weight linear1_bias linear2_weight "
      "linear2_bias "
      "ln1_scale ln1_bias ln2_scale ln2_bias .dropout1_prob=dropout1_rate .dropout2_prob=dropout2_rate",
      expandFusedFeedForward);
}

}  // namespace hookscope::paddle
