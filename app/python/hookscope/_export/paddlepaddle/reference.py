"""Eager Paddle's own outputs and gradients, against which the window checks the engine."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import paddle

from hookscope._export import reference_rules as rules
from hookscope._export.manifest import Note
from hookscope._export.paddlepaddle import structure
from hookscope._export.paddlepaddle.state import borrowed, named_weights
from hookscope._export.paddlepaddle.structure import Call
from hookscope._export.patching import dropping_gradient_hooks

Array = np.ndarray[Any, Any]


@dataclass
class Reference:
    """What one eager run gave. `arrays` has the keys that the application reads."""

    outputs: list[Array] = field(default_factory=list)
    random: bool = False
    arrays: dict[str, Array] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


def as_array(tensor: Any) -> Array:
    """NumPy has no bfloat16, so that is widened."""
    tensor = tensor.detach()
    wide = tensor.astype("float32") if tensor.dtype == paddle.bfloat16 else tensor
    return np.array(wide.numpy(), order="C")


def _sample_parameters(model: Any) -> dict[str, Any]:
    distinct: dict[int, tuple[str, Any]] = {}
    for name, tensor, role in named_weights(model):
        if role == "parameter" and not tensor.stop_gradient:
            distinct.setdefault(id(tensor), (name, tensor))
    layers = model.sublayers(include_self=True)
    tables = [layer.weight for layer in layers if isinstance(layer, paddle.nn.Embedding)]
    return rules.sample_parameters(dict(distinct.values()), tables)


def _gradient_arrays(name: str, gradient: Array) -> dict[str, Array]:
    count = rules.rows_to_keep(gradient.shape)
    if count is None:
        return {f"grad/{name}": gradient}
    rows = np.sort(np.argsort(-np.abs(gradient).reshape(len(gradient), -1).max(1))[:count])
    return {f"grad/{name}": gradient[rows], f"rows/{name}": rows.astype(np.int64)}


def _gradients(model: Any, outputs: list[Any], sources: dict[str, Any]) -> dict[str, Array]:
    generator = np.random.default_rng(rules.SEED)
    cotangents = {
        index: paddle.to_tensor(generator.standard_normal(output.shape)).astype(output.dtype)
        for index, output in enumerate(outputs)
        if not output.stop_gradient and structure.is_float(output)
    }
    if not cotangents or not sources:
        return {}
    loss = sum((outputs[index] * cotangent).sum() for index, cotangent in cotangents.items())
    # The rnn op's gradient fails unless all of its weights are asked for.
    asked = {id(t): t for t in (*sources.values(), *model.parameters()) if not t.stop_gradient}
    gradients = paddle.grad([loss], list(asked.values()), allow_unused=True)
    arrays = {f"cotangent/{index}": as_array(cotangent) for index, cotangent in cotangents.items()}
    for name, gradient in zip(sources, gradients, strict=False):
        if gradient is not None and gradient.is_dense():
            arrays |= _gradient_arrays(name, as_array(gradient))
    return arrays


def _as_source(tensor: Any) -> Any:
    source = tensor.detach().clone()
    source.stop_gradient = not structure.is_float(source)
    return source


def _drew_random_numbers() -> bool:
    drawn = paddle.rand([4]).numpy()
    paddle.seed(rules.SEED)
    return not np.array_equal(drawn, paddle.rand([4]).numpy())


def run_eagerly(model: Any, call: Call, input_names: list[str]) -> Reference:
    with borrowed(model), paddle.enable_grad():
        for layer in model.sublayers(include_self=True):
            # The rnn op keeps what its gradient needs only while it trains.
            if isinstance(layer, paddle.nn.layer.rnn.RNNBase) and not layer.training:
                layer.training, layer.dropout = True, 0.0
        sources = call.map(_as_source)
        copies = sources.map(paddle.clone)
        paddle.seed(rules.SEED)
        hooks: list[Any] = []
        with dropping_gradient_hooks(paddle.Tensor, hooks.append):
            result = model(*copies.args, **copies.kwargs)
        outputs = structure.tensors(result)
        reference = Reference([as_array(output) for output in outputs], _drew_random_numbers())
        reference.arrays = {f"output/{i}": output for i, output in enumerate(reference.outputs)}
        reference.notes += dict.fromkeys(rules.dropped_hook_note("", hook) for hook in hooks)
        if holder := structure.opaque_holder(result):
            reference.notes.append(rules.dropped_output_note(holder))
        named = zip(input_names, sources.tensors(), strict=True)
        wanted = {name: tensor for name, tensor in named if not tensor.stop_gradient}
        try:
            reference.arrays |= _gradients(model, outputs, wanted | _sample_parameters(model))
        except Exception as error:  # A model that only runs forward is still worth debugging.
            reference.notes.append(rules.no_gradient_note("Paddle", error))
        return reference
