"""Element-wise ops, reductions, layout, indexing, creation and sizes, against eager PyTorch."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import application
from op_harness import Case, comparison_test, integers, normal, uniform

aten = torch.ops.aten
INF, NAN = math.inf, math.nan


def t(*values, dtype=None):
    return torch.tensor(values, dtype=dtype)


def each(names, *inputs, arguments=(), **options):
    """One case for each ATen op, called by its own name so that aliases reach the file."""

    def call(name):
        return lambda *tensors: getattr(aten, name)(*tensors, *arguments)

    return [Case(name, call(name), *inputs, **options) for name in names.split()]


def renamed(suffix, cases):
    for case in cases:
        case.name += f"-{suffix}"
    return cases


def changed(write):
    """A function that writes into a copy of its first input, and returns that copy."""

    def function(x, *others):
        copy = x.clone()
        write(copy, *others)
        return copy

    return function


X = normal(3, 4)
Y = normal(3, 4)
ROW = normal(4)
CUBE = normal(2, 3, 4)
IMAGE = normal(2, 3, 4, 5)
UNIT = uniform(3, 7, low=0.05, high=0.95)
WIDE = normal(37) * 4
KINKS = t(-6.0, -3, -1, -0.5, 0, 0.5, 1, 3, 6, 7)
EXTREMES = t(NAN, INF, -INF, 0, -0.0, 1, -1)
TIES = t([1.0, 3, 3, 0], [0, 0, 0, 0], [2, -2, 0, 5])
INTS = t([7, -7, 0, 5], [-3, 2, 9, -8], [1, 1, 4, 6])
DIVISORS = t(2, 3, -4, -3)
MASK = X > 0
PLACES = t([0, 2, 2, 1], [0, 1, 2, 1])

POINTWISE = [
    *each("add sub subtract rsub mul multiply div divide true_divide", X, ROW),
    *each("remainder fmod atan2 arctan2 hypot logaddexp copysign", X, ROW),
    *each("maximum minimum fmax fmin max min", TIES, t(1.0, 0, 3, 0), decomposed=False),
    *renamed("nan", each("maximum minimum fmax fmin", EXTREMES, EXTREMES.flip(0), gradient=False)),
    *each("pow float_power", UNIT, normal(7)),
    *each("xlogy special_xlogy", normal(7), UNIT),
    *each("floor_divide", X * 5, ROW, gradient=False),
    *renamed("int", each("add mul div floor_divide remainder fmod maximum", INTS, DIVISORS)),
    *renamed("bool", each("add mul maximum minimum", MASK, Y > 0)),
    *each("eq ne not_equal lt less le less_equal gt greater ge greater_equal", TIES, TIES.flip(1)),
    *each("bitwise_and bitwise_or bitwise_xor __and__ __or__ __xor__", INTS, DIVISORS),
    *each("bitwise_left_shift bitwise_right_shift __lshift__ __rshift__", INTS, t(0, 1, 3, 40)),
    *each("logical_and logical_or logical_xor", TIES, MASK),
    *each("bitwise_not logical_not abs neg sign relu floor exp sqrt", INTS),
    *each("isnan isinf isfinite isposinf isneginf signbit nan_to_num", EXTREMES),
    *each("neg negative abs absolute sign sgn square floor ceil trunc fix frac round", KINKS),
    *each("exp exp2 expm1 sin cos tan atan arctan sinh cosh tanh asinh arcsinh sinc", WIDE),
    *each("erf erfc special_erf special_erfc special_ndtr special_sinc deg2rad rad2deg", WIDE),
    *each("reciprocal sqrt rsqrt log log2 log10 log1p asin arcsin acos arccos atanh arctanh", UNIT),
    *each("special_exp2 special_expm1 special_log1p erfinv special_erfinv", UNIT),
    *each("logit special_logit", UNIT),
    *each("acosh arccosh", UNIT + 1),
    *each("lgamma special_gammaln digamma special_digamma", t(-2.5, -0.3, 0.2, 1, 7.5, 40)),
    *renamed("extremes", each("exp tanh sigmoid erf log sqrt rsqrt abs relu", EXTREMES)),
    *[
        Case(f"pow-{p}", lambda x, p=p: x**p, t(0.0, 0.5, 2, 3))
        for p in (0, 1, 2, 3, 0.5, -0.5, -1, -2, 1.7)
    ],
    Case("pow-of-number", lambda x: 2**x, X),
    Case("pow-at-zero", torch.pow, t(0.0, 0, 2), t(0.0, 2, 0)),
    Case("pow-int", lambda x, y: (x**2, x**y, x**0.5), INTS, t(0, 1, 2, 5)),
    Case("alpha", lambda x, y: (x.add(y, alpha=3), x.sub(y, alpha=0.5), 1 - x, 2 / x), X, Y),
    Case("div-floor", lambda x, y: x.div(y, rounding_mode="floor"), X * 5, Y),
    Case("div-trunc", lambda x, y: x.div(y, rounding_mode="trunc"), INTS, DIVISORS),
    Case("addcmul", lambda x, y, z: x.addcmul(y, z, value=2) + x.addcdiv(y, z), X, Y, ROW),
    Case("lerp", lambda x, y, w: (x.lerp(y, w), x.lerp(y, 0.3)), X, Y, ROW),
    Case("ldexp", torch.ldexp, X, DIVISORS.float()),
    Case("round-decimals", lambda x: (x.round(decimals=1), (x * 90).round(decimals=-1)), X),
    Case("logit-eps", lambda x: x.logit(0.2), UNIT),
    Case("clamp", lambda x: (x.clamp(-1, 3), x.clip(max=1), x.clamp_min(0), x.clamp_max(0)), KINKS),
    Case("clamp-tensors", torch.clamp, X, Y, ROW),
    Case("clamp-int", lambda x: (x.clamp(0, 5), x.clamp(min=0.5)), INTS),
    Case("where", lambda m, x, y: (x.where(m, y), x.where(m, 2), torch.where(m, 1, y)), MASK, X, Y),
    Case("where-numbers", lambda m: (torch.where(m, 1.5, 0), torch.where(m, 1, 0)), MASK),
    Case("nan_to_num-values", lambda x: x.nan_to_num(1, 2, 3), EXTREMES),
    Case("isclose", lambda x, y: x.isclose(y, 0.5, equal_nan=True), EXTREMES, EXTREMES * 1.2),
    Case("isin", lambda x, y: (torch.isin(x, y), torch.isin(x, 1, invert=True)), INTS, DIVISORS),
    Case(
        "promotion", lambda i, x: (i + 1.5, i * x, i.int() + i.sum(), i.byte() + i.char()), INTS, X
    ),
    Case("promotion-0d", lambda x, s: (x * s, x.sum() * s), X, normal(dtype=torch.float64)),
    Case("uint8-wraps", lambda x: (x.byte() * 100, ~x.byte(), x.char() * 50), INTS),
    Case("half-compare", lambda x: (x.half() == 0.1, x.bfloat16() > 0.1), t(0.1, 0.2)),
    Case("half-add", lambda x, y: (x.half() + y.half(), x.bfloat16() * y.half()), X, Y),
    Case("large-mixed-layouts", lambda x, y: x.t() * y + y[0], normal(150, 131), normal(131, 150)),
]

SMOOTH = "sigmoid special_expit silu mish gelu log_sigmoid softplus"
KINKED = "relu relu6 leaky_relu elu selu celu hardtanh hardshrink softshrink hardsigmoid hardswish"
ACTIVATIONS = [
    *each(f"{SMOOTH} {KINKED}", WIDE),
    *renamed("kinks", each(KINKED, KINKS, decomposed=False)),
    *renamed("tails", each(SMOOTH, t(-200.0, -90, -20, 20, 90, 200), decomposed=False)),
    *renamed("float64", each("gelu silu tanh", WIDE.double(), tolerance=1e-13)),
    Case("gelu-tanh", lambda x: F.gelu(x, approximate="tanh"), WIDE),
    Case("parameters", lambda x: (F.elu(x, 2), F.celu(x, 2), F.softplus(x, 2, 3)), WIDE),
    Case(
        "bounds", lambda x: (F.hardtanh(x, -2, 3), F.leaky_relu(x, 0.3), F.threshold(x, 1, 9)), WIDE
    ),
    Case("prelu", lambda x, w, s: (F.prelu(x, w), F.prelu(x, s)), CUBE, normal(3), normal(1)),
    *each("_prelu_kernel", X, Y),
    Case("rrelu", F.rrelu, X, decomposed=False),
    Case("glu", lambda x: (F.glu(x), F.glu(x, 0)), CUBE),
]

REDUCTIONS = [
    *each("sum mean prod max min var std var_mean std_mean median norm aminmax", X, gradient=False),
    *renamed("ties", each("sum mean prod max min var std median norm trace", TIES)),
    *renamed("axis", each("prod amax amin logsumexp special_logsumexp", TIES, arguments=[1])),
    *renamed("axis", each("cumsum cumprod logcumsumexp cummax cummin", TIES, arguments=[1])),
    *renamed("axis", each("max min argmax argmin", TIES, arguments=[1])),
    *renamed("axes", each("sum mean amax var std var_mean std_mean", IMAGE, arguments=[[0, 2]])),
    *renamed("int", each("sum prod max all any count_nonzero argmax argmin", INTS)),
    *renamed("nan", each("max min argmax argmin median nansum nanmean", t(1.0, NAN, 3, NAN))),
    Case(
        "keepdim", lambda x: (x.sum(-1, True), x.mean((0, 1), True), x.argmax(keepdim=True)), CUBE
    ),
    Case("permuted", lambda x: x.permute(0, 3, 1, 2).mean((2, 3)) + x.sum((1, 2)), IMAGE),
    Case("large", lambda x: (x.sum(0), x.sum(1), x.amax((0, 2)), x.var(2)), normal(9, 31, 300)),
    Case("dtype", lambda x, m: (x.sum(dtype=torch.float64), m.sum(1, dtype=torch.int32)), X, MASK),
    Case("cumsum-bool", lambda m: (m.cumsum(0), m.cumsum(1, dtype=torch.float32)), MASK),
    Case("0-d", lambda x: (x.sum(0), x.max(0), x.cumsum(0), x.sort(), x.argmax()), normal()),
    Case("empty", lambda x: (x[:0].sum(0), x[:0].mean(0), x[:0].prod(), x[:0].all()), X),
    Case("all-any", lambda m: (m.all(0), m.any((0, 1)), m.any(()), m.byte().any(1, True)), MASK),
    Case("correction", lambda x: (x.var(1, False), x.std(0, correction=2, keepdim=True)), X),
    Case("std-of-constant", lambda x: x.std(1), TIES, decomposed=False),
    Case("logsumexp-inf", lambda x: x.logsumexp(1), t([-INF, -INF], [INF, 0]), gradient=False),
    Case("sum_to_size", lambda x: x.sum_to_size(3, 1), CUBE),
    *[
        Case(f"norm-{p}", lambda x, p=p: torch.linalg.vector_norm(x, p, 1), TIES, decomposed=False)
        for p in (0, 0.5, 1, 2, 3, INF, -INF)
    ],
    Case("norms", lambda x: (x.norm(3, 1), aten.frobenius_norm(x, [0]), F.normalize(x)), X),
    Case("linalg-norm", lambda x: [torch.linalg.norm(x, o) for o in (None, "fro", 1, -INF)], X),
    Case("matrix-norm", lambda x: [torch.linalg.matrix_norm(x, o) for o in ("fro", INF)], CUBE),
    Case("diff", lambda x, m: (x.diff(2), x.diff(dim=0, prepend=x[:1]), m.diff()), X, MASK),
    Case(
        "sort",
        lambda x: (x.sort(stable=True, descending=True), x.argsort(dim=0, stable=True)),
        TIES,
    ),
    *each("dist cdist _euclidean_dist", X, Y),
    *each("pdist _pdist_forward", X, decomposed=False),
    *each("cross linalg_cross", normal(2, 3), normal(2, 3)),
    Case("cdist-batched", lambda x, y: torch.cdist(x, y, 1), CUBE, Y),
    Case("sort-nan", lambda x: x.sort(stable=True), EXTREMES),
    Case("topk", lambda x: (x.topk(2), x.topk(1, 0, largest=False), x.topk(0)), TIES),
    Case("topk-long", lambda x: x.topk(3), integers(2, 300, high=20)),
    Case("kthvalue", lambda x: (x.kthvalue(2), x.median(0, True)), X),
    Case("searchsorted", lambda s, v: torch.searchsorted(s.sort()[0], v, side="right"), TIES, TIES),
    Case("sorter", lambda s, v: torch.searchsorted(s, v, sorter=s.argsort()), ROW, X),
    Case("bucketize", lambda x, b: torch.bucketize(x, b, out_int32=True), TIES, KINKS),
]

LAYOUT = [
    *each("alias clone contiguous positive real conj resolve_conj resolve_neg ravel flatten", X),
    *each("t numpy_T matrix_H mT mH adjoint flipud fliplr tril triu diag diag_embed diagonal", X),
    *each("atleast_1d atleast_2d squeeze flatten", normal()),
    *each("view reshape _unsafe_view view_copy", CUBE, arguments=[[4, -1]]),
    *each("view_as reshape_as", CUBE, normal(6, 4)),
    *each("expand broadcast_to repeat tile", normal(3, 1), arguments=[[2, 3, 4]]),
    *each("transpose swapdims swapaxes movedim moveaxis", CUBE, arguments=[0, -1]),
    *each("split unsafe_split chunk unsafe_chunk tensor_split", normal(7, 2), arguments=[3]),
    *renamed("list", each("split split_with_sizes tensor_split", X, arguments=[[1, 3], 1])),
    *each("unsafe_split_with_sizes", X, arguments=[[1, 2]]),
    *each("unbind unsqueeze", CUBE, arguments=[1]),
    *each("reflection_pad1d replication_pad1d constant_pad_nd", CUBE, arguments=[[2, 1]]),
    *each("reflection_pad2d replication_pad2d", CUBE, arguments=[[2, 1, 0, 2]]),
    *each("reflection_pad3d replication_pad3d", IMAGE, arguments=[[2, 1, 0, 2, 1, 1]]),
    *[
        Case(name, lambda x, y, name=name: getattr(aten, name)([x, y]), X, Y)
        for name in ("cat", "concat", "concatenate", "stack", "vstack", "hstack")
    ],
    *[
        Case(f"pad-{mode}", lambda x, mode=mode: F.pad(x, (2, -1, 1, 3), mode), IMAGE)
        for mode in ("constant", "reflect", "replicate", "circular")
    ],
    Case(
        "pad-value",
        lambda x, i: (F.pad(x, (1, 0), value=-INF), F.pad(i, (0, 2), value=-100)),
        X,
        INTS,
    ),
    # Decomposing turns `detach` into `alias`, so that file no longer stops the gradient.
    Case("detach", lambda x: x.detach() * x + torch.tensor(2.0), X, decomposed=False),
    Case("expand_as", lambda x, y: (x.expand_as(y), x.expand(2, -1)), ROW, X),
    Case(
        "reshape-strided",
        lambda x: [x.permute(1, 0, 2, 3).reshape(3, n, -1) for n in (2, 4)],
        IMAGE,
    ),
    Case("unflatten", lambda x: (x.unflatten(2, (2, -1)), x.flatten(1, 2)), IMAGE),
    Case("squeeze-axes", lambda x: (x.squeeze(0), x.squeeze((1, 2)), x.squeeze()), normal(1, 3, 1)),
    Case("movedim-many", lambda x: x.movedim((0, 1), (3, 0)), IMAGE),
    Case("slices", lambda x: (x[1:, ::2, -3:9], x[:, 5:], x[-1], x.narrow(2, -3, 2)), CUBE),
    Case("diagonal-offset", lambda x: (x.diagonal(1, 2, 0), x.diagonal(-1), x.diagonal(9)), CUBE),
    Case("diag-vector", lambda x: (x.diag(-1), x.diag_embed(1, 1, 0)), ROW),
    Case("triangles", lambda x, m: (x.tril(-1), x.triu(2), m.tril()), CUBE, MASK),
    Case("unfold", lambda x: (x.unfold(2, 2, 1), x.transpose(0, 1).unfold(0, 2, 2)), CUBE),
    Case("as_strided", lambda x: x.as_strided((3, 3), (2, 1), 1), X),
    Case("as_strided-cloned", lambda x: x.t().contiguous().as_strided((3, 3), (2, 1)), X),
    Case("as_strided-transposed", lambda x: x.t().as_strided((3, 3), (2, 1)), X),
    # PyTorch gives `x` a gradient that finite differences refute, so only that of `y` is compared.
    Case(
        "as_strided_scatter", lambda x, y: x.detach().as_strided_scatter(y, (4,), (2,), 1), X, ROW
    ),
    Case("slice_scatter", lambda x, y: x.slice_scatter(y[:, :2], 1, 0, 4, 2), X, Y),
    Case("select_scatter", lambda x, y: x.select_scatter(y, 0, -1), X, ROW),
    Case("diagonal_scatter", lambda x, y: x.diagonal_scatter(y[:3], 1), X, ROW),
    Case("cat-mixed", lambda x, i: torch.cat([x, torch.zeros(0), i, x[:, :0]], 1), X, INTS),
    Case("cat-channels-last", lambda x: torch.cat([x.permute(0, 3, 1, 2)] * 2, 1), IMAGE),
    Case("broadcast_tensors", torch.broadcast_tensors, normal(3, 1), ROW),
    Case(
        "meshgrid",
        lambda x, y: [torch.meshgrid(x, y, indexing=i) for i in ("ij", "xy")],
        ROW,
        KINKS,
    ),
    Case("roll", lambda x: (x.roll(5), x.roll((1, -6), (1, 2))), CUBE),
    Case("flip", lambda x: (x.flip(0, 2), x.rot90(), x.rot90(-1, (2, 1))), CUBE),
    Case("repeat_interleave", lambda x: (x.repeat_interleave(2, 1), x.repeat_interleave(2)), X),
    Case(
        "repeat-counts",
        lambda x, n: (x.repeat_interleave(n, 0), torch.repeat_interleave(n)),
        X,
        t(2, 0, 3),
    ),
    Case("casts", lambda x: (x.double(), x.half(), x.bfloat16(), x.int(), x.bool()), WIDE),
    Case("casts-like", lambda i, x: (i.type_as(x), x.to(i), x.to("cpu", torch.float64)), INTS, X),
    Case("view-dtype", lambda x: (x.view(torch.int32), x.view(torch.uint8)), X),
    Case("copy", changed(lambda x, y: x[1:].copy_(y)), X, ROW),
    Case("fill", changed(lambda x, y: (x[0].fill_(y[0]), x[1].fill_(2), x[:, 0].zero_())), X, ROW),
    Case("in-place-keeps-dtype", changed(lambda x, y: x.add_(y.double())), X, ROW),
]

INDEXING = [
    Case("embedding", F.embedding, PLACES, X),
    Case("embedding-padding", lambda i, w: F.embedding(i, w, 2), PLACES, X, decomposed=False),
    Case("embedding-frequency", lambda i, w: F.embedding(i, w, scale_grad_by_freq=True), PLACES, X),
    Case("index", lambda x, i: (x[:, i], x[:, i, i], x[i % 2, :, i], x[..., -i]), IMAGE, PLACES),
    Case("index-unsafe", lambda x, i: aten._unsafe_index(x, [None, i]), X, PLACES),
    Case("index-mask", lambda x, m: (x[:, m], x.masked_select(m)), CUBE, MASK),
    Case(
        "index_select",
        lambda x, i: (x.index_select(1, i[0]), x.index_select(0, i[0, 1])),
        X,
        PLACES,
    ),
    Case("gather", lambda x, i: (x.gather(0, i), x.gather(1, i), x.take(i)), X, PLACES),
    Case(
        "take_along_dim", lambda x, i: (x.take_along_dim(i[:1], 1), x.take_along_dim(i)), X, PLACES
    ),
    Case("nonzero", lambda x: (x.nonzero(), x.argwhere(), x.nonzero(as_tuple=True)), TIES),
    Case("where-places", torch.where, MASK),
    *[
        Case(
            f"embedding_bag-{mode}",
            lambda i, w, o, mode=mode: F.embedding_bag(i, w, o, mode=mode, padding_idx=1),
            PLACES.flatten(),
            X,
            t(0, 2, 2, 5),
        )
        for mode in ("sum", "mean", "max")
    ],
    Case(
        "embedding_bag-weighted",
        lambda i, w, s: F.embedding_bag(i, w, mode="sum", per_sample_weights=s),
        PLACES,
        X,
        normal(2, 4),
    ),
    Case(
        "embedding_bag-forward",
        lambda w, i, o: aten._embedding_bag_forward_only(w, i, o)[0],
        X,
        PLACES[0],
        t(0, 3),
        gradient=False,
    ),
    Case("histc", lambda x: (x.histc(4), x.histc(3, 0, 3)), KINKS, gradient=False),
    Case("one_hot", lambda i: F.one_hot(i, 5), PLACES),
    Case(
        "bincount",
        lambda i, w: (i.bincount(minlength=5), i.bincount(w)),
        PLACES[0],
        ROW,
        gradient=False,
    ),
    Case("index_put", lambda x, i, v: x.index_put((i,), v), X, t(2, 0), ROW),
    Case("index_put-adds", lambda x, i, v: x.index_put((i, i), v, True), X, PLACES, ROW),
    Case("index_put-unsafe", lambda x, i, v: aten._unsafe_index_put(x, [i], v), X, t(1), ROW),
    Case("index_put-mask", changed(lambda x, m: x.__setitem__(m, 7.0)), X, MASK),
    Case("index_add", lambda x, i, v: x.index_add(1, i, v, alpha=2), X, PLACES[0], Y),
    Case("index_copy", lambda x, i, v: x.index_copy(0, i, v[:2]), X, t(2, 0), Y),
    Case(
        "index_fill",
        lambda x, i, v: (x.index_fill(1, i, 3), x.index_fill(0, i, v[0])),
        X,
        t(2, 0),
        ROW,
    ),
    Case("index_reduce", lambda x, i, v: x.index_reduce(1, i, v, "amax"), X, PLACES[0], Y),
    Case("scatter", lambda x, i, v: (x.scatter(1, i, v), x.scatter(1, i, 5)), X, X.argsort(), Y),
    Case("scatter_add", lambda x, i, v: x.scatter_add(0, i, v), X, PLACES, Y, gradient=False),
    *[
        Case(
            f"scatter_reduce-{reduce}-{own}",
            lambda x, i, v, r=reduce, own=own: x.scatter_reduce(0, i, v, r, include_self=own),
            TIES + 0.5,
            PLACES,
            t([1.5, 0, 2, 4], [1.5, 1, 0, 4]) + (0 if own else 8),
        )
        for reduce in ("sum", "prod", "mean", "amax", "amin")
        for own in (True, False)
    ],
    Case(
        "masked_fill",
        lambda x, m, v: (x.masked_fill(m, -INF), x.masked_fill(m, v[0])),
        X,
        MASK,
        ROW,
    ),
    Case(
        "masked_fill-int",
        lambda x, m: (x.masked_fill(m, 2**60 + 1), m.masked_fill(~m, 1)),
        INTS,
        MASK,
    ),
    Case("masked_scatter", torch.masked_scatter, X, MASK[0], Y),
    Case("fill_diagonal", changed(lambda x: x.fill_diagonal_(3)), X),
]

CREATION = [
    *each("zeros_like ones_like", INTS),
    *each("new_zeros new_ones", MASK, arguments=[[2, 1]]),
    Case("zeros", lambda: (torch.zeros(2, 0), torch.ones(2, dtype=torch.int8), torch.eye(2, 3))),
    Case("full", lambda: [torch.full((2,), value) for value in (1.5, 2**60 + 1, True)]),
    Case("full_like", lambda x: (torch.full_like(x, 2.7), x.new_full((2,), 3)), INTS),
    Case(
        "scalar_tensor",
        lambda: (torch.scalar_tensor(2), torch.scalar_tensor(0.1, dtype=torch.half)),
    ),
    Case(
        "empty",
        lambda x: [e.fill_(1) for e in (torch.empty(2), torch.empty_like(x), x.new_empty(3))],
        X,
    ),
    Case(
        "empty_strided",
        lambda x: [
            torch.empty_strided((2, 3), (1, 2)).zero_(),
            x.new_empty_strided((2,), (1,)).zero_(),
            torch.empty_permuted((2, 3), (1, 0)).zero_(),
        ],
        X,
    ),
    Case("arange", lambda: (torch.arange(4), torch.arange(7, -2, -3), torch.arange(0, 1, 0.3))),
    Case("arange-dtype", lambda: (torch.arange(1, 4, dtype=torch.half), torch.arange(0))),
    Case(
        "linspace",
        lambda: (torch.linspace(-1, 2, 7), torch.linspace(3, 9, 1), torch.logspace(0, 2, 3)),
    ),
    Case("triangle-indices", lambda: (torch.tril_indices(3, 4), torch.triu_indices(3, 3, 1))),
    Case("windows", lambda: (torch.hann_window(6), torch.hamming_window(5, False))),
]


def filled_with(*numbers):
    return [torch.full((1,), number) for number in numbers]


def size_arithmetic(x):
    n = x.shape[0]
    return filled_with(n + 1, 3 - n, n * n, n // 2, n % 3, -n, n**2, n / 2, +n, x.numel())


def size_functions(x):
    n = x.shape[0]
    whole = math.trunc(n / -2), torch.sym_int(n * 1.5)
    bounds = torch.sym_max(n, 9), torch.sym_min(n, 9)
    return filled_with(*whole, *bounds, torch.sym_float(n), torch.sym_sqrt(n))


def size_logic(x):
    n = x.shape[0]
    tests = n == 7, n != 7, n < 7, n <= 7, n > 7, n >= 7, (n > 2) & (n < 5), (n > 2) | (n < 5)
    return filled_with(*(torch.sym_ite(test, -n, n) for test in (*tests, torch.sym_not(n > 3))))


SIZES = [
    Case("size-arithmetic", size_arithmetic, normal(7, 2), dynamic=True),
    Case("size-functions", size_functions, normal(7, 2), dynamic=True),
    Case("size-logic", size_logic, normal(7, 2), dynamic=True),
    Case("size-scales-half", lambda x: x.half() * x.shape[0] ** -0.5, normal(4, 2), dynamic=True),
    Case(
        "size-shapes",
        lambda x: x.view(x.shape[0] * 2) + torch.arange(x.numel()),
        normal(7, 2),
        dynamic=True,
    ),
    Case("sym_numel", lambda x: x * aten.sym_numel(x), normal(7, 2), dynamic=True),
    Case("item", lambda x, i: (x * i.max().item(), x + x.max().item()), X, INTS),
]

test_matches_pytorch = comparison_test(
    POINTWISE + ACTIVATIONS + REDUCTIONS + LAYOUT + INDEXING + CREATION + SIZES
)

COUNT = 20_000
# A function of a tensor full of 0.25, and the mean and standard deviation of what it draws.
DRAWS = [
    (lambda x: torch.rand(COUNT), 0.5, 12**-0.5),
    (torch.rand_like, 0.5, 12**-0.5),
    (lambda x: x.clone().uniform_(1, 3), 2, 3**-0.5),
    (lambda x: torch.randn(COUNT), 0, 1),
    (torch.randn_like, 0, 1),
    (lambda x: x.clone().normal_(1, 2), 1, 2),
    (lambda x: aten.normal_functional(x, 1, 2), 1, 2),
    (lambda x: torch.normal(x, 3), 0.25, 3),
    (lambda x: torch.randint(2, 5, (COUNT,)), 3, (2 / 3) ** 0.5),
    (lambda x: torch.randint_like(x, 2), 0.5, 0.5),
    (lambda x: torch.randperm(COUNT).diff() > 0, 0.5, 0.5),
    (torch.bernoulli, 0.25, 3**0.5 / 4),
    (lambda x: x.clone().bernoulli_(0.9), 0.9, 0.3),
    (lambda x: x.clone().exponential_(2), 0.5, 0.5),
    (lambda x: F.rrelu(-4 * x, 0, 1, training=True), -0.5, 12**-0.5),
]


class Draws(nn.Module):
    def forward(self, x):
        return [draw(x) for draw, _, _ in DRAWS]


def test_random_ops_have_their_distribution_and_repeat(tmp_path):
    x = torch.full((COUNT,), 0.25)
    torch.export.save(torch.export.export(Draws(), (x,)), tmp_path / "draws.pt2")
    session = {"model": "draws.pt2", "inputs": application.input_file({"x": x}, tmp_path)}

    first, _ = application.run_session(session, tmp_path)
    second, _ = application.run_session(session, tmp_path)

    for i, (_, mean, spread) in enumerate(DRAWS):
        values = first[f"output/{i}"]
        assert values.mean() == pytest.approx(mean, abs=0.04 * spread), i
        assert values.std() == pytest.approx(spread, rel=0.04), i
        assert (values == second[f"output/{i}"]).all(), i
    assert (first["output/0"] != first["output/1"]).any()
