"""Products, convolution, pooling, norms, softmax, resizing and losses, against eager PyTorch."""

import math
from functools import partial

import torch
import torch.nn.functional as F

from op_harness import Case, comparison_test, integers, normal, uniform

aten = torch.ops.aten
INF, NAN = math.inf, math.nan


def op(name, *inputs, then=(), label="", check=None, **keywords):
    """The ATen op of this name, called with the tensors, `then` and the keywords."""
    target = getattr(aten, name)
    return Case(
        f"{name}{label and '-'}{label}",
        lambda *tensors: target(*tensors, *then, **keywords),
        *inputs,
        **(check or {}),
    )


def variants(function, *inputs, settings, check=None):
    """One case for each dict of keywords."""
    shape = "x".join(map(str, inputs[0].shape))
    return [
        Case(
            "-".join([function.__name__, shape, *(f"{k}={v}" for k, v in keywords.items())]),
            partial(function, **keywords),
            *inputs,
            **(check or {}),
        )
        for keywords in settings
    ]


def with_faults(tensor):
    """A copy with a NaN, an infinity of each sign, and finite values between them."""
    faulty = tensor.clone()
    faulty.view(-1)[[1, tensor.numel() // 2, -2]] = torch.tensor([NAN, INF, -INF])
    return faulty


def channels_last(x):
    return x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)


VALUES_ONLY = {"gradient": False}
# Where PyTorch's own decomposition fails, or has another gradient than the eager op.
PLAIN_ONLY = {"decomposed": False}
A, B, V = normal(3, 4), normal(4, 5), normal(4)
AS, BS = normal(2, 3, 4), normal(2, 4, 5)
LINE, IMAGE, VOLUME = normal(2, 4, 11), normal(2, 4, 7, 6), normal(2, 4, 5, 4, 6)
BY_AXES = {1: LINE, 2: IMAGE, 3: VOLUME}
SCALE, SHIFT, MEAN, VARIANCE = normal(4), normal(4), normal(4), uniform(4, low=0.5, high=2)

PRODUCTS = [
    op("linear", AS, normal(5, 4), normal(5)),
    op("linear", V, normal(5, 4), label="vector"),
    op("linear", with_faults(normal(6, 4)), normal(5, 4), label="faults"),
    op("matmul", normal(2, 1, 3, 4), normal(3, 4, 5)),
    op("matmul", V, BS, label="vector-first"),
    op("matmul", AS, V, label="vector-last"),
    op("matmul", AS.double(), B.double(), label="float64", check={"tolerance": 1e-12}),
    op("matmul", integers(2, 3, 4, low=-9, high=9), integers(4, 2, high=9), label="int64"),
    op("matmul", normal(3, 0), normal(0, 2), label="empty"),
    Case("matmul-heads", lambda q, k: q.transpose(1, 2) @ k.permute(0, 2, 3, 1), IMAGE, IMAGE + 1),
    Case("matmul-bfloat16", lambda a, b: a.bfloat16() @ b.bfloat16(), A, B, tolerance=1e-6),
    op("linalg_matmul", A, B),
    op("mm", A, B),
    op("bmm", AS, BS),
    op("mv", A, V),
    *(op(name, V, SCALE) for name in ("dot", "vdot", "outer", "ger")),
    op("inner", AS, A),
    op("linalg_vecdot", AS, A),
    op("addmm", normal(5), A, B),
    op("addmm", normal(3, 1), A, B, label="scaled", beta=0.5, alpha=-2),
    op("addmm", with_faults(normal(3, 5)), A, B, label="ignored", beta=0),
    op("addmv", normal(3), A, V, alpha=2),
    op("addr", A, normal(3), V, beta=3),
    op("baddbmm", normal(2, 1, 5), AS, BS, beta=2, alpha=0.5),
    op("addbmm", normal(3, 5), AS, BS, alpha=3),
    op("bilinear", AS, normal(2, 3, 5), normal(6, 4, 5), normal(6)),
    op("tensordot", AS, normal(4, 5, 2), then=([2, 0], [0, 2])),
    *(
        Case(name, lambda *m, name=name: getattr(aten, name)(list(m)), A, B, normal(5, 2))
        for name in ("linalg_multi_dot", "chain_matmul")
    ),
    *(
        Case(f"einsum-{equation}", partial(torch.einsum, equation), *inputs)
        for equation, *inputs in [
            ("bij,bjk->bik", AS, BS),
            ("...ij,...jk", normal(2, 1, 3, 4), BS),
            ("bii->ib", normal(2, 3, 3)),
            ("ij,j,jk->", A, V, B),
            ("bA,c", A, V),
            ("ij,ij->i", A, normal(3, 1)),
            ("...j,jk->k", AS, B),
        ]
    ),
]

WINDOWS = [{}, {"stride": 2, "padding": 1}, {"dilation": 2, "padding": 3}]
SAME = [{"padding": "same"}, {"padding": "same", "dilation": 3}, {"padding": "valid"}]
SPREADS = [
    {"stride": 2, "padding": 1, "output_padding": 1},
    {"groups": 2, "dilation": 2, "output_padding": 1},
]
FILTERS = normal(6, 4, 3, 2)
PATCHES = {"kernel_size": (2, 3), "dilation": (2, 1), "padding": 1, "stride": (1, 2)}
CONVOLUTIONS = [
    *(
        case
        for axes, x in BY_AXES.items()
        for convolve, weight, settings in [
            (getattr(F, f"conv{axes}d"), normal(6, 4, *(3, 2, 2)[:axes]), WINDOWS + SAME),
            (getattr(F, f"conv_transpose{axes}d"), normal(4, 3, *(3, 2, 2)[:axes]), SPREADS),
        ]
        for case in variants(convolve, x, weight, settings=settings)
    ),
    op("conv2d", IMAGE, normal(6, 2, 3, 3), normal(6), label="groups", groups=2),
    op(
        "conv2d",
        normal(1, 24, 9, 9),
        normal(24, 1, 5, 5),
        label="depthwise",
        groups=24,
        padding=[2],
    ),
    op("conv2d", normal(2, 136, 5, 4), normal(9, 136, 3, 3), normal(9), label="wide", padding=[1]),
    op("conv2d", IMAGE[0], FILTERS, normal(6), label="unbatched"),
    op("conv2d", IMAGE[:0], FILTERS, label="empty", check=VALUES_ONLY),
    op("conv2d", with_faults(IMAGE), FILTERS, label="faults", check=VALUES_ONLY),
    op("conv2d", IMAGE.double(), FILTERS.double(), label="float64", check={"tolerance": 1e-12}),
    op("conv_transpose2d", IMAGE, normal(4, 3, 2, 2), normal(3), label="bias", stride=[3]),
    op("convolution", IMAGE, FILTERS, then=(None, [1], [1], [1], False, [0], 1)),
    op("_convolution", IMAGE, FILTERS, then=(None, [2], [1], [1], False, [0], 1, *[False] * 4)),
    op("_convolution_mode", IMAGE, FILTERS, then=(None, [1], "same", [1], 1)),
    op("conv_tbc", normal(7, 2, 4), normal(3, 4, 5), normal(5), pad=1),
    Case("im2col", partial(F.unfold, **PATCHES), IMAGE),
    Case("col2im", partial(F.fold, output_size=(7, 6), **PATCHES), normal(12, 21)),
]

CEILED = {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}
MAX_WINDOWS = [{"kernel_size": 2}, CEILED, {**CEILED, "dilation": 2, "return_indices": True}]
AVERAGE_WINDOWS = [{"kernel_size": 2}, CEILED, {**CEILED, "count_include_pad": False}]


def unpooled(pool, unpool):
    return lambda x: unpool(*pool(x, 2, return_indices=True), 2)


POOLING = [
    *(
        case
        for axes, x in BY_AXES.items()
        for name, settings in [
            ("max_pool", MAX_WINDOWS),
            ("avg_pool", AVERAGE_WINDOWS),
            ("adaptive_avg_pool", [{"output_size": size} for size in (1, 3, 8)]),
            ("adaptive_max_pool", [{"output_size": 3, "return_indices": True}]),
        ]
        for case in variants(getattr(F, f"{name}{axes}d"), x, settings=settings)
    ),
    op("avg_pool2d", IMAGE[0], then=([3, 2], [1, 2]), divisor_override=5),
    op("avg_pool2d", with_faults(IMAGE), then=([2],), label="faults"),
    op("max_pool2d_with_indices", with_faults(IMAGE), then=([3], [1]), label="faults"),
    op("max_pool2d_with_indices", IMAGE.relu().round(), then=([3], [1], [1]), label="ties"),
    Case("max_pool2d-channels-last", lambda x: F.max_pool2d(channels_last(x), **CEILED), IMAGE),
    Case("avg_pool2d-channels-last", lambda x: F.avg_pool2d(channels_last(x), **CEILED), IMAGE),
    Case("max_unpool2d", unpooled(F.max_pool2d, F.max_unpool2d), IMAGE),
    Case("max_unpool3d", unpooled(F.max_pool3d, F.max_unpool3d), VOLUME),
]


def batch_norm(name, *settings, outputs=3):
    """On copies of fixed running statistics, which some of these ops write to."""

    def function(x, weight, bias):
        results = getattr(aten, name)(x, weight, bias, MEAN.clone(), VARIANCE.clone(), *settings)
        if isinstance(results, torch.Tensor):
            return results
        # Nothing flows back through the statistics.
        return results[0], [t.detach() for t in results[1:outputs]]

    return Case("-".join(map(str, [name, *settings])), function, IMAGE + 3, SCALE, SHIFT)


NORMS = [
    Case("layer_norm", lambda x, *w: F.layer_norm(x, (3, 4), *w), AS, A, normal(3, 4)),
    op("layer_norm", normal(3, 1030) + 5, then=([1030],), label="long"),
    op("layer_norm", with_faults(normal(6, 20)), then=([20],), label="faults"),
    Case("native_layer_norm", lambda x: aten.native_layer_norm(x, [4], None, None, 0.1), AS),
    Case("rms_norm", lambda x, w: F.rms_norm(x, (4,), w, 1e-2), AS, SCALE),
    op("rms_norm", AS * 1e-4, then=([4],), label="default-epsilon"),
    op("rms_norm", with_faults(normal(6, 20)), then=([20],), label="faults", check=VALUES_ONLY),
    Case("rms_norm-half", lambda x: F.rms_norm(x.half(), (4,)), AS * 1e-2, gradient=False),
    op("_fused_rms_norm", AS, then=([4], None, 0.1), check=VALUES_ONLY),
    Case("group_norm", lambda x, *w: F.group_norm(x, 2, *w), IMAGE, SCALE, SHIFT),
    op("native_group_norm", LINE, SCALE, SHIFT, then=(2, 4, 11, 2, 0.1), check=VALUES_ONLY),
    Case("instance_norm", lambda x, *w: F.instance_norm(x, None, None, *w), VOLUME, SCALE, SHIFT),
    batch_norm("instance_norm", False, 0.1, 1e-3, False),
    *(batch_norm("batch_norm", training, 0.1, 1e-3, False) for training in (False, True)),
    batch_norm("native_batch_norm", True, 0.1, 1e-3),
    batch_norm("_native_batch_norm_legit", True, 0.1, 1e-3),
    batch_norm("_native_batch_norm_legit_no_training", 0.1, 1e-3),
    batch_norm("_native_batch_norm_legit_functional", True, 0.3, 1e-3, outputs=5),
    batch_norm("_batch_norm_no_update", 0.1, 1e-3, outputs=1),
    batch_norm("_batch_norm_with_update", 0.1, 1e-3, outputs=4),
    batch_norm("_batch_norm_with_update_functional", 0.3, 1e-3, outputs=6),
    Case("batch_norm-rows", lambda x: F.batch_norm(x, None, None, training=True), normal(6, 4)),
    Case(
        "batch_norm-channels-last",
        lambda x, w: F.batch_norm(channels_last(x), MEAN, VARIANCE, w),
        with_faults(IMAGE),
        SCALE,
    ),
    *(
        Case(f"{name}-overflow", norm, normal(2, 4, 8, 8) * 1e30, **VALUES_ONLY, **PLAIN_ONLY)
        for name, norm in [
            ("layer_norm", lambda x: F.layer_norm(x, (8, 8))),
            ("rms_norm", lambda x: F.rms_norm(x, (8, 8))),
            ("group_norm", lambda x: F.group_norm(x, 2)),
            ("instance_norm", F.instance_norm),
            ("batch_norm", lambda x: F.batch_norm(x, None, None, training=True)),
        ]
    ),
    op("norm_except_dim", AS, dim=1),
    op("_weight_norm", AS, normal(1, 1, 4), dim=2),
    op("_weight_norm", AS, normal(1, 3, 1), dim=1, label="middle"),
    op("_weight_norm_interface", AS, normal(2, 1, 1), check=VALUES_ONLY),
]

MASKED = torch.tensor([[-INF, -INF, -INF], [0, -INF, 1], [NAN, 0, -INF], [INF, 0, 1]])
SOFTMAXES = [
    *(
        case
        for name in ("softmax", "log_softmax", "special_softmax", "special_log_softmax")
        for case in (op(name, LINE * 5, then=(1,)), op(name, MASKED, then=(-1,), label="masked"))
    ),
    op("_safe_softmax", MASKED, then=(-1,), check=PLAIN_ONLY),
    op("softmax", normal(), then=(0,), label="scalar"),
    op("softmax", A, then=(1, torch.float64), label="float64", check={"tolerance": 1e-7}),
    Case("softmax-half", lambda x: x.half().softmax(0, torch.float32), A, gradient=False),
]

DROPOUTS = [
    *(
        op(name, IMAGE, then=(p, train), label=f"{p}-{train}")
        for name in ("dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout")
        for p, train in [(0.5, False), (0, True), (1, True)]
    ),
    Case("dropout_", lambda x: F.dropout(x + 1, 0.5, False, inplace=True), A),
    Case("dropout-kept", lambda x: F.dropout(x, 0.75).amax(), torch.ones(400), gradient=False),
    op("native_dropout", A, then=(0.5, False)),
    op("native_dropout", A, then=(1, True), label="all"),
]

SIZES = [{"size": 9}, {"size": 3}, {"scale_factor": 1.7}]
LINEAR_MODES = {1: ["linear"], 2: ["bilinear", "bicubic"], 3: ["trilinear"]}
GRID = uniform(2, 5, 3, 2, low=-1.8, high=1.8)
SAMPLINGS = [
    {"mode": mode, "padding_mode": padding, "align_corners": corners}
    for mode in ("bilinear", "nearest", "bicubic")
    for padding, corners in [("zeros", False), ("border", True)]
    + [("reflection", corners) for corners in (False, True)]
]


def resizings(axes):
    modes = [{"mode": mode} for mode in ("nearest", "nearest-exact", *LINEAR_MODES[axes])]
    modes += [{"mode": mode, "align_corners": True} for mode in LINEAR_MODES[axes]]
    modes += [{"mode": mode, "antialias": True} for mode in LINEAR_MODES[axes] if axes == 2]
    return [{**mode, **size} for mode in modes for size in SIZES]


RESIZING = [
    *(c for n, x in BY_AXES.items() for c in variants(F.interpolate, x, settings=resizings(n))),
    op("upsample_nearest1d", LINE, then=([16], 1.5)),
    op("upsample_bilinear2d", IMAGE, then=([10, 15], False, 1.5, 2.6)),
    Case("interpolate-faults", partial(F.interpolate, size=8, mode="bilinear"), with_faults(IMAGE)),
    *variants(F.grid_sample, IMAGE, GRID, settings=SAMPLINGS),
    op("grid_sampler_2d", IMAGE, GRID, then=(0, 0, True)),
    op("grid_sampler_3d", VOLUME, uniform(2, 3, 2, 2, 3, low=-1.5, high=1.5), then=(0, 2, False)),
    op("affine_grid_generator", normal(2, 2, 3), then=([2, 1, 4, 5], True)),
    op(
        "affine_grid_generator",
        normal(2, 3, 4),
        then=([2, 1, 3, 1, 5], False),
        label="3d",
        check=PLAIN_ONLY,
    ),
    op("pixel_shuffle", normal(2, 8, 3, 2), then=(2,)),
    op("pixel_unshuffle", normal(2, 6, 9), then=(3,)),
    op("channel_shuffle", normal(2, 6, 3), then=(2,)),
]

REDUCTIONS = [{"reduction": reduction} for reduction in ("none", "mean", "sum")]
SMOOTHED = [{**r, "label_smoothing": s} for r in REDUCTIONS for s in (0.0, 0.2)]
SCORES, LABELS = normal(5, 4), torch.tensor([3, -100, 0, 1, 3])
PIXEL_LABELS = integers(2, 7, 6, high=4)
OTHER, SIGNS = normal(3, 4), normal(3, 4).sign()
CHANCES, SOFT = uniform(3, 4, low=0.05, high=0.95), uniform(3, 4, low=0.05, high=0.95)


def weighted_cross_entropy(scores, target, **settings):
    return F.cross_entropy(scores, target, VARIANCE, **settings)


def weighted_with_logits(x, target):
    return F.binary_cross_entropy_with_logits(x, target, SCALE, pos_weight=VARIANCE)


LOSSES = [
    *variants(weighted_cross_entropy, SCORES, LABELS, settings=SMOOTHED),
    *variants(weighted_cross_entropy, A, SOFT, settings=SMOOTHED),
    *variants(F.cross_entropy, IMAGE, PIXEL_LABELS, settings=[{"ignore_index": 2}, REDUCTIONS[0]]),
    op("cross_entropy_loss", V, torch.tensor(2), label="unbatched"),
    op("cross_entropy_loss", SCORES, torch.full((5,), -100), label="all-ignored"),
    op("cross_entropy_loss", with_faults(SCORES), LABELS, label="faults", reduction=0),
    op("nll_loss", SCORES, LABELS),
    op("nll_loss2d", IMAGE, PIXEL_LABELS, ignore_index=1),
    op("nll_loss_nd", LINE, integers(2, 11, high=4), reduction=2),
    op("nll_loss_forward", SCORES, LABELS, then=(VARIANCE, 1, -100)),
    op("nll_loss2d_forward", IMAGE, PIXEL_LABELS, then=(None, 2, 0)),
    *variants(F.mse_loss, A, OTHER, settings=REDUCTIONS),
    op("l1_loss", A, OTHER),
    *variants(F.smooth_l1_loss, A, OTHER, settings=[{"beta": 0.0}, {"beta": 0.7}]),
    op("huber_loss", A, OTHER, delta=0.6),
    op("huber_loss", with_faults(A), OTHER, label="faults", reduction=0, check=PLAIN_ONLY),
    Case("binary_cross_entropy", partial(F.binary_cross_entropy, weight=SCALE), CHANCES, SOFT),
    op(
        "binary_cross_entropy",
        CHANCES.round(),
        SOFT,
        label="certain",
        reduction=0,
        check=PLAIN_ONLY,
    ),
    op("binary_cross_entropy_with_logits", A * 60, SOFT, reduction=0),
    Case("binary_cross_entropy_with_logits-weighted", weighted_with_logits, A, SOFT),
    op("kl_div", A, SOFT * (SIGNS > 0), reduction=2),
    op("kl_div", A, OTHER, label="log", log_target=True),
    Case("soft_margin_loss", lambda x: F.soft_margin_loss(x, SIGNS), A),
    Case("hinge_embedding_loss", lambda x: F.hinge_embedding_loss(x, SIGNS, margin=0.5), A),
    op("margin_ranking_loss", A, OTHER, then=(SIGNS, 0.3)),
    op("cosine_embedding_loss", A, OTHER, then=(torch.tensor([1, -1, -1]), -0.5)),
    op("triplet_margin_loss", A, OTHER, SOFT, swap=True, p=3.0),
    op("poisson_nll_loss", A, SOFT * 4, then=(True, True, 1e-8, 1)),
    op("poisson_nll_loss", CHANCES, SOFT, then=(False, False, 1e-8, 0), label="rates"),
    op("cosine_similarity", AS, A, dim=-1),
    op("cosine_similarity", A * 1e-3, OTHER, label="short", eps=0.1, check=PLAIN_ONLY),
    op("pairwise_distance", A, OTHER, keepdim=True),
]

test_matches_pytorch = comparison_test(
    PRODUCTS + CONVOLUTIONS + POOLING + NORMS + SOFTMAXES + DROPOUTS + RESIZING + LOSSES
)
