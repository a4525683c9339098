"""Paddle's tensors, layers, hooks and ranks."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from numpy.typing import NDArray

from hookscope._probe.arrays import Arrays
from hookscope._probe.framework import Framework


def _tracer() -> Any:
    return paddle.base.framework._dygraph_tracer()


class PaddleArrays(Arrays):
    def __init__(self) -> None:
        super().__init__(paddle)

    def cast(self, tensor: Any, dtype: str) -> Any:
        return tensor if self.dtype_of(tensor) == dtype else tensor.astype(dtype)

    def from_numpy(self, array: NDArray[Any], beside: Any = None) -> Any:
        return paddle.to_tensor(array.copy(), place=None if beside is None else beside.place)

    def to_numpy(self, tensor: Any) -> NDArray[Any]:
        is_bfloat = self.dtype_of(tensor) == "bfloat16"
        return np.asarray((tensor.detach().astype("float32") if is_bfloat else tensor).numpy())

    def device_of(self, tensor: Any) -> str:
        return str(tensor.place).removeprefix("Place(").removesuffix(")")

    def needs_gradient(self, tensor: Any) -> bool:
        return not tensor.stop_gradient

    def version_of(self, tensor: Any) -> int | None:
        return int(tensor.inplace_version) if tensor.is_dense() else None

    def permute(self, tensor: Any, axes: list[int]) -> Any:
        return paddle.transpose(tensor, axes)

    def norm(self, tensor: Any, order: float, axes: list[int], keep: bool) -> Any:
        if len(axes) <= 1:
            return paddle.linalg.vector_norm(tensor, order, axes[0] if axes else None, keep)
        return paddle.linalg.vector_norm(tensor, order, axes, keep)

    @contextlib.contextmanager
    def without_autocast(self) -> Iterator[None]:
        tracer = _tracer()
        level, tracer._amp_level = tracer._amp_level, paddle.base.core.AmpLevel.O0
        try:
            yield
        finally:
            tracer._amp_level = level

    def readable(self, tensor: Any) -> Any | None:
        has_values = tensor.is_dense() and (tensor._is_initialized() or 0 in tensor.shape)
        return super().readable(tensor) if has_values else None


class PaddleFramework(Framework):
    name = "paddle"
    model_suffix = ".json"
    children_table = "_sub_layers"
    hook_tables = (
        *("_forward_pre_hooks", "_forward_pre_hooks_with_kwargs_flag", "_state_dict_hooks"),
        *("_forward_post_hooks", "_forward_post_hooks_with_kwargs_flag"),
        "_forward_post_hooks_always_called",
    )
    backward_entry = (paddle.Tensor, "backward")

    def __init__(self) -> None:
        super().__init__(PaddleArrays())

    def rank(self) -> tuple[int, int]:
        return paddle.distributed.get_rank(), paddle.distributed.get_world_size()

    def wrapped(self, module: Any) -> Any | None:
        is_wrapper = type(module).__module__.startswith("paddle.distributed.")
        return module._sub_layers.get("_layers") if is_wrapper else None

    def hook_module(
        self, module: Any, before: Callable[..., Any], after: Callable[..., Any]
    ) -> list[Any]:
        return [
            module.register_forward_pre_hook(before, with_kwargs=True),
            module.register_forward_post_hook(after, with_kwargs=True, always_call=True),
        ]

    def hook_state_dict(self, module: Any, edit: Callable[[dict[str, Any], str], None]) -> Any:
        return module.register_state_dict_hook(lambda weights: edit(weights, ""))

    def hook_id(self, handle: Any) -> int:
        return int(handle._hook_id)

    def is_tracing(self) -> bool:
        return not paddle.in_dynamic_mode() or paddle.base.dygraph.base.in_sot_simulation_mode()

    def is_compiled(self, module: Any) -> bool:
        return isinstance(module.forward, paddle.jit.dy2static.program_translator.StaticFunction)

    def precision(self) -> dict[str, str]:
        level = _tracer()._amp_level.name
        if level == "O0":
            return {}
        return {"policy": "paddle", "dtype": _tracer()._amp_dtype, "level": level}

    def scaler_classes(self) -> list[type]:
        return [paddle.amp.AmpScaler]

    def save_weights(self, weights: dict[str, Any], stem: Path) -> Path:
        path = stem.with_suffix(".pdparams")
        paddle.save(weights, str(path))
        return path
