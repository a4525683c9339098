"""Puts an edit's results into a call, and refuses those that would make the job fail later."""

import ast
import inspect
from typing import Any

from hookscope._errors import suggestion
from hookscope._models import positional_names
from hookscope._probe import dtypes, trees
from hookscope._probe.expression.evaluator import Evaluator
from hookscope._probe.expression.operators import filled_like
from hookscope._probe.expression.values import Values, is_number
from hookscope._probe.framework import Framework
from hookscope._probe.problems import HookError
from hookscope._probe.sites import ROOT
from hookscope._probe.steps import Call


class _Conformer:
    def __init__(self, framework: Framework, call: Call) -> None:
        self._arrays = framework.arrays
        self._values = Values(framework.arrays)
        self._is_gradient = call.kind == "gradient"
        self._is_argument = call.kind == "pre"
        self._may_reshape = self._is_argument and call.site.id == ROOT
        self._may_cast = not self._is_gradient and bool(framework.precision())

    def conform(self, old: Any, new: Any, slot: str) -> Any:
        if new is old:
            return old
        if self._arrays.is_tensor(old):
            return self._tensor(old, new, slot)
        olds, news = trees.items_of(old), trees.items_of(new)
        if olds is None or next(trees.tensors_in(old, self._arrays.tensor_class), None) is None:
            return self._plain(old, new, slot)
        if news is None or len(news) != len(olds):
            raise HookError(f"{slot} must keep its {len(olds)} items. Assign to {slot}[0].")
        pairs = enumerate(zip(olds, news, strict=True))
        return trees.with_items(old, [self.conform(a, b, f"{slot}[{i}]") for i, (a, b) in pairs])

    def _plain(self, old: Any, new: Any, slot: str) -> Any:
        if isinstance(new, dtypes.DType):
            return getattr(self._arrays.lib, new)
        if old is not None and isinstance(new, str) != isinstance(old, str) and new is not None:
            raise HookError(f"{slot} is {self._values.describe(old)}, and must keep its type")
        return new

    def _tensor(self, old: Any, new: Any, slot: str) -> Any:
        arrays, describe = self._arrays, self._values.describe
        if new is None and self._is_argument and slot.startswith("kwargs"):
            return None
        if is_number(new):
            new = filled_like(self._values, old, new)
        if not arrays.is_tensor(new):
            raise HookError(f"{slot} must stay a tensor. To switch it off, try zeros_like({slot}).")
        if new.shape != old.shape and not self._may_reshape:
            raise HookError(f"{slot} must keep its shape {list(old.shape)}, but is {describe(new)}")
        dtype, new_dtype = arrays.dtype_of(old), arrays.dtype_of(new)
        both_float = dtypes.is_float(dtype) and dtypes.is_float(new_dtype)
        if new_dtype != dtype and not (self._may_cast and both_float):
            raise HookError(f"{slot} must keep its dtype. End with astype({slot}, {dtype}).")
        if arrays.device_of(new) != arrays.device_of(old):
            new = arrays.cast(arrays.from_numpy(arrays.to_numpy(new), old), new_dtype)
        if arrays.needs_gradient(old) and new.shape == old.shape:
            # What computed `old` still gets a gradient, if only zeros: DDP waits for every one.
            keep = arrays.lib.ones_like(old, dtype=arrays.lib.bool)
            chosen = self._values.apply(lambda a, b: arrays.lib.where(keep, a, b), new, old)
            return arrays.cast(chosen, new_dtype)
        # A copy, since the model may write into it.
        return new.clone()


def _check_new_keys(call: Call, keys: set[str]) -> None:
    if not keys:
        return
    parameters = inspect.signature(call.site.module.forward).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    positional = positional_names(call.site.module.forward)
    for key in keys:
        if key in positional[: len(call.args)]:
            raise HookError(f"'{key}' was passed by position, as args[{positional.index(key)}]")
        if key not in parameters and not takes_any:
            raise HookError(f"the module takes no '{key}'.{suggestion(key, parameters)}")


def apply_edit(framework: Framework, call: Call, edit: list[ast.stmt], with_kwargs: bool) -> None:
    """Changes `call` wholly or not at all."""
    scope = call.scope(with_kwargs)
    Evaluator(framework.arrays, scope).run(edit)
    conform = _Conformer(framework, call).conform
    with framework.arrays.without_autocast():
        if call.kind != "pre":
            name = "grad" if call.kind == "gradient" else "output"
            call.output = conform(call.output, scope[name], name)
            return
        args, kwargs = scope["args"], scope.get("kwargs", call.kwargs)
        if not isinstance(args, tuple | list) or len(args) != len(call.args):
            raise HookError(f"args must keep its {len(call.args)} items")
        if not isinstance(kwargs, dict):
            raise HookError("kwargs must stay a dict")
        _check_new_keys(call, kwargs.keys() - call.kwargs.keys())
        call.args, call.kwargs = (
            tuple(conform(call.args[i], new, f"args[{i}]") for i, new in enumerate(args)),
            {k: conform(call.kwargs.get(k), new, f"kwargs['{k}']") for k, new in kwargs.items()},
        )
