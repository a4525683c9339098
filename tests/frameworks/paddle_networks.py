"""Paddle networks with example inputs, for paddle_cases.py."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.vision import models


def noise(*shape, seed=0):
    return np.random.RandomState(seed).randn(*shape).astype("float32")


def tokens(batch, length, vocabulary):
    """The second row ends in padding."""
    ids = np.random.RandomState(0).randint(1, vocabulary, (batch, length)).astype("int64")
    ids[1:, length // 2 :] = 0
    return ids


class Bert(nn.Layer):
    """As PaddleNLP builds BERT and ERNIE: embeddings, nn.TransformerEncoder and a pooler."""

    def __init__(self, vocabulary, width, heads, layers):
        super().__init__()
        start = paddle.ParamAttr(initializer=nn.initializer.Normal(std=0.02))
        self.words = nn.Embedding(vocabulary, width, padding_idx=0, weight_attr=start)
        self.positions = nn.Embedding(64, width, weight_attr=start)
        self.types = nn.Embedding(2, width, weight_attr=start)
        self.norm = nn.LayerNorm(width, epsilon=1e-12)
        self.dropout = nn.Dropout(0.1)
        layer = nn.TransformerEncoderLayer(width, heads, 4 * width, activation="gelu")
        self.encoder = nn.TransformerEncoder(layer, layers)
        self.pooler = nn.Linear(width, width)

    def forward(self, input_ids):
        mask = paddle.unsqueeze((input_ids == 0).astype("float32") * -1e4, axis=[1, 2])
        ones = paddle.ones_like(input_ids)
        places = paddle.cumsum(ones, axis=-1) - ones
        x = self.words(input_ids) + self.positions(places) + self.types(paddle.zeros_like(ones))
        x = self.encoder(self.dropout(self.norm(x)), mask)
        return x, paddle.tanh(self.pooler(x[:, 0]))


class RmsNorm(nn.Layer):
    def __init__(self, width):
        super().__init__()
        self.weight = self.create_parameter([width])

    def forward(self, x):
        return (
            paddle.rsqrt(x.astype("float32").pow(2).mean(-1, keepdim=True) + 1e-6) * x * self.weight
        )


class DecoderLayer(nn.Layer):
    """Rotary positions, four query heads on two key heads, and a gated feed-forward."""

    def __init__(self, width):
        super().__init__()
        self.size = width // 4
        self.norm1, self.norm2 = RmsNorm(width), RmsNorm(width)
        self.qkv = nn.Linear(width, 2 * width, bias_attr=False)
        self.out = nn.Linear(width, width, bias_attr=False)
        self.up = nn.Linear(width, 4 * width, bias_attr=False)
        self.down = nn.Linear(2 * width, width, bias_attr=False)

    def rotate(self, x, angles):
        half = self.size // 2
        turned = paddle.concat([-x[..., half:], x[..., :half]], axis=-1)
        return x * angles.cos() + turned * angles.sin()

    def forward(self, x, angles, mask):
        heads = self.qkv(self.norm1(x)).reshape([0, 0, 8, self.size]).transpose([0, 2, 1, 3])
        q, k, v = paddle.split(heads, [4, 2, 2], axis=1)
        k = self.rotate(k, angles).unsqueeze(2).tile([1, 1, 2, 1, 1]).flatten(1, 2)
        v = paddle.repeat_interleave(v, 2, axis=1)
        scores = paddle.matmul(self.rotate(q, angles), k, transpose_y=True) / self.size**0.5
        context = paddle.matmul(F.softmax(scores + mask), v)
        x = x + self.out(context.transpose([0, 2, 1, 3]).flatten(2))
        gate, value = self.up(self.norm2(x)).chunk(2, axis=-1)
        return x + self.down(F.silu(gate) * value)


class Llama(nn.Layer):
    def __init__(self, vocabulary=40, width=16):
        super().__init__()
        self.embed = nn.Embedding(vocabulary, width)
        self.layers = nn.LayerList([DecoderLayer(width) for _ in range(2)])
        self.register_buffer("rates", 100.0 ** (-paddle.arange(0, 1, 8 / width, "float32")))

    def forward(self, input_ids):
        length = paddle.shape(input_ids)[1]
        angles = paddle.einsum("i,j->ij", paddle.arange(length).astype("float32"), self.rates)
        angles = paddle.concat([angles, angles], axis=-1)
        allowed = paddle.tril(paddle.ones([length, length], "bool"))
        mask = paddle.where(allowed, paddle.zeros([1]), paddle.full([1], -1e9))
        x = self.embed(input_ids)
        for layer in self.layers:
            x = layer(x, angles, mask)
        return paddle.matmul(x, self.embed.weight, transpose_y=True)


class Wrapped(nn.Layer):
    """Gives the input one name, whatever the layer calls it."""

    def __init__(self, core):
        super().__init__()
        self.core = core

    def forward(self, x):
        return self.core(x)


class WithLengths(Wrapped):
    def forward(self, x, lengths):
        return self.core(x, sequence_length=lengths)


class Translator(nn.Layer):
    def __init__(self):
        super().__init__()
        self.core = nn.Transformer(16, 2, 2, 2, 32, normalize_before=True)

    def forward(self, source, target):
        return self.core(source, target, tgt_mask=self.core.generate_square_subsequent_mask(4))


class Branching(nn.Layer):
    """The data chooses the branch, and how often the loop runs."""

    def __init__(self):
        super().__init__()
        self.first = nn.Linear(4, 4)
        self.branch = nn.Linear(4, 4)
        self.step = nn.Linear(4, 4)

    def forward(self, x):
        y = self.first(x)
        if paddle.mean(x) > 0:  # noqa: SIM108 (the statement is what is converted)
            y = self.branch(y)
        else:
            y = paddle.sin(y)
        while paddle.sum(paddle.abs(y)) < 40:
            y = y * 1.5 + paddle.tanh(self.step(y)) * 0.1
        return y


class Nested(nn.Layer):
    """A branch inside a loop, a list that grows, and a write into a tensor."""

    def __init__(self):
        super().__init__()
        self.step = nn.Linear(4, 4)

    def forward(self, x):
        total = paddle.zeros_like(x)
        rows = []
        for i in range(paddle.shape(x)[0]):
            x = paddle.tanh(self.step(x))
            if paddle.sum(x[i]) > 0:
                total = total + x
            rows.append(x)
        total[:, 0] = x[:, 1]
        return total, paddle.stack(rows)


class Stopped(nn.Layer):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(4, 4)

    def forward(self, x):
        y = self.inner(x)
        cut = paddle.sin(y)
        cut.stop_gradient = True
        return y * cut + y.detach() * x


def vision(make, size=64):
    def build():
        layer = make(num_classes=10)
        # Stored statistics that fit, as a trained model has. Else the signal dies out or explodes.
        for norm in layer.sublayers():
            norm._momentum = 0.0
        with paddle.no_grad():
            layer(paddle.to_tensor(noise(4, 3, size, size, seed=1)))
        return Wrapped(layer), {"x": noise(2, 3, size, size)}

    return build


def sequences(make):
    return lambda: (Wrapped(make()), {"x": noise(3, 5, 6)})


def padded_sequences(make):
    inputs = {"x": noise(3, 5, 6), "lengths": np.array([5, 2, 3], "int32")}
    return lambda: (WithLengths(make()), inputs)


FULL_SIZE = {
    "resnet50": vision(models.resnet50, 224),
    "resnet50_unit_statistics": lambda: (Wrapped(models.resnet50()), {"x": noise(2, 3, 224, 224)}),
    "mobilenet_v3": vision(models.mobilenet_v3_large, 224),
    "bert": lambda: (Bert(30522, 768, 12, 12), {"input_ids": tokens(2, 32, 30522)}),
    "bilstm": lambda: (Wrapped(nn.LSTM(64, 128, 2, "bidirect")), {"x": noise(4, 50, 64)}),
    "if_true_while": lambda: (Branching(), {"x": noise(2, 4) + 1}),
    "if_false_while": lambda: (Branching(), {"x": noise(2, 4) - 1}),
}

SMALL = {
    "bert": lambda: (Bert(40, 16, 2, 2), {"input_ids": tokens(2, 6, 40)}),
    "llama": lambda: (Llama(), {"input_ids": tokens(2, 6, 40)}),
    "transformer": lambda: (Translator(), {"source": noise(2, 5, 16), "target": noise(2, 4, 16)}),
    "bilstm": sequences(lambda: nn.LSTM(6, 4, 2, "bidirect")),
    "padded_bigru": padded_sequences(lambda: nn.GRU(6, 4, 2, "bidirect")),
    "simple_rnn": sequences(lambda: nn.SimpleRNN(6, 4, activation="relu", time_major=True)),
    "cell_loop": sequences(lambda: nn.RNN(nn.LSTMCell(6, 4))),
    "padded_cell_loops": padded_sequences(lambda: nn.BiRNN(nn.GRUCell(6, 4), nn.GRUCell(6, 4))),
    "if_true_while": FULL_SIZE["if_true_while"],
    "if_false_while": FULL_SIZE["if_false_while"],
    "nested": lambda: (Nested(), {"x": noise(4, 4)}),
    "stop_gradient": lambda: (Stopped(), {"x": noise(2, 4)}),
}

VISION = {
    "lenet": lambda: (Wrapped(models.LeNet()), {"x": noise(2, 1, 28, 28)}),
    "alexnet": vision(models.alexnet, 224),
    "vgg11": vision(models.vgg11, 32),
    "resnext50": vision(models.resnext50_32x4d),
    "mobilenet_v1": vision(models.mobilenet_v1),
    "mobilenet_v2": vision(models.mobilenet_v2),
    "mobilenet_v3_small": vision(models.mobilenet_v3_small),
    "densenet121": vision(models.densenet121),
    "googlenet": vision(models.googlenet, 224),
    "inception_v3": vision(models.inception_v3, 107),
    "shufflenet_v2": vision(models.shufflenet_v2_swish),
    "squeezenet": vision(models.squeezenet1_1),
}

GROUPS = {"full-size": FULL_SIZE, "small": SMALL, "vision": VISION}
