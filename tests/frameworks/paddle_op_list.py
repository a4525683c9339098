"""Calls of Paddle's API that reach the op table. A parameter's name picks its input."""

import inspect

import numpy as np
import paddle as P
import paddle.nn.functional as F

_SHAPES = {
    "x": (3, 4),
    "y": (3, 4),
    "m": (4, 5),
    "v": (4,),
    "cube": (2, 3, 4),
    "line": (2, 4, 9),
    "image": (2, 4, 7, 6),
    "volume": (1, 4, 4, 5, 4),
    "w1": (4, 2, 3),
    "w2": (4, 2, 3, 3),
    "w3": (4, 2, 2, 2, 2),
    "depth": (4, 1, 3, 3),
    "grid": (2, 3, 3, 2),
    "theta": (2, 2, 3),
}
_GIVEN = {
    "ids": np.array([2, 0, 2], "int64"),
    "picks": np.array([[1, 0], [3, 2], [0, 2]], "int64"),
    "whole": np.array([[7, -7, 3, 0]], "int64"),
    "ties": np.array([[1, 2, 2, 0], [-1, 0, 0.5, 0.5], [2.5, 1, -0.5, 1.5]], "float32"),
}


def inputs_of(function):
    """`unit` lies between 0 and 1."""
    random = np.random.RandomState(0)
    drawn = {name: random.randn(*shape).astype("float32") for name, shape in _SHAPES.items()}
    arrays = {**drawn, **_GIVEN, "unit": random.uniform(0.1, 0.9, (3, 4)).astype("float32")}
    return {name: arrays[name] for name in inspect.signature(function).parameters}


def _written(x, where, value):
    return (
        P.static.setitem(x * 1, where, value)
        if not P.in_dynamic_mode()
        else _set(x * 1, where, value)
    )


def _set(x, where, value):
    x[where] = value
    return x


def _each(module, names, *args):
    return [getattr(module, name)(*args) for name in names.split()]


def _resized(image, mode, corners=(False, True)):
    return [
        F.interpolate(image, mode=mode, align_corners=aligned, **how)
        for aligned in corners
        for how in ({"size": [4, 11]}, {"scale_factor": 2}, {"scale_factor": [1.5, 0.7]})
    ]


OPS = {
    "arithmetic": lambda x, v: _each(P, "add subtract multiply divide maximum minimum", x, v),
    "with_numbers": lambda x: [x * 2, 3 - x, x / 4, x**2, -x, P.scale(x, 2, 1, False)],
    "integers": lambda whole: [whole * 2 + 1, whole % 3, whole.abs() // 2, whole.astype("float32")],
    "powers": lambda unit, x: [unit**x, P.atan2(x, unit), P.lerp(x, unit, 0.3), P.add_n([x, unit])],
    "comparisons": lambda x, y: _each(P, "equal not_equal less_than greater_equal isclose", x, y),
    "logic": lambda x, y: [
        *_each(P, "logical_and logical_or logical_xor bitwise_and bitwise_or", x > 0, y <= 0),
        *_each(P, "logical_not bitwise_not all any", x > 0),
        *_each(P, "isnan isinf isfinite", x),
        P.where(x > y, x, y),
    ],
    "functions": lambda x: _each(
        P, "abs exp expm1 square sin cos atan sinh cosh tanh asinh erf", x
    ),
    "on_unit": lambda unit: _each(
        P, "log log2 log10 log1p sqrt rsqrt reciprocal tan asin acos atanh erfinv lgamma", unit
    ),
    "rounding": lambda ties: [y.detach() for y in _each(P, "floor ceil trunc round sign", ties)],
    "clip": lambda x: [P.clip(x, -0.5, 0.4), P.clip(x, min=0.1)],
    "activations": lambda x: _each(
        F,
        "relu relu6 gelu silu swish mish sigmoid log_sigmoid hardswish hardsigmoid hardtanh elu "
        "celu selu leaky_relu softplus softsign tanhshrink hardshrink softshrink thresholded_relu "
        "softmax log_softmax glu normalize",
        x * 3,
    ),
    "activation_settings": lambda x: [F.gelu(x, True), F.softmax(x, 0), P.stanh(x), F.elu(x, 0.3)],
    "prelu": lambda image, v: [F.prelu(image, v), F.prelu(image, v[:1])],
    "reductions": lambda cube: [
        *_each(P, "sum mean prod max min logsumexp var std", cube, 1),
        *_each(P, "sum mean", cube),
        P.sum(cube, [0, -1], keepdim=True),
        P.sum(cube > 0),
    ],
    "norms": lambda x: [P.linalg.norm(x), P.linalg.norm(x, 1, 1), P.linalg.norm(x, "fro", [0, 1])],
    "cumulative": lambda x: [P.cumsum(x), P.cumsum(x, 1), P.cumprod(x, 0)],
    "ordering": lambda x: [
        *_each(P, "argmax argmin argsort sort", x),
        P.argmax(x, 1, keepdim=True, dtype="int32"),
        P.topk(x, 2),
        P.topk(x, 1, 0, largest=False),
    ],
    "creation": lambda x: [
        x + P.full([4], 0.1) + P.ones_like(x) + P.eye(3, 4) + P.linspace(0, 1, 4),
        P.arange(1, 9, 3),
        P.assign(np.array([[1.5, 2]], "float32")),
        P.full(P.shape(x), 2, "int32"),
        P.numel(x),
    ],
    "masks": lambda ids: [F.one_hot(ids, 4), F.sequence_mask(ids), F.sequence_mask(ids, 4)],
    "reshaping": lambda cube: [
        cube.reshape([0, -1]),
        cube.reshape([P.shape(cube)[2], -1]),
        cube.transpose([2, 0, 1]),
        cube.unsqueeze([0, -1]).squeeze(0),
        cube[:1].squeeze(),
        cube.flatten(1),
    ],
    "repeating": lambda v, x: [
        v.expand([2, -1]),
        v.expand_as(x),
        x.tile([2, 1, 2]),
        x.repeat_interleave(2, 1),
        P.meshgrid(v, v[:2]),
    ],
    "joining": lambda x, y: [
        P.concat([x, y], -1),
        P.stack([x, y], 1),
        P.split(x, [1, -1], 1),
        P.split(y, 2, 1),
        P.unbind(x),
        P.unstack(y, 1),
    ],
    "moving": lambda x: [
        x.flip(1),
        x.roll(1),
        x.roll(-1, 0),
        P.tril(x),
        P.triu(x, 1),
        x.diagonal(1),
    ],
    "slicing": lambda cube: [
        cube[1],
        cube[-1, 1:],
        cube[..., ::2],
        cube[:, None, -1],
        cube[0, 0, 0],
    ],
    "slicing_backwards": lambda cube: [cube[:, ::-1], cube[..., 3:0:-2]],
    "computed_index": lambda x, ids: [x[ids[0]], x[ids[1] - 1], x[:, : ids[0]]],
    "tensor_index": lambda x, ids: [x[ids], x[:, ids], x[ids, ids], x[x > 0]],
    "writing": lambda x, v: [
        _written(x, np.s_[:, 1], 5.0),
        _written(x, np.s_[1], v),
        _written(x, np.s_[::2, 1:3], v[:2]),
    ],
    "writing_at_tensors": lambda x, v, ids: [_written(x, ids[:2], v), _written(x, x > 0, 1.5)],
    "gathering": lambda x, ids, picks: [
        P.gather(x, ids),
        P.masked_select(x, x > 0),
        P.index_select(x, ids),
        P.gather_nd(x, picks[::2]),
        P.index_sample(x, picks),
        P.take_along_axis(x, picks, 1),
        P.masked_fill(x, x > 0, 2.0),
        P.nonzero(x > 0),
    ],
    "scattering": lambda x, y, ids, picks: [
        P.scatter(x, ids[:2], y[:2]),
        P.scatter(x, ids, y, overwrite=False),
        P.scatter_nd_add(x, ids[:, None], y),
        P.put_along_axis(x, picks, y[:, :2], 1),
    ],
    "embedding": lambda ids, x: [F.embedding(ids, x), F.embedding(ids, x, padding_idx=2)],
    "products": lambda x, y, m, v, cube: [
        P.matmul(cube, m),
        P.matmul(x, y, transpose_x=True),
        P.matmul(v, x, transpose_y=True),
        P.bmm(cube, cube.transpose([0, 2, 1])),
        P.dot(x, y),
        P.mv(x, v),
        P.addmm(m[:3], x, m, 0.5, 2.0),
        P.einsum("bij,jk->bki", cube, m),
        F.linear(x, m, m[0]),
    ],
    "conv2d": lambda image, w2, v, depth: [
        F.conv2d(image, w2, v, stride=2, padding=1, groups=2),
        F.conv2d(image, w2, padding=[1, 0, 2, 1], dilation=2, groups=2),
        F.conv2d(image, w2, stride=2, padding="SAME", groups=2),
        F.conv2d(image, depth, padding="VALID", groups=4),
        F.conv2d(image.transpose([0, 2, 3, 1]), w2, v, groups=2, data_format="NHWC"),
    ],
    "other_convolutions": lambda line, w1, volume, w3: [
        F.conv1d(line, w1, padding=1, groups=2),
        F.conv3d(volume, w3, groups=2),
        F.conv3d_transpose(volume, w3, stride=2),
    ],
    "conv2d_transpose": lambda image, w2: [
        F.conv2d_transpose(image, w2, stride=2, padding=1, output_padding=1),
        F.conv2d_transpose(image, w2, stride=2, groups=2, output_size=[16, 13]),
    ],
    "pooling": lambda image, line, volume: [
        F.max_pool2d(image, 3, 2, 1),
        F.max_pool2d(image, 2, ceil_mode=True),
        F.max_pool2d(image, 2, return_mask=True),
        F.avg_pool2d(image, 3, 2, 1),
        F.avg_pool2d(image, 3, 2, 1, exclusive=False),
        F.avg_pool2d(image, 3, 2, "SAME"),
        F.avg_pool2d(image[:, :, :2], [3, 2]),
        F.adaptive_avg_pool2d(image, [3, 4]),
        F.adaptive_max_pool2d(image, 2),
        F.max_pool1d(line, 2),
        F.avg_pool3d(volume, 2),
    ],
    "pooling_past_the_end": lambda image: [
        F.avg_pool2d(image, 2, ceil_mode=True, exclusive=False),
        F.avg_pool2d(image, 3, 2, 1, ceil_mode=True),
    ],
    "padding": lambda image, x: [
        *[
            F.pad(image, [1, 2, 0, 1], how)
            for how in ("constant", "reflect", "replicate", "circular")
        ],
        F.pad(x, [1, 0, 0, 2], value=3.0),
    ],
    "nearest": lambda image: _resized(image, "nearest", [False]),
    "bilinear": lambda image: _resized(image, "bilinear"),
    "bicubic": lambda image: _resized(image, "bicubic"),
    "other_resizing": lambda image, volume: [
        F.interpolate(image, [9, 4], mode="bilinear", align_mode=1),
        F.interpolate(image, P.shape(image)[2:] * 2),
        F.interpolate(volume, [2, 7, 5], mode="trilinear", data_format="NCDHW"),
    ],
    "sampling": lambda image, grid, theta: [
        F.grid_sample(image, grid),
        F.grid_sample(image, F.affine_grid(theta, [2, 4, 3, 3]), padding_mode="border"),
    ],
    "shuffles": lambda image: [
        F.pixel_shuffle(image, 2),
        F.pixel_unshuffle(image[:, :, 1:], 2),
        F.channel_shuffle(image, 2),
        F.unfold(image, 3, 2, [1, 0, 2, 1]),
    ],
    "normalization": lambda image, v, cube, x, y: [
        F.batch_norm(image, P.zeros([4]) + 0.1, P.ones([4]) * 2, v, v * 2),
        F.instance_norm(image, weight=v, bias=v * 2),
        F.layer_norm(cube, [3, 4], x.flatten(), y.flatten()),
        F.layer_norm(cube, 4),
    ],
    "dropout_in_eval": lambda x: [
        F.dropout(x, 0.3, training=False),
        F.dropout(x, 0.3, training=False, mode="downscale_in_infer"),
    ],
    "class_losses": lambda x, ids, unit: [
        F.cross_entropy(x, ids),
        F.cross_entropy(x, ids, ignore_index=0, reduction="sum"),
        F.cross_entropy(x, F.softmax(unit).detach(), soft_label=True),
        F.nll_loss(x, ids),
        F.label_smooth(unit),
    ],
    "rare_math": lambda x, y, unit, v: [
        *_each(P, "fmax fmin dist equal_all", x, y),
        *_each(P, "logit trace is_empty diag", unit),
        *_each(P, "cummax cummin kthvalue", x, 1),
        P.searchsorted(P.sort(v), x),
        P.diag(v, 1, 9),
        P.diag_embed(x),
    ],
    "rare_layers": lambda image, x, y, ids, unit: [
        P.crop(x, [2, -1], [1, 1]),
        P.index_add(x, ids, 0, y),
        F.maxout(image, 2),
        F.fold(image[:, :, :2].flatten(2), [4, 5], 2),
        F.max_unpool2d(*F.max_pool2d(image, 2, return_mask=True), 2),
        F.temporal_shift(image, 2),
        F.local_response_norm(image, 3),
        F.rrelu(x, training=False).detach(),
        F.log_loss(unit[:, :1], unit[:, 1:2].detach()),
    ],
    "other_losses": lambda x, unit: [
        *_each(F, "mse_loss l1_loss smooth_l1_loss kl_div", x, unit.detach()),
        F.binary_cross_entropy_with_logits(x, unit.detach()),
        F.binary_cross_entropy(F.sigmoid(x), unit.detach()),
    ],
}

# Paddle 2.6 lacks these, or gives them other gradients than Paddle 3, whose are followed.
_SINCE_3 = {
    "clip_at_bounds": lambda ties: P.clip(ties, 0, 2),
    "extremes_with_ties": lambda ties: [P.max(ties, 1), P.min(ties), P.amax(ties, 1)],
    "maximum_with_ties": lambda ties: [
        P.maximum(ties, P.ones([4])),
        P.minimum(P.zeros([4]), ties),
    ],
    "gather_columns": lambda x, ids: [P.gather(x, ids, 1), P.copysign(x, x.flip(0))],
    "group_norm": lambda image, v: F.group_norm(image, 2, weight=v, bias=v * 2),
    "swiglu": lambda x, y: [
        P.incubate.nn.functional.swiglu(x, y),
        P.incubate.nn.functional.swiglu(x),
    ],
}


def for_version(is_legacy):
    return OPS if is_legacy else OPS | _SINCE_3
