"""Putting a session's hooks on modules, inputs and weights, and what they capture."""

import functools
import inspect
import itertools
import math
import types
from typing import Any

import torch
from script_base import (
    Applied,
    after,
    all_modules,
    all_weights,
    autocast,
    before,
    map_tensors,
    modules_at,
    parts_of,
    tensor_of,
    with_parts,
)


def by_name(module: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    return {**dict(zip(inspect.signature(module.forward).parameters, args, strict=False)), **kwargs}


def read_inputs(applied: Applied) -> None:
    before(
        applied, applied.model, lambda *call: applied.inputs.update(by_name(*call)), prepend=True
    )


def count_steps(applied: Applied, restart_calls: bool) -> None:
    def begin(*_: Any) -> None:
        applied.step += 1
        if restart_calls:
            applied.calls.clear()

    before(applied, applied.model, begin, prepend=True)


def visit(applied: Applied, name: str, site: str) -> Any:
    """The `here` of one call of a hook."""
    call = applied.calls[f"{name}/{site}"] = applied.calls.get(f"{name}/{site}", -1) + 1
    key = f"{name}/{site}/{call}"
    return types.SimpleNamespace(
        applied=applied, key=key, call=call, step=max(applied.step, 0), first=0
    )


def conformed(old: Any, new: Any) -> Any:
    """Containers keep their type, and a number fills the tensor that it replaces."""
    if isinstance(old, torch.Tensor) and isinstance(new, (int, float)):
        return torch.zeros_like(old) + tensor_of(new, old.dtype, old)
    parts, edited = parts_of(old), parts_of(new).values()
    if new is old or not parts or len(parts) != len(edited):
        return new
    return with_parts(old, {k: conformed(parts[k], v) for k, v in zip(parts, edited, strict=True)})


def fire(hook: Any, here: Any, old: Any, *values: Any) -> Any:
    with autocast(here.applied.model, None):
        return conformed(old, hook(here, *values))


def on_pre(applied: Applied, name: str, at: str, hook: Any, **options: bool) -> None:
    def run(site: str, module: Any, args: Any, kwargs: Any) -> Any:
        return fire(hook, visit(applied, name, site), (args, kwargs), args, kwargs)

    for site, module in modules_at(applied.model, at).items():
        before(applied, module, functools.partial(run, site), **options)


def on_forward(applied: Applied, name: str, at: str, hook: Any, **options: bool) -> None:
    def run(site: str, module: Any, args: Any, kwargs: Any, output: Any) -> Any:
        return fire(hook, visit(applied, name, site), output, args, kwargs, output)

    for site, module in modules_at(applied.model, at).items():
        after(applied, module, functools.partial(run, site), **options)


def needs_gradient(tensor: Any) -> bool:
    return bool(tensor.requires_grad)


def watching(gradient_hook: Any) -> Any:
    """A forward hook that puts this one on each tensor of the output."""

    def watch(tensor: Any, here: Any, positions: Any) -> Any:
        there = types.SimpleNamespace(**{**vars(here), "first": next(positions)})
        if torch.is_grad_enabled() and needs_gradient(tensor):
            tensor = tensor.clone() if tensor.is_leaf else tensor  # A leaf would keep the hook.
            tensor.register_hook(lambda g: g if g is None else fire(gradient_hook, there, g, g))
        return tensor

    return lambda here, args, kwargs, output: map_tensors(watch, output, here, itertools.count())


def on_input(applied: Applied, name: str, key: str, hook: Any) -> None:
    def run(model: Any, args: Any, kwargs: Any) -> Any:
        given = by_name(model, args, kwargs)
        if key not in given:
            raise LookupError(f"hook {name!r} is on the input {key!r}, which this call lacks")
        new = fire(hook, visit(applied, name, f"value:{key}"), given[key], (), {}, given[key])
        if key in kwargs:
            return args, {**kwargs, key: new}
        return with_parts(args, {list(given).index(key): new}), kwargs

    before(applied, applied.model, run)


def on_weight(applied: Applied, name: str, key: str, hook: Any) -> None:
    """During each call of the model, what the hook gives stands in for the weight."""
    if key not in dict(all_weights(applied.model)):
        raise LookupError(f"this {type(applied.model).__name__} has no weight {key!r}")
    swapped: list[tuple[Any, str, Any]] = []

    def put_back(*_: Any) -> None:
        while swapped:
            table, own_key, weight = swapped.pop()
            table[own_key] = weight

    def swap(model: Any, *_: Any) -> None:
        put_back()
        weight = dict(all_weights(model))[key]
        new = fire(hook, visit(applied, name, f"value:{key}"), weight, (), {}, weight)
        for module in all_modules(model).values():
            for table in (module._parameters, module._buffers):
                for own_key in [k for k, held in table.items() if held is weight]:
                    swapped.append((table, own_key, weight))
                    table[own_key] = new

    applied.callback(put_back)
    before(applied, applied.model, swap)
    after(applied, applied.model, put_back, prepend=True, always_call=True)


def after_state_dict(model: Any, edit: Any) -> Any:
    return model.register_state_dict_post_hook(lambda _, state, prefix, __: edit(state, prefix))


def on_state_dict(applied: Applied, hooks: list[tuple[str, str, Any]]) -> None:
    """Each (name, at, hook) sees the weights under its sites, the innermost site first."""
    placed = [
        (name, site, hook)
        for name, at, hook in hooks
        for site in ([at] if at.startswith("value:") else modules_at(applied.model, at))
    ]
    placed.sort(
        key=lambda entry: -math.inf if entry[1].startswith("value:") else -len(entry[1].strip("."))
    )

    def edit(state: Any, prefix: str) -> None:
        for name, site, _ in placed:
            applied.calls.pop(f"{name}/{site}", None)
        own = {
            key.removeprefix(prefix): state.pop(key)
            for key in list(state)
            if key.startswith(prefix)
        }
        for path, value in own.items():
            key = path
            for name, site, hook in placed:
                if site in (".", f"value:{path}") or path.startswith(f"{site}."):
                    here = visit(applied, name, site)
                    if key is not None:
                        key, value = fire(hook, here, None, key, value)
            if key is not None and state.setdefault(prefix + key, value) is not value:
                raise KeyError(f"the state-dict hooks give two weights the key {key!r}")

    applied.callback(after_state_dict(applied.model, edit).remove)


def copy_of(tensor: Any) -> Any:
    return tensor.detach().cpu().clone()


def statistics_of(tensor: Any) -> dict[str, Any]:
    """As in Hookscope's report: min, max, mean and std are over the finite values."""
    values = tensor.detach().cpu().to(torch.float64).flatten()
    result = {"dtype": tensor.dtype, "shape": list(tensor.shape), "zeros": int((values == 0).sum())}
    result.update(nan=int(values.isnan().sum()), inf=int(values.isinf().sum()))
    if len(finite := values[values.isfinite()]):
        result.update(min=float(finite.min()), max=float(finite.max()), mean=float(finite.mean()))
        result.update(std=math.sqrt(((finite - finite.mean()) ** 2).mean()))
    return result


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [value]
    return [tensor for part in parts_of(value).values() for tensor in tensors_in(part)]


def capture(here: Any, keep: Any, slot: str, value: Any) -> None:
    for position, tensor in enumerate(tensors_in(value), here.first):
        here.applied.captures[f"{here.key}/{slot}.{position}"] = keep(tensor)


def capture_kwargs(here: Any, keep: Any, kwargs: dict[str, Any]) -> None:
    for key, value in kwargs.items():
        if isinstance(value, torch.Tensor):
            here.applied.captures[f"{here.key}/kwargs.{key}"] = keep(value)
        else:
            capture(here, keep, f"kwargs.{key}", value)


def pause(here: Any) -> None:
    """For a debugger, set `applied.on_pause = lambda where: breakpoint()`."""
    here.applied.on_pause(f"pause_if holds at {here.key}, step {here.step}")
