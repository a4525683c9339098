"""PyTorch's modules, hooks, compiler and ranks."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
from torch import distributed, nn
from torch._compile import _disable_dynamo
from torch.amp.grad_scaler import GradScaler
from torch.jit._trace import is_tracing as is_jit_tracing

from hookscope._probe.framework import CastListener, Framework, GradientHook
from hookscope._probe.torch_arrays import TorchArrays
from hookscope._probe.torch_casts import watch_casts

_WRAPPED_NAMES = ("_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")


def _has_process_group() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def _is_capturing() -> bool:
    """Reading a value would spoil the CUDA graph that is being recorded."""
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def _family(base: type) -> list[type]:
    children: list[type] = base.__subclasses__()
    return [base, *(member for child in children for member in _family(child))]


def _hook_base_too(view: torch.Tensor, base: torch.Tensor, hook: GradientHook) -> Any:
    """A write in place, as by ReLU(inplace=True), makes autograd forget the hooks of a view."""
    # It shares the count of writes, without keeping the memory alive.
    witness = view.detach()
    witness.data = view.new_empty(0)
    version, shape = witness._version, view.shape
    was_heard = False

    def on_view(gradient: torch.Tensor) -> Any:
        nonlocal was_heard
        was_heard = True
        return hook(gradient)

    def on_base(gradient: torch.Tensor | None) -> Any:
        if was_heard or gradient is None or witness._version == version:
            return None
        edited = hook(gradient.reshape(shape))
        return None if edited is None else edited.reshape(gradient.shape)

    base.register_hook(on_base)
    return view.register_hook(on_view)


class TorchFramework(Framework):
    name = "torch"
    model_suffix = ".pt2"
    children_table = "_modules"
    hook_tables = (
        *("_forward_pre_hooks", "_forward_pre_hooks_with_kwargs", "_state_dict_hooks"),
        *("_forward_hooks", "_forward_hooks_with_kwargs", "_forward_hooks_always_called"),
    )
    backward_entry = (torch.autograd, "backward")

    def __init__(self) -> None:
        super().__init__(TorchArrays())

    def rank(self) -> tuple[int, int]:
        if _has_process_group():
            return distributed.get_rank(), distributed.get_world_size()
        return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))

    def wrapped(self, module: Any) -> Any | None:
        if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
            return module.module
        return next((module._modules[n] for n in _WRAPPED_NAMES if n in module._modules), None)

    def hook_module(
        self, module: Any, before: Callable[..., Any], after: Callable[..., Any]
    ) -> list[Any]:
        return [
            module.register_forward_pre_hook(before, with_kwargs=True),
            module.register_forward_hook(after, with_kwargs=True, always_call=True),
        ]

    def hook_state_dict(self, module: Any, edit: Callable[[dict[str, Any], str], None]) -> Any:
        return module.register_state_dict_post_hook(
            lambda _, weights, prefix, metadata: edit(weights, prefix)
        )

    def hook_id(self, handle: Any) -> int:
        return int(handle.id)

    def hook_gradient(self, tensor: Any, hook: GradientHook) -> Any:
        base = tensor._base
        is_whole = base is not None and base.grad_fn and base.numel() == tensor.numel()
        if is_whole and base.is_contiguous() and tensor.is_contiguous():
            return _hook_base_too(tensor, base, hook)
        return tensor.register_hook(hook)

    def is_tracing(self) -> bool:
        return torch.compiler.is_compiling() or bool(is_jit_tracing()) or _is_capturing()

    def is_compiling(self) -> bool:
        # is_exporting() is always true in code that Dynamo traces.
        is_exporting = getattr(torch.compiler, "_is_exporting_flag", False)
        return torch.compiler.is_dynamo_compiling() and not is_exporting

    def is_compiled(self, module: Any) -> bool:
        return "_orig_mod" in module._modules or bool(module._compiled_call_impl)

    def takes_hooks(self, module: Any) -> bool:
        return not isinstance(module, torch.jit.ScriptModule)

    def is_replicated(self, module: Any) -> bool:
        return isinstance(module, nn.DataParallel) and len(module.device_ids) > 1

    def uncompiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        plain: Callable[..., Any] = _disable_dynamo(function)
        return plain

    def is_in_backward(self) -> bool:
        return torch._C._current_graph_task_id() != -1

    def is_sharded(self, parameter: Any) -> bool:
        marks = ("_local_tensor", "_is_flat_param", "_fsdp_flattened")
        return any(hasattr(parameter, mark) for mark in marks)

    def precision(self) -> dict[str, str]:
        for device in ("cuda", "xpu", "mps", "cpu"):
            if torch.is_autocast_enabled(device):
                dtype = str(torch.get_autocast_dtype(device)).removeprefix("torch.")
                return {"policy": "torch-cpu" if device == "cpu" else "torch-cuda", "dtype": dtype}
        return {}

    def watch_casts(self, listener: CastListener) -> AbstractContextManager[Any]:
        return watch_casts(listener)

    def scaler_classes(self) -> list[type]:
        return [kind for kind in _family(GradScaler) if "scale" in vars(kind)]

    def save_weights(self, weights: dict[str, Any], stem: Path) -> Path:
        path = stem.with_suffix(".pt")
        torch.save({name: tensor.cpu() for name, tensor in weights.items()}, path)
        return path

    def collective_timeout(self) -> float:
        try:
            group: Any = distributed.group.WORLD
            backends = [group._get_backend(device) for device in group._device_types]
            return float(min(backend.options._timeout.total_seconds() for backend in backends))
        except (AttributeError, RuntimeError, ValueError):
            return super().collective_timeout()
