"""Policies, overrides and the loss scale."""

import contextlib
import functools
import warnings
from typing import Any

import torch
from script_base import (
    LOW_DTYPES,
    Applied,
    after,
    all_modules,
    all_weights,
    autocast,
    before,
    map_tensors,
)


def set_values(weight: Any, values: Any, dtype: Any) -> None:
    weight.grad = None
    weight.data = values.to(weight.device, dtype)


def restore_weight(weight: Any, original: Any) -> None:
    """A weight that was trained or loaded meanwhile keeps its new values."""
    now = weight.detach().cpu()
    is_unchanged = (original.to(now.dtype).to(torch.float32) == now.to(torch.float32)).all()
    set_values(weight, original if is_unchanged else now, original.dtype)


def cast_weights(applied: Applied, regions: dict[str, Any], others: Any = None) -> None:
    """Each goes to the dtype of the nearest region around it, and `others()` may cast the rest."""
    wanted: dict[int, tuple[Any, Any]] = {}
    for name, weight in all_weights(applied.model):
        region = name
        while region not in regions:
            region = region.rpartition(".")[0] or "."
        if regions[region] == torch.float32 and weight.dtype in LOW_DTYPES:
            warnings.warn(
                f"{name} is rounded already: apply this to the float32 model", stacklevel=3
            )
        if weight.dtype in (torch.float32, *LOW_DTYPES) and (regions[region] or others):
            wanted.setdefault(id(weight), (weight, regions[region]))
    originals = [
        (weight, weight.detach().cpu().clone(), dtype) for weight, dtype in wanted.values()
    ]
    if others:
        others()
    for weight, original, dtype in originals:
        applied.callback(restore_weight, weight, original)
        if dtype and dtype != weight.dtype:
            set_values(weight, original, dtype)


def version_of(tensor: Any) -> int:
    return int(tensor._version)


def versioned_copy(tensor: Any, dtype: Any) -> Any:
    """One that counts writes to it, even in inference mode."""
    needs_gradient = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.set_grad_enabled(needs_gradient):
        return tensor.to(dtype)


def unrounded(tensor: Any) -> Any:
    source, version = getattr(tensor, "rounded_from", (None, None))
    return source if source is not None and version == version_of(tensor) else tensor


def cast(tensor: Any, dtype: Any) -> Any:
    """What is rounded keeps its source, so a float32 region that reads it next loses nothing."""
    if dtype in (None, tensor.dtype) or tensor.dtype not in (torch.float32, *LOW_DTYPES):
        return tensor
    if dtype not in LOW_DTYPES:
        return unrounded(tensor).to(dtype)
    result = versioned_copy(tensor, dtype)
    result.rounded_from = (unrounded(tensor), version_of(result))
    return result


def run_regions(applied: Applied, regions: dict[str, Any], policy: Any = None) -> None:
    """Runs each module in its dtype with autocast off, or for None under `policy()`."""
    open_calls: list[tuple[str, contextlib.ExitStack]] = []

    def leave_all() -> None:
        while open_calls:  # An interrupt skips the hooks that would have closed them.
            open_calls.pop()[1].close()

    def enter(name: str, module: Any, args: Any, kwargs: Any) -> Any:
        if name == ".":
            leave_all()
        open_calls.append((name, contextlib.ExitStack()))
        if regions[name] or policy:
            context = autocast(applied.model, None) if regions[name] else policy()
            open_calls[-1][1].enter_context(context)
        return map_tensors(cast, (args, kwargs), regions[name])

    def leave(name: str, module: Any, args: Any, kwargs: Any, output: Any) -> Any:
        if open_calls and open_calls[-1][0] == name:
            open_calls.pop()[1].close()
        if name == ".":
            return map_tensors(unrounded, output)
        return map_tensors(cast, output, regions[open_calls[-1][0] if open_calls else "."])

    applied.callback(leave_all)
    modules = all_modules(applied.model)
    for name in regions:
        if name not in modules:
            raise LookupError(f"this {type(applied.model).__name__} has no module {name!r}")
        is_root = name == "."
        before(applied, modules[name], functools.partial(enter, name), prepend=is_root)
        after(
            applied,
            modules[name],
            functools.partial(leave, name),
            prepend=is_root,
            always_call=True,
        )


def set_gradient(parameter: Any, values: Any) -> None:
    parameter.grad = None if values is None else values.to(parameter.dtype)


def scaled_backward(model: Any, loss: Any, scale: float) -> dict[str, Any]:
    earlier = {}
    for name, parameter in model.named_parameters():
        if parameter.grad is not None:
            earlier[name] = parameter.grad.to(torch.float32).clone()
            set_gradient(parameter, None)
    (loss.to(torch.float32) * scale).backward()
    gradients = dict(earlier)
    for name, parameter in model.named_parameters():
        if parameter.grad is not None:
            gradients[name] = parameter.grad.to(torch.float32) / scale + earlier.get(name, 0)
        set_gradient(parameter, gradients.get(name))
    return gradients
