"""Sessions on small Paddle layers, each with the answers that eager Paddle gives."""

from dataclasses import dataclass, field

import paddle

import hookscope
import paddle_layers as layers
from paddle_kernels import add_placeholder_kernels

LOW_PRECISION_LIMITS = {"float16": 1e-2, "bfloat16": 5e-2}


@dataclass
class Case:
    """`model` names an entry of MODELS, and `expected` has the keys of tensors.npz."""

    model: str
    session: dict
    expected: dict
    tolerance: float = 1e-4
    dtypes: dict = field(default_factory=dict)


def _sum():
    x, y = paddle.to_tensor([1.0]), paddle.to_tensor([10.0])
    return layers.built(layers.KeywordSum), {"x": x, "y": y}


def _with_tokens(layer):
    return layer, dict(zip(("input_ids", "attention_mask"), layers.tokens(), strict=True))


def _fused_bert():
    add_placeholder_kernels()
    return _with_tokens(layers.fused_twin(layers.built(layers.Bert)))


MODELS = {
    "sum": _sum,
    "mlp": lambda: (layers.built(layers.Mlp), {"x": layers.noise(4, 8)}),
    "llama": lambda: _with_tokens(layers.built(layers.Llama)),
    "bert": lambda: _with_tokens(layers.built(layers.Bert)),
    "fused-bert": _fused_bert,
}


def exported(name, folder):
    """The model's program in `folder`, which is written on first use."""
    path = folder / f"{name}.json"
    if not path.exists():
        layer, inputs = MODELS[name]()
        hookscope.export(layer, path, kwargs=inputs)
    return path


def _hook(name, kind, at, edit, **options):
    return {"name": name, "kind": kind, "at": at, "edit": edit, **options}


def _answers(layer, inputs, keep=()):
    """The output, and the gradients of `_backward`'s loss."""
    output = layer(**inputs)
    sources = dict(layer.named_parameters()) | inputs
    if keep:
        paddle.sum(output * output).backward()
    return {"output/0": output.numpy()} | {f"grad/{n}": sources[n].grad.numpy() for n in keep}


def _backward(keep):
    return {"loss": "sum(outputs[0] * outputs[0])", "keep": list(keep)}


# Each of these is a hook for `net(x=1, y=10)`, as a session spells it and as Paddle takes it.
_SUM_HOOKS = {
    "double-x": (
        {"kind": "pre", "edit": "kwargs['x'] = kwargs['x'] * 2", "with_kwargs": True},
        lambda _, args, kwargs: (args, {**kwargs, "x": kwargs["x"] * 2}),
    ),
    "x-to-y": (
        {"kind": "pre", "edit": "kwargs['y'] = kwargs['y'] + kwargs['x']", "with_kwargs": True},
        lambda _, args, kwargs: (args, {**kwargs, "y": kwargs["y"] + kwargs["x"]}),
    ),
    "add-x": (
        {"kind": "forward", "edit": "output = output + kwargs['x']", "with_kwargs": True},
        lambda _, args, kwargs, output: output + kwargs["x"],
    ),
    "add-one": ({"kind": "forward", "edit": "output = output + 1"}, lambda _, args, out: out + 1),
    "double": ({"kind": "forward", "edit": "output = output * 2"}, lambda _, args, out: out * 2),
}


def _sum_case(*names, prepended=(), removed=()):
    layer, inputs = MODELS["sum"]()
    hooks = []
    for name in names:
        spelling, function = _SUM_HOOKS[name]
        net, is_pre = layer.net, spelling["kind"] == "pre"
        register = net.register_forward_pre_hook if is_pre else net.register_forward_post_hook
        handle = register(
            function, with_kwargs="with_kwargs" in spelling, prepend=name in prepended
        )
        if name in removed:
            handle.remove()
        options = {"prepend": name in prepended, "enabled": name not in removed}
        hooks.append({"name": name, "at": "net", **spelling, **options})
    return Case("sum", {"hook": hooks}, _answers(layer, inputs))


def _llama_mask_case(is_removed):
    """One layer's attention may not look at token 1. The other's gets the same tensor, unedited."""
    layer, inputs = MODELS["llama"]()
    seen = {}

    def hide(_, args, kwargs):
        mask = kwargs["attention_mask"].clone()
        mask[..., 1] = -1e4
        return args, {**kwargs, "attention_mask": mask}

    handle = layer.layers[0].self_attn.register_forward_pre_hook(hide, with_kwargs=True)
    if is_removed:
        handle.remove()
    for index, block in enumerate(layer.layers):
        key = f"later/layers.{index}.self_attn/0/kwargs.attention_mask"
        block.self_attn.register_forward_pre_hook(
            lambda _, args, kwargs, key=key: seen.update({key: kwargs["attention_mask"].numpy()}),
            with_kwargs=True,
        )
    edit = "kwargs['attention_mask'][..., 1] = -1e4"
    later = {"name": "later", "kind": "pre", "at": "layers.*.self_attn", "capture": "tensor"}
    hooks = [
        _hook("hide", "pre", "layers.0.self_attn", edit, with_kwargs=True, enabled=not is_removed),
        {**later, "with_kwargs": True},
    ]
    keep = ["embed_tokens.weight", "layers.0.self_attn.k_proj.weight"]
    expected = _answers(layer, inputs, keep)
    return Case("llama", {"hook": hooks, "backward": _backward(keep)}, expected | seen)


def _gradient_hooks_case():
    layer, inputs = MODELS["mlp"]()
    inputs["x"].stop_gradient = False
    inputs["x"].register_hook(lambda grad: grad + 1)
    inputs["x"].register_hook(lambda grad: grad * 2)
    layer.first.weight.register_hook(lambda grad: grad.clip(-0.5, 0.5))

    def hook_output(_, args, output):
        output.register_hook(lambda grad: grad * grad.abs())

    layer.act.register_forward_post_hook(hook_output)
    hooks = [
        _hook("shift", "gradient", "value:x", "grad = grad + 1"),
        _hook("double", "gradient", "value:x", "grad = grad * 2"),
        _hook("clip", "gradient", "value:first.weight", "grad = clip(grad, -0.5, 0.5)"),
        _hook("square", "gradient", "act", "grad = grad * abs(grad)"),
    ]
    keep = ["x", "first.weight", "norm.bias", "head.weight"]
    return Case("mlp", {"hook": hooks, "backward": _backward(keep)}, _answers(layer, inputs, keep))


def _fused_case(level=None, dtype=None):
    """A CPU cannot run the fused ops, so the answers are those of the unfused model in float32."""
    layer, inputs = MODELS["bert"]()
    names = [name for name, _ in layer.named_parameters()]
    answers = _answers(layer, inputs, names)
    gradients = layers.fused_weights({name: answers[f"grad/{name}"] for name in names})
    keep = [name for name in gradients if not name.startswith("layers.1.")]
    expected = {"output/0": answers["output/0"]} | {f"grad/{n}": gradients[n] for n in keep}
    session = {"backward": _backward(keep)}
    if level is None:
        return Case("fused-bert", session, expected)
    session["precision"] = {"policy": "paddle", "level": level, "dtype": dtype}
    return Case("fused-bert", session, expected, LOW_PRECISION_LIMITS[dtype])


HOOK_CASES = {
    "kwarg-doubled": lambda: _sum_case("double-x"),
    "kwarg-hook-removed": lambda: _sum_case("double-x", removed=["double-x"]),
    "later-pre-hook-sees-the-edit": lambda: _sum_case("double-x", "x-to-y"),
    "post-hook-sees-the-edit": lambda: _sum_case("double-x", "add-x"),
    "post-hooks-in-order": lambda: _sum_case("add-one", "double"),
    "one-prepended": lambda: _sum_case("add-one", "double", prepended=["double"]),
    "both-prepended": lambda: _sum_case("add-one", "double", prepended=["add-one", "double"]),
    "llama-mask-edited": lambda: _llama_mask_case(is_removed=False),
    "llama-mask-hook-removed": lambda: _llama_mask_case(is_removed=True),
    "gradient-hooks": _gradient_hooks_case,
}
FUSED_CASES = {"fused-float32": _fused_case} | {
    f"fused-{level}-{dtype}": lambda level=level, dtype=dtype: _fused_case(level, dtype)
    for level in ("OD", "O1", "O2")
    for dtype in LOW_PRECISION_LIMITS
}
