"""Leaving the user's layer, and Paddle itself, as they were."""

import contextlib
from collections.abc import Iterator
from typing import Any

import paddle

from hookscope._export.patching import keeping_python_generators


def named_weights(layer: Any, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    """Name, tensor and role in the order of `state_dict`, with a tied weight under each name."""
    for name, tensor in layer._parameters.items():
        if tensor is not None:
            # A batch norm's statistics are parameters to Paddle, but no optimizer moves them.
            is_statistic = name in ("_mean", "_variance") and tensor.stop_gradient
            yield prefix + name, tensor, "buffer" if is_statistic else "parameter"
    for name, tensor in layer._buffers.items():
        if tensor is not None:
            is_saved = name not in layer._non_persistable_buffer_names_set
            yield prefix + name, tensor, "buffer" if is_saved else "constant"
    for name, child in layer._sub_layers.items():
        if child is not None:
            yield from named_weights(child, f"{prefix}{name}.")


@contextlib.contextmanager
def borrowed(model: Any) -> Iterator[None]:
    """Undo what a forward pass does to attributes, weights and the random generator."""
    containers: list[tuple[Any, Any]] = []
    for layer in model.sublayers(include_self=True):
        held = [item for item in vars(layer).values() if isinstance(item, dict | list | set)]
        containers += [(item, item.copy()) for item in (vars(layer), *held)]
    weights = {id(t): t for _, t, _ in named_weights(model) if t._is_initialized()}.values()
    saved = [(tensor, tensor.numpy().copy()) for tensor in weights]
    # `paddle.seed` reaches the CPU's generator too, when the current device is another.
    generators = {device: paddle.get_rng_state(device) for device in (None, "cpu")}
    try:
        with keeping_python_generators():
            yield
    finally:
        for device, state in generators.items():
            paddle.set_rng_state(state, device)
        for container, content in containers:
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(content)
        for tensor, array in saved:
            if tensor.numpy().tobytes() != array.tobytes():
                tensor.set_value(array)
