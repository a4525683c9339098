"""What every printed script may need.

A script gets only the top-level definitions of this folder that it uses. They are written for
PyTorch; script_paddle.py replaces those for which changing the framework's name is not enough.
"""

import contextlib
import copy
import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch


class Applied(contextlib.ExitStack):
    """What apply() put on a model. undo(), or the end of a `with` block, takes it off."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.undo = self.close
        self.step = -1  # Counts the calls of the model.
        self.calls: dict[str, int] = {}
        self.inputs: dict[str, Any] = {}
        self.captures: dict[str, Any] = {}  # By HOOK/SITE/CALL/SLOT.
        self.on_pause: Callable[[str], object] = print


@contextlib.contextmanager
def applying(model: Any) -> Iterator[Applied]:
    applied = Applied(model)
    try:
        yield applied
    except BaseException:
        applied.undo()
        raise


def before(applied: Applied, module: Any, hook: Any, **options: bool) -> None:
    applied.callback(module.register_forward_pre_hook(hook, with_kwargs=True, **options).remove)


def after(applied: Applied, module: Any, hook: Any, **options: bool) -> None:
    applied.callback(module.register_forward_hook(hook, with_kwargs=True, **options).remove)


def all_modules(model: Any) -> dict[str, Any]:
    return {name or ".": module for name, module in model.named_modules(remove_duplicate=False)}


def modules_at(model: Any, pattern: str) -> dict[str, Any]:
    """`*` is any text inside one segment of a name, and `**` one or more segments."""
    glob = re.escape(pattern.removeprefix("class:"))
    glob = re.sub(r"(\\\*)+", lambda stars: ".+" if len(stars[0]) > 2 else "[^.]*", glob)
    found: dict[str, Any] = {}
    for name, module in all_modules(model).items():
        text = type(module).__name__ if pattern.startswith("class:") else name
        matches = text == pattern or (text != "." and re.fullmatch(glob, text, re.DOTALL))
        if matches and module not in found.values():
            found[name] = module
    if not found:
        raise LookupError(f"no module of this {type(model).__name__} matches {pattern!r}")
    return found


def all_weights(model: Any) -> list[tuple[str, Any]]:
    """Parameters and buffers. A tied one comes under each of its names."""
    return [
        (key if name == "." else f"{name}.{key}", weight)
        for name, module in all_modules(model).items()
        for key, weight in (*module._parameters.items(), *module._buffers.items())
        if weight is not None
    ]


def parts_of(value: Any) -> dict[Any, Any]:
    if isinstance(value, dict):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return dict(enumerate(value)) if isinstance(value, (list, tuple)) else {}


def with_parts(value: Any, parts: dict[Any, Any]) -> Any:
    """A container like `value` with these parts in place of its own."""
    own = parts_of(value)
    if all(key in own and own[key] is part for key, part in parts.items()):
        return value
    if isinstance(value, (list, tuple)):
        return getattr(value, "_make", type(value))(list({**own, **parts}.values()))
    result = copy.copy(value)
    for key, part in parts.items():
        if isinstance(result, dict):
            result[key] = part
        else:
            object.__setattr__(result, key, part)
    return result


def map_tensors(change: Any, value: Any, *more: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value, *more)
    return with_parts(value, {k: map_tensors(change, v, *more) for k, v in parts_of(value).items()})


LOW_DTYPES = (torch.float16, torch.bfloat16)


def autocast(model: Any, dtype: Any) -> Any:
    """On the device that the model is on. None turns it off."""
    weight = next(model.parameters(), next(model.buffers(), torch.empty(0)))
    return torch.autocast(weight.device.type, dtype, enabled=dtype is not None)


def tensor_of(value: Any, dtype: Any, beside: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        exact = torch.float64 if dtype.is_floating_point else dtype
        value = torch.tensor(value, dtype=exact).to(dtype).to(getattr(beside, "device", "cpu"))
    return value.to(dtype)
