"""Small Paddle layers that the tests, the fixtures and the bundled examples share."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.incubate.nn import FusedFeedForward, FusedMultiHeadAttention


def noise(*shape, seed=0):
    return paddle.to_tensor(np.random.default_rng(seed).standard_normal(shape, dtype=np.float32))


def built(kind, *args, **kwargs):
    """A layer in evaluation mode, with repeatable names and no weight at a plain 0 or 1."""
    with paddle.utils.unique_name.guard():
        paddle.seed(0)
        layer = kind(*args, **kwargs)
    for index, weight in enumerate(layer.parameters()):
        if weight.ndim == 1 and not weight.stop_gradient:
            weight.set_value(weight + 0.1 * noise(*weight.shape, seed=index))
    layer.eval()
    return layer


def tokens(rows=2, length=6, vocabulary=32):
    """Ids, and a mask that pads the end of every other row."""
    ids = np.random.default_rng(0).integers(1, vocabulary, (rows, length))
    mask = np.ones((rows, length), dtype=np.int64)
    mask[1::2, -2:] = 0
    return paddle.to_tensor(ids), paddle.to_tensor(mask)


class Add(nn.Layer):
    def forward(self, x, y):
        return x + y


class KeywordSum(nn.Layer):
    def __init__(self):
        super().__init__()
        self.net = Add()

    def forward(self, x, y):
        return self.net(x=x, y=y)


class Mlp(nn.Layer):
    def __init__(self, width=8, classes=3):
        super().__init__()
        self.first = nn.Linear(width, 2 * width)
        self.norm = nn.LayerNorm(2 * width)
        self.act = nn.Tanh()
        self.head = nn.Linear(2 * width, classes)

    def forward(self, x):
        return self.head(self.act(self.norm(self.first(x))))


class RmsNorm(nn.Layer):
    def __init__(self, width):
        super().__init__()
        self.weight = self.create_parameter([width], default_initializer=nn.initializer.Constant(1))

    def forward(self, hidden):
        dtype = hidden.dtype
        wide = hidden.astype("float32")
        wide = wide * paddle.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)
        return wide.astype(dtype) * self.weight


def rotate(x, cos, sin):
    first, second = paddle.chunk(x, 2, axis=-1)
    return x * cos + paddle.concat([-second, first], axis=-1) * sin


class LlamaAttention(nn.Layer):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.size = heads, width // heads
        self.q_proj = nn.Linear(width, width, bias_attr=False)
        self.k_proj = nn.Linear(width, width, bias_attr=False)
        self.v_proj = nn.Linear(width, width, bias_attr=False)
        self.o_proj = nn.Linear(width, width, bias_attr=False)

    def split(self, x):
        return x.reshape([0, 0, self.heads, self.size]).transpose([0, 2, 1, 3])

    def forward(self, hidden, attention_mask=None, rotation=None):
        q = rotate(self.split(self.q_proj(hidden)), *rotation)
        k = rotate(self.split(self.k_proj(hidden)), *rotation)
        scores = paddle.matmul(q, k, transpose_y=True) * self.size**-0.5 + attention_mask
        mixed = paddle.matmul(F.softmax(scores), self.split(self.v_proj(hidden)))
        return self.o_proj(mixed.transpose([0, 2, 1, 3]).flatten(2))


class LlamaLayer(nn.Layer):
    def __init__(self, width, heads):
        super().__init__()
        self.input_layernorm = RmsNorm(width)
        self.self_attn = LlamaAttention(width, heads)
        self.post_attention_layernorm = RmsNorm(width)
        self.gate_proj = nn.Linear(width, 2 * width, bias_attr=False)
        self.up_proj = nn.Linear(width, 2 * width, bias_attr=False)
        self.down_proj = nn.Linear(2 * width, width, bias_attr=False)

    def forward(self, hidden, attention_mask=None, rotation=None):
        normed = self.input_layernorm(hidden)
        hidden = hidden + self.self_attn(normed, attention_mask=attention_mask, rotation=rotation)
        normed = self.post_attention_layernorm(hidden)
        return hidden + self.down_proj(F.silu(self.gate_proj(normed)) * self.up_proj(normed))


class Llama(nn.Layer):
    def __init__(self, width=16, heads=2, depth=2, vocabulary=32, longest=16):
        super().__init__()
        self.embed_tokens = nn.Embedding(vocabulary, width)
        self.layers = nn.LayerList([LlamaLayer(width, heads) for _ in range(depth)])
        self.norm = RmsNorm(width)
        self.lm_head = nn.Linear(width, vocabulary, bias_attr=False)
        rates = 100.0 ** -np.linspace(0, 1, width // heads // 2, endpoint=False)
        angles = np.tile(np.outer(np.arange(longest), rates), 2).astype(np.float32)
        self.register_buffer("angles", paddle.to_tensor(angles), persistable=False)

    def forward(self, input_ids, attention_mask):
        length = input_ids.shape[1]
        seen = paddle.tril(paddle.ones([length, length])) * attention_mask.astype(
            "float32"
        ).unsqueeze([1, 2])
        mask = (seen - 1.0) * 1e4
        rotation = (self.angles[:length].cos(), self.angles[:length].sin())
        hidden = self.embed_tokens(input_ids)
        for layer in self.layers:
            hidden = layer(hidden, attention_mask=mask, rotation=rotation)
        return self.lm_head(self.norm(hidden))


class FusedLayer(nn.Layer):
    def __init__(self, width, heads):
        super().__init__()
        self.fused_attn = FusedMultiHeadAttention(width, heads, 0.0, 0.0)
        self.ffn = FusedFeedForward(width, 2 * width, 0.0, activation="gelu")

    def forward(self, hidden, src_mask):
        return self.ffn(self.fused_attn(hidden, attn_mask=src_mask))


class Bert(nn.Layer):
    """A classifier of token rows, of `nn.TransformerEncoderLayer` or of the two fused ops."""

    def __init__(self, fused=False, width=16, heads=2, depth=2, vocabulary=32, longest=16):
        super().__init__()
        self.word_embeddings = nn.Embedding(vocabulary, width)
        self.position_embeddings = nn.Embedding(longest, width)
        self.layer_norm = nn.LayerNorm(width)
        self.layers = nn.LayerList(
            FusedLayer(width, heads)
            if fused
            else nn.TransformerEncoderLayer(width, heads, 2 * width, 0.0, "gelu")
            for _ in range(depth)
        )
        self.pooler = nn.Linear(width, width)
        self.classifier = nn.Linear(width, 2)

    def forward(self, input_ids, attention_mask, labels=None):
        positions = paddle.cumsum(paddle.ones_like(input_ids), axis=1) - 1
        hidden = self.word_embeddings(input_ids) + self.position_embeddings(positions)
        hidden = self.layer_norm(hidden)
        mask = (attention_mask.unsqueeze([1, 2]).astype(self.pooler.weight.dtype) - 1.0) * 1e4
        for layer in self.layers:
            hidden = layer(hidden, src_mask=mask)
        logits = self.classifier(paddle.tanh(self.pooler(hidden[:, 0])))
        return logits if labels is None else (F.cross_entropy(logits, labels), logits)


def fused_weights(plain, heads=2):
    """A plain BERT's state dict, or its gradients, as the fused one lays it out."""
    renamed = {
        "self_attn.out_proj.weight": "fused_attn.linear_weight",
        "self_attn.out_proj.bias": "fused_attn.linear_bias",
        "norm1.weight": "fused_attn.ln_scale",
        "norm1.bias": "fused_attn.ln_bias",
        "linear1.weight": "ffn._linear1_weight",
        "linear1.bias": "ffn._linear1_bias",
        "linear2.weight": "ffn._linear2_weight",
        "linear2.bias": "ffn._linear2_bias",
        "norm2.weight": "ffn._ln2_scale",
        "norm2.bias": "ffn._ln2_bias",
    }
    fused = {name: np.array(w) for name, w in plain.items() if not name.startswith("layers.")}
    for layer in sorted({n.split(".")[1] for n in plain if n.startswith("layers.")}):
        at = f"layers.{layer}."
        fused |= {at + new: np.array(plain[at + old]) for old, new in renamed.items()}
        weights = np.stack([np.array(plain[f"{at}self_attn.{p}_proj.weight"]).T for p in "qkv"])
        biases = np.stack([np.array(plain[f"{at}self_attn.{p}_proj.bias"]) for p in "qkv"])
        fused[at + "fused_attn.qkv_weight"] = weights.reshape(3, heads, -1, weights.shape[-1])
        fused[at + "fused_attn.qkv_bias"] = biases.reshape(3, heads, -1)
    return fused


def fused_twin(plain, **sizes):
    twin = built(Bert, fused=True, **sizes)
    assert twin.set_state_dict(fused_weights(plain.state_dict())) == ([], [])
    return twin
