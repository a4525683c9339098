#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/formats/onnx/families.h"
#include "core/graph/composite.h"
#include "core/ops/create.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/matmul.h"
#include "core/ops/padding.h"
#include "core/ops/selection.h"
#include "core/ops/softmax.h"

namespace hookscope::onnx {
namespace {

constexpr double kBlocked = -std::numeric_limits<double>::infinity();

/// [batch, steps, heads × size] to [batch, heads, steps, size].
Tensor splitHeads(const Tensor& x, int64_t heads) {
  withRank(x, 3, "an input");
  if (heads < 1 || x.size(2) % heads != 0) fail("shape {} cannot be split into {} heads", toString(x.shape()), heads);
  return ops::transpose(ops::reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 1, 2);
}

Tensor mergeHeads(const Tensor& x) { return ops::flatten(ops::transpose(x, 1, 2), 2); }

Tensor after(const Tensor& past, const Tensor& x) { return past.defined() ? ops::concat({past, x}, 2) : x; }

Tensor perRow(const Tensor& values) { return ops::reshape(values, {-1, 1, 1, 1}); }

/// What every form of attention comes down to. The tensors are [batch, heads, steps, size].
struct Heads {
  Tensor query;
  Tensor key;
  Tensor value;
  Tensor bias = Tensor::number(0);  ///< Added to the scores.

  Tensor keyPositions() const { return ops::positions({key.size(2)}); }
  Tensor queryPositions() const { return ops::positions({query.size(2), 1}); }
  void allowOnly(const Tensor& isVisible, double otherwise = kBlocked) {
    bias = bias + ops::where(isVisible, ops::zeros({}, query.dtype()), ops::full({}, otherwise, query.dtype()));
  }
  void hideFuture(const Tensor& pastLength) {
    allowOnly(ops::compare(keyPositions(), Comparison::LessEqual, queryPositions() + pastLength));
  }
};

/// `a` has the tensors, and `settings` the attributes as hooks left them.
using Prepare = Heads (*)(const Arguments& a, const Arguments& settings);

Heads prepareStandard(const Arguments& a, const Arguments& settings) {
  const auto headsOf = [&](const char* name, const char* count) {
    return a[name].rank() == 3 ? splitHeads(a[name], settings.integer(count)) : withRank(a[name], 4, name);
  };
  const Tensor past = a.optionalTensor("past_key");
  Heads heads{headsOf("Q", "q_num_heads"), after(past, headsOf("K", "kv_num_heads")),
              after(a.optionalTensor("past_value"), headsOf("V", "kv_num_heads"))};
  if (const Tensor mask = a.optionalTensor("attn_mask"); mask.defined()) {
    const std::vector<ops::Margin> missing{{0, std::max<int64_t>(heads.key.size(2) - mask.size(-1), 0)}};
    if (mask.dtype() == DType::Bool) {
      heads.allowOnly(ops::pad(mask, missing));
    } else {
      heads.bias =
          ops::pad(ops::cast(mask, heads.query.dtype()), missing, ops::PadMode::Constant, Tensor::number(kBlocked));
    }
  }
  if (settings.flag("is_causal", false)) heads.hideFuture(Tensor::integer(past.defined() ? past.size(2) : 0));
  if (a.has("nonpad_kv_seqlen"))
    heads.allowOnly(ops::compare(heads.keyPositions(), Comparison::Less, perRow(a["nonpad_kv_seqlen"])));
  return heads;
}

/// ONNX Runtime's masks are lengths, ends and then starts, or ones and zeros.
void applyRuntimeMasks(Heads& heads, const Arguments& a, const Arguments& settings, int64_t pastLength) {
  const int64_t batch = heads.query.size(0);
  const double filter = settings.number("mask_filter_value", -10000.0);
  if (const Tensor mask = a.optionalTensor("mask"); mask.defined() && mask.rank() == 1) {
    if (mask.count() != batch && mask.count() != 2 * batch) unsupported("a mask of cumulative lengths");
    Tensor isVisible = ops::compare(heads.keyPositions(), Comparison::Less, perRow(ops::narrow(mask, 0, 0, batch)));
    if (mask.count() > batch) {
      isVisible = ops::bitwiseAnd(isVisible, ops::compare(heads.keyPositions(), Comparison::GreaterEqual,
                                                          perRow(ops::narrow(mask, 0, batch, batch))));
    }
    heads.allowOnly(isVisible, filter);
  } else if (mask.defined()) {
    if (mask.rank() > 3) unsupported("a mask of four axes");
    heads.allowOnly(
        ops::compare(ops::reshape(mask, {mask.size(0), 1, -1, mask.size(-1)}), Comparison::Greater, Tensor::integer(0)),
        filter);
  }
  if (a.has("attention_bias")) heads.bias = heads.bias + a["attention_bias"];
  if (settings.flag("unidirectional", false) && heads.query.size(2) > 1) heads.hideFuture(Tensor::integer(pastLength));
}

Heads prepareProjected(const Arguments& a, const Arguments& settings) {
  if (settings.flag("do_rotary", false) || settings.flag("past_present_share_buffer", false))
    unsupported("do_rotary or past_present_share_buffer");
  const Tensor all = ops::matmulAdd(a["input"], a["weights"], a.optionalTensor("bias"));
  const Tensors parts = ops::split(all, -1, settings.ints("qkv_hidden_sizes", Ints(3, all.size(-1) / 3)));
  if (parts.size() != 3) fail("qkv_hidden_sizes must hold 3 sizes");
  const int64_t count = settings.integer("num_heads");
  const auto past = [&](int64_t which) { return a.has("past") ? ops::select(a["past"], 0, which) : Tensor(); };
  Heads heads{splitHeads(parts[0], count), after(past(0), splitHeads(parts[1], count)),
              after(past(1), splitHeads(parts[2], count))};
  applyRuntimeMasks(heads, a, settings, heads.key.size(2) - heads.query.size(2));
  return heads;
}

Heads prepareMultiHead(const Arguments& a, const Arguments& settings) {
  if (a.has("past_sequence_length") || a.has("cache_indirection")) unsupported("a cache that past and present share");
  Tensors parts{a["query"], a.optionalTensor("key"), a.optionalTensor("value")};
  // A fifth axis packs this input and those after it.
  for (int first = 0; first < 2; ++first) {
    const Tensor packed = parts[first];
    for (int i = first; i < 3 && packed.defined() && packed.rank() == 5; ++i)
      parts[i] = ops::flatten(ops::select(packed, 3, i - first), 2);
  }
  int64_t offset = 0;
  for (Tensor& part : parts) {
    if (!part.defined()) fail("it lacks a key or a value");
    if (part.rank() == 4) continue;
    const int64_t size = part.size(-1);
    part = splitHeads(a.has("bias") ? part + ops::narrow(a["bias"], 0, offset, size) : part,
                      settings.integer("num_heads"));
    offset += size;
  }
  Heads heads{parts[0], after(a.optionalTensor("past_key"), parts[1]), after(a.optionalTensor("past_value"), parts[2])};
  applyRuntimeMasks(heads, a, settings, heads.key.size(2) - parts[1].size(2));
  return heads;
}

/// Turns pairs among the first features of [batch, heads, steps, size]. The waves are [batch, steps, pairs].
Tensor rotate(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool isInterleaved) {
  const int64_t pairs = cosines.size(-1);
  const auto half = [&](int64_t which) {
    return isInterleaved ? ops::slice(x, -1, which, 2 * pairs, 2) : ops::narrow(x, -1, which * pairs, pairs);
  };
  const Tensor c = ops::unsqueeze(cosines, -3);
  const Tensor s = ops::unsqueeze(sines, -3);
  const Tensor turned =
      ops::flatten(ops::stack({half(0) * c - half(1) * s, half(0) * s + half(1) * c}, isInterleaved ? -1 : -2), -2);
  return ops::concat({turned, ops::narrow(x, -1, 2 * pairs, x.size(-1) - 2 * pairs)}, -1);
}

Tensor rotateAt(const Arguments& a, const Tensor& x, const Tensor& positions, bool isInterleaved) {
  const auto waves = [&](const char* name) {
    return positions.defined() ? ops::embedding(a[name], positions) : a[name];
  };
  return rotate(x, waves("cos_cache"), waves("sin_cache"), isInterleaved);
}

Tensor rotaryEmbedding(const Arguments& a, bool isRuntimes) {
  const Tensor given = a["input"];
  int64_t count = a.integer("num_heads", 0);
  if (isRuntimes && count == 0) count = given.size(-1) / std::max<int64_t>(2 * a["cos_cache"].size(-1), 1);
  const Tensor x = given.rank() == 3 ? splitHeads(given, count) : withRank(given, 4, "input");
  if (a.flag("is_packed_batching", false)) unsupported("is_packed_batching");
  const int64_t turned = a.integer("rotary_embedding_dim", 0);
  if ((turned > 0 ? turned : x.size(3)) != 2 * a["cos_cache"].size(-1) && !(isRuntimes && turned == 0)) {
    fail("a cache of shape {} does not fit the features to be turned", toString(a["cos_cache"].shape()));
  }
  Tensor positions = a.optionalTensor("position_ids");
  if (isRuntimes && positions.defined() && positions.rank() < 2) positions = positions + ops::positions({x.size(2)});
  const Tensor result = rotateAt(a, x, positions, a.flag("interleaved", false));
  return given.rank() == 3 ? mergeHeads(result) : result;
}

/// Each row's new steps follow its own past in a cache of one length.
Tensor cacheWith(const Tensor& past, const Tensor& x, const Tensor& pastLengths, int64_t length) {
  Tensor cache = ops::zeros({x.size(0), x.size(1), length, x.size(3)}, x.dtype());
  if (past.defined()) {
    const Tensor isKept = ops::compare(ops::positions({length, 1}), Comparison::Less, pastLengths);
    cache = ops::where(isKept, ops::pad(past, {{0, length - past.size(2)}, {}}), cache);
  }
  const Tensor places = ops::expand(ops::positions({x.size(2), 1}) + pastLengths, x.shape());
  return ops::put(cache, ops::Selection::alongAxis(cache.shape(), 2, places), x, ops::Combine::Replace);
}

Heads prepareGrouped(const Arguments& a, const Arguments& settings) {
  constexpr size_t kKnownInputs = 11;
  for (size_t i = kKnownInputs; i < a.inputCount(); ++i) {
    if (a.optionalInput(i).defined()) unsupported("a head sink, a quantized cache or norms inside this op");
  }
  if (settings.integer("smooth_softmax", 0) > 0) unsupported("smooth_softmax");
  const int64_t count = sizeIn(settings, "num_heads");
  const int64_t shared = sizeIn(settings, "kv_num_heads");
  Tensors parts = a.has("key") ? Tensors{splitHeads(a["query"], count), splitHeads(a["key"], shared),
                                         splitHeads(a["value"], shared)}
                               : ops::split(splitHeads(a["query"], count + 2 * shared), 1, {count, shared, shared});
  const int64_t steps = parts[0].size(2);
  const int64_t total = a.integer("total_sequence_length");
  const Tensor lengths = perRow(ops::cast(a["seqlens_k"], DType::Int64)) + Tensor::integer(1);
  const Tensor pastLengths = steps == total ? ops::zerosLike(lengths) : lengths - Tensor::integer(steps);
  if (settings.flag("do_rotary", false)) {
    const Tensor positions =
        a.has("position_ids") ? a["position_ids"] : ops::reshape(pastLengths, {-1, 1}) + ops::positions({steps});
    for (int i = 0; i < 2; ++i) parts[i] = rotateAt(a, parts[i], positions, settings.flag("rotary_interleaved", false));
  }
  const int64_t length = std::max(total, a.has("past_key") ? a["past_key"].size(2) : 0);
  Heads heads{parts[0], cacheWith(a.optionalTensor("past_key"), parts[1], pastLengths, length),
              cacheWith(a.optionalTensor("past_value"), parts[2], pastLengths, length)};
  heads.hideFuture(pastLengths);
  heads.allowOnly(ops::compare(heads.keyPositions(), Comparison::Less, lengths));
  if (const int64_t window = settings.integer("local_window_size", -1); window >= 0) {
    heads.allowOnly(ops::compare(heads.keyPositions() + Tensor::integer(window), Comparison::Greater,
                                 heads.queryPositions() + pastLengths));
  }
  if (a.has("attention_bias"))
    heads.bias = heads.bias + ops::pad(a["attention_bias"], {{0, length - a["attention_bias"].size(-1)}});
  return heads;
}

Tensor capped(const Tensor& scores, const Arguments& settings) {
  const double cap = settings.number("softcap", 0.0);
  return cap > 0 ? ops::tanh(scores / cap) * cap : scores;
}

Tensors scores(const Arguments& a) {
  const Tensor query = a["query"];
  const double given = a.composite().number("scale", 0.0);
  const double scale = given != 0 ? given : 1 / std::sqrt(static_cast<double>(query.size(-1)));
  return {ops::matmul(query * scale, ops::transpose(repeatHeads(a["key"], query.size(1)), -1, -2))};
}

Tensors mask(const Arguments& a) { return {capped(a["scores"], a.composite()) + a["mask"]}; }

/// The standard op caps the scores after the mask is added. What the mask hides stays hidden.
Tensors maskThenCap(const Arguments& a) {
  const Tensor sum = a["scores"] + a["mask"];
  if (a.composite().number("softcap", 0.0) <= 0) return {sum};
  constexpr double kHiding = -10000;
  const Tensor isHidden = ops::compare(a["mask"], Comparison::LessEqual, Tensor::number(kHiding));
  return {ops::where(isHidden, sum, capped(sum, a.composite()))};
}

Tensors softmax(const Arguments& a) { return {ops::safeSoftmax(a["scores"], -1)}; }

Tensors context(const Arguments& a) {
  return {ops::matmul(a["weights"], repeatHeads(a["value"], a["weights"].size(1)))};
}

/// Their inputs are the context, key, value, scores, bias, masked scores and weights.
Tensors standardResults(const Arguments& a) {
  const int64_t stage = a.composite().integer("qk_matmul_output_mode", 0);
  const Tensor shown = stage == 1 ? a.input(3) + a.input(4) : a.input(stage == 0 ? 3 : (stage == 2 ? 5 : 6));
  return {a.composite()["Q"].rank() == 3 ? mergeHeads(a.input(0)) : a.input(0), a.input(1), a.input(2), shown};
}

Tensors runtimeResults(const Arguments& a) { return {mergeHeads(a.input(0)), a.input(1), a.input(2)}; }

Tensors resultsWithOneCache(const Arguments& a) {
  const bool stacks = a.input(1).shape() == a.input(2).shape();
  return {mergeHeads(a.input(0)), stacks ? ops::stack({a.input(1), a.input(2)}, 0) : Tensor()};
}

template <Prepare kPrepare, Tensors (*kMask)(const Arguments&), Tensors (*kResults)(const Arguments&)>
void expand(Node& node, GraphBuilder& builder) {
  CompositeBuilder body(node, "scaled_dot_product_attention", builder);
  const auto prepare = [](const Arguments& a) {
    const Heads heads = kPrepare(a, a.composite());
    return Tensors{heads.query, heads.key, heads.value, heads.bias};
  };
  const std::vector<ValueId> heads = body.addHidden(prepare, body.args(), 4);
  const ValueId raw = body.add("scores", "matmul", scores, {{"query", heads[0]}, {"key", heads[1]}});
  const ValueId masked = body.add("mask", "add", kMask, {{"scores", raw}, {"mask", heads[3]}});
  const ValueId weights = body.add("softmax", "softmax", softmax, {{"scores", masked}});
  const ValueId mixed = body.add("context", "matmul", context, {{"weights", weights}, {"value", heads[2]}});
  body.finish(body.addHidden(kResults, Operand::listOf({mixed, heads[1], heads[2], raw, heads[3], masked, weights}),
                             node.outputs.size()));
}

}  // namespace

void addAttentionOps(OpTable& table) {
  table.addComposite("Attention", "Q K V attn_mask past_key past_value nonpad_kv_seqlen",
                     expand<prepareStandard, maskThenCap, standardResults>);
  table.addComposite("com.microsoft.Attention", "input weights bias mask past attention_bias past_sequence_length",
                     expand<prepareProjected, mask, resultsWithOneCache>);
  table.addComposite(
      "com.microsoft.MultiHeadAttention",
      "query key value bias mask attention_bias past_key past_value past_sequence_length cache_indirection",
      expand<prepareMultiHead, mask, runtimeResults>);
  table.addComposite("com.microsoft.GroupQueryAttention",
                     "query key value past_key past_value seqlens_k total_sequence_length cos_cache sin_cache "
                     "position_ids attention_bias",
                     expand<prepareGrouped, mask, runtimeResults>);
  table.add("RotaryEmbedding", "rotary_embedding", "input cos_cache sin_cache position_ids",
            [](const Arguments& a) { return rotaryEmbedding(a, false); });
  table.add("com.microsoft.RotaryEmbedding", "rotary_embedding", "input position_ids cos_cache sin_cache",
            [](const Arguments& a) { return rotaryEmbedding(a, true); });
}

}  // namespace hookscope::onnx
