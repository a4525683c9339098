"""Small models with the numeric faults that users report, and sound ones that look like them.

Each fault lies in the module `fault`, between two plain layers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import nn

WIDTH = 16
ROWS = 8


class Step(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Around(nn.Module):
    def __init__(self, function, second=None):
        super().__init__()
        self.before = nn.Linear(WIDTH, WIDTH)
        self.fault = function if isinstance(function, nn.Module) else Step(function)
        self.second = Step(second) if second else None
        self.after = nn.Linear(WIDTH, 4)

    def forward(self, x):
        x = self.fault(self.before(x))
        return self.after(self.second(x) if self.second else x)


@dataclass
class Case:
    function: Callable
    kind: str | None = None  # None for a sound model.
    op: str = ""  # The type of the op that starts the fault, as PyTorch names it.
    dtype: str | None = "float16"
    policy: str = "cast-all"
    loss: str | None = None  # Valid in a session and, with torch's functions, in Python.
    most_ops: int | None = None  # Of the fix. None where there need be none.
    second: Callable | None = None
    formats: tuple = ("pt2",)
    warnings: list = field(default_factory=list)

    def build(self):
        torch.manual_seed(0)
        function = self.function() if isinstance(self.function, type) else self.function
        return Around(function, self.second).eval(), torch.randn(ROWS, WIDTH)


def rms_norm(x):
    x = x * 400
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)


def rms_norm_in_float32(x):
    wide = (x * 400).float()
    return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).type_as(x)


def attention_scaled_late(x):
    keys = x * 150
    return torch.softmax(keys @ keys.T / 20000, -1) @ x


def softmax_without_shift(x):
    weights = torch.exp(x + 12)
    return weights / weights.sum(-1, keepdim=True)


def softmax_denominator(x):
    weights = torch.exp(x * 0.5 + 9)
    return weights / weights.sum(-1, keepdim=True)


def variance_by_moments(x):
    x = x + 24
    mean = x.mean(-1, keepdim=True)
    return (x - mean) / torch.sqrt((x * x).mean(-1, keepdim=True) - mean * mean + 1e-5)


def running_mean(x):
    return torch.cumsum(x.abs() * 15000, -1) / 15000


def long_positions(x):
    positions = torch.arange(3001, 3001 + ROWS).unsqueeze(-1).type_as(x)
    return x * torch.sin(positions)


def positions_past_256(x):
    positions = torch.arange(301, 301 + ROWS).unsqueeze(-1).type_as(x)
    return x * torch.cos(positions)


def causal(rows):
    return torch.ones(rows, rows).tril() > 0


def large_mask_times_zero(x):
    penalty = (~causal(ROWS)).type_as(x) * -1e9
    first_is_padding = (torch.arange(ROWS) == 0).type_as(x) * -1e9
    return torch.softmax(x @ x.T + penalty + first_is_padding, -1) @ x


def two_masks_that_fit_alone(x):
    penalty = torch.ones_like(x[:, :ROWS]) * -40000
    return torch.softmax(x @ x.T * 0 + (penalty + penalty), -1) @ x


def masked_attention(x):
    return torch.softmax((x @ x.T).masked_fill(~causal(ROWS), -math.inf), -1) @ x


def masked_by_the_least_number(x):
    return torch.softmax((x @ x.T).masked_fill(~causal(ROWS), torch.finfo(x.dtype).min), -1) @ x


def row_without_keys(x):
    return (
        torch.softmax((x @ x.T).masked_fill(torch.ones(ROWS, ROWS).triu() > 0, -math.inf), -1) @ x
    )


def sum_of_losses(x):
    return x * ((x * 60).square().sum() / 131072)


def cross_entropy_on_sigmoid(x):
    return torch.log(1 - torch.sigmoid(x + 8)) / 8


def embedding_scale(x):
    return F.layer_norm(x * 2000 * math.sqrt(1024), (WIDTH,))


def tiny_epsilon(x):
    x = x * (torch.arange(ROWS) > 0).unsqueeze(-1)
    return x / (x.abs().sum(-1, keepdim=True) + 1e-9) * 8


def product_of_probabilities(x):
    return x * torch.log(torch.prod(torch.sigmoid(x - 1), -1, keepdim=True)) / 20


def soft_plus(x):
    return torch.log(1 + torch.exp(x * 8)) / 8


def norm_of_padding(x):
    x = x * (torch.arange(ROWS) > 0).unsqueeze(-1)
    return x + x.square().sum(-1, keepdim=True).sqrt()


def epsilon_under_root(x):
    x = x * (torch.arange(ROWS) > 0).unsqueeze(-1)
    return x + (x.square().sum(-1, keepdim=True) + 1e-12).sqrt()


def hard_choice(x):
    return F.one_hot(x.argmax(-1), WIDTH).type_as(x)


def masks_added_in_turn(x):
    penalty = torch.ones_like(x[:, :ROWS]) * -40000
    return torch.softmax(x @ x.T + penalty + penalty, -1) @ x


def entropy(x):
    chances = torch.softmax(x * 12, -1)
    return -chances * torch.log(chances)


def mean_over_no_tokens(x):
    mask = torch.ones_like(x).tril(-1)
    return x + (x * mask).sum(-1, keepdim=True) / mask.sum(-1, keepdim=True)


def gumbel_noise(x):
    return -torch.log(-torch.log(torch.sigmoid(x * 6).clamp(1e-7, 1 - 1e-7)))


def decay_masked_late(x):
    total = torch.cumsum(-x[:, 0].abs() * 60, 0)
    return (torch.exp(total[:, None] - total[None]) * causal(ROWS)) @ x


def positions_in_the_models_dtype(x):
    return x * torch.sin(torch.arange(3001, 3001 + ROWS).unsqueeze(-1).to(x.dtype))


def gelu_by_hand(x):
    x = x * 150
    return x * (1 + torch.tanh(0.79788456 * (x + 0.044715 * x.pow(3)))) / 300


class PositionsInFloat32(nn.Module):
    def forward(self, x):
        positions = torch.arange(3001, 3001 + ROWS).unsqueeze(-1).float()
        return x * torch.sin(positions).type_as(x)


class NoiseSchedule(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("betas", torch.linspace(1e-4, 2e-2, WIDTH))

    def forward(self, x):
        return x / torch.sqrt(1 - torch.cumprod(1 - self.betas, 0)) / 100


class LargeVariance(nn.BatchNorm1d):
    def __init__(self):
        super().__init__(WIDTH)
        self.running_var.fill_(9e4)

    def forward(self, x):
        return super().forward(x * 300)


class StoredMask(nn.Module):
    """It leaves the first row nothing to look at. ONNX stores it as it does a weight."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mask", torch.ones(ROWS, ROWS).tril(-1).log())

    def forward(self, x):
        return torch.softmax(x @ x.T + self.mask, -1) @ x


class BiasBeforeNorm(nn.Module):
    """The bias's true gradient is zero, and what is computed for it is noise."""

    def forward(self, x):
        return x - x.mean(0)


class DeepSigmoids(nn.Sequential):
    def __init__(self):
        super().__init__(
            *(layer for _ in range(8) for layer in (nn.Linear(WIDTH, WIDTH), nn.Sigmoid()))
        )


class GrowingStack(nn.Sequential):
    def __init__(self):
        super().__init__(*(nn.Linear(WIDTH, WIDTH) for _ in range(8)))
        for layer in self:
            layer.weight.data *= 10


class ForgetfulCell(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.RNN(WIDTH, WIDTH)
        self.cell.weight_hh_l0.data *= 0.2

    def forward(self, x):
        return self.cell(x.unsqueeze(1))[0][-1]


SQUARES = "mean(outputs[0] ** 2)"
BOTH = ("pt2", "onnx")

FAULTS = {
    "rms-norm-square": Case(rms_norm, "overflow", "pow", most_ops=4, formats=BOTH),
    "attention-logits": Case(attention_scaled_late, "overflow", "matmul", most_ops=2, formats=BOTH),
    "attention-logits-autocast": Case(
        attention_scaled_late, "overflow", "matmul", policy="torch-cpu", most_ops=1
    ),
    "softmax-without-shift": Case(softmax_without_shift, "overflow", "exp", most_ops=3),
    "softmax-denominator": Case(softmax_denominator, "overflow", "sum", most_ops=2),
    "variance-by-moments": Case(variance_by_moments, "precision-loss", "mean|mul", most_ops=8),
    "running-sum": Case(running_mean, "overflow", "cumsum", most_ops=2),
    "positions-past-2048": Case(long_positions, "precision-loss", "type_as", most_ops=2),
    "positions-past-256": Case(
        positions_past_256, "precision-loss", "type_as", "bfloat16", most_ops=2
    ),
    "large-mask-over-a-row": Case(large_mask_times_zero, "overflow", "mul", most_ops=6),
    "mask-added-twice": Case(two_masks_that_fit_alone, "overflow", "add", most_ops=3),
    "masks-added-in-turn": Case(masks_added_in_turn, "overflow", "add", most_ops=3),
    "stored-mask": Case(StoredMask, "invalid-value", "softmax", None, most_ops=0, formats=BOTH),
    "sum-of-losses": Case(sum_of_losses, "overflow", "sum", most_ops=2),
    "cross-entropy-on-sigmoid": Case(
        cross_entropy_on_sigmoid, "precision-loss", "sigmoid", most_ops=2
    ),
    "embedding-scale": Case(embedding_scale, "overflow", "mul", most_ops=2),
    "tiny-epsilon": Case(tiny_epsilon, "underflow", "add", most_ops=2),
    "product-of-probabilities": Case(product_of_probabilities, "underflow", "prod", most_ops=2),
    "entropy": Case(entropy, "underflow", "softmax", most_ops=2),
    "normalized-padding": Case(
        lambda x: F.normalize(x * (torch.arange(ROWS) > 0).unsqueeze(-1)),
        "underflow",
        "clamp_min",
        most_ops=3,
    ),
    "gumbel-noise": Case(gumbel_noise, "precision-loss", "sigmoid", most_ops=3),
    "noise-schedule": Case(NoiseSchedule, "precision-loss", "rsub", "bfloat16", most_ops=3),
    "running-variance": Case(LargeVariance, "overflow", "batch_norm", most_ops=1),
    "mean-over-no-tokens": Case(mean_over_no_tokens, "invalid-value", "div", None, most_ops=0),
    "decay-masked-late": Case(decay_masked_late, "invalid-value", "exp", None, most_ops=0),
    "two-faults": Case(rms_norm, "overflow", "pow", most_ops=4, second=soft_plus),
    "row-without-keys": Case(row_without_keys, "invalid-value", "softmax", None, most_ops=0),
    "log-of-relu": Case(lambda x: torch.log(F.relu(x)), "invalid-value", "log", None, most_ops=0),
    "exponential-past-float32": Case(lambda x: torch.exp(x * 90), "invalid-value", "exp", None),
    "root-at-zero": Case(
        norm_of_padding, "gradient-nan", "sqrt", None, loss=SQUARES, most_ops=0, formats=BOTH
    ),
    "arc-cosine-at-one": Case(
        lambda x: torch.acos(x.clamp(-1, 1) * 1 + x * 0), "gradient-nan", "acos", None, loss=SQUARES
    ),
    "power-at-zero": Case(
        lambda x: (x * (x > 0)) ** 0.5, "gradient-nan", "pow", None, loss=SQUARES, most_ops=0
    ),
    "where-drops-nan": Case(
        lambda x: torch.where(x > 0, x.sqrt(), 0),
        "gradient-nan",
        "sqrt",
        None,
        loss=SQUARES,
        most_ops=0,
    ),
    "epsilon-under-root": Case(epsilon_under_root, "underflow", "add", loss=SQUARES, most_ops=6),
    "detached": Case(lambda x: x.detach() * 2, "gradient-missing", "detach", None, loss=SQUARES),
    "hard-choice": Case(hard_choice, "gradient-missing", "argmax", None, loss=SQUARES),
    "saturated-sigmoid": Case(
        lambda x: torch.sigmoid(x + 30), "gradient-missing", "sigmoid", None, loss=SQUARES
    ),
    "dead-relu": Case(lambda x: F.relu(x - 30), "gradient-missing", "relu", None, loss=SQUARES),
    "tiny-loss": Case(
        torch.tanh, "gradient-underflow", "linear", loss=SQUARES + " * 1e-6", most_ops=0
    ),
    "huge-loss": Case(torch.tanh, "gradient-nan", "linear", loss=SQUARES + " * 1e7", most_ops=0),
}

SOUND = {
    "norm-in-float32": Case(rms_norm_in_float32),
    "positions-in-float32": Case(PositionsInFloat32),
    "infinite-mask": Case(masked_attention, loss=SQUARES),
    "least-number-mask": Case(masked_by_the_least_number),
    "least-number-mask-bfloat16": Case(masked_by_the_least_number, dtype="bfloat16"),
    "flushed-probabilities": Case(lambda x: torch.softmax(x * 9, -1)),
    "bias-before-norm": Case(BiasBeforeNorm, loss=SQUARES),
    "saturated-exponential": Case(lambda x: 1 / (1 + torch.exp(x * 9)), warnings=["overflow"]),
    "near-the-limit": Case(lambda x: x * 20000 / 20000, warnings=["headroom"]),
    "deep-sigmoids": Case(DeepSigmoids, dtype=None, loss=SQUARES, warnings=["gradient-vanishing"]),
    "growing-stack": Case(GrowingStack, dtype=None, loss=SQUARES, warnings=["gradient-exploding"]),
    "forgetful-cell": Case(
        ForgetfulCell, dtype=None, loss=SQUARES, warnings=["gradient-vanishing"]
    ),
}
