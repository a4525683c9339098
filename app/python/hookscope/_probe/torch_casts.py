"""The casts that PyTorch really makes, seen from below autocast."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from hookscope._probe.framework import CastListener

_SPELT_OUT = ("to", "type", "type_as", "float", "half", "bfloat16", "double")


class _Caller(TorchFunctionMode):
    """Knows which function the model has called, which is gone by the time of the cast."""

    op = ""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not torch.compiler.is_dynamo_compiling():
            self.op = getattr(func, "__name__", "")
        return func(*args, **(kwargs or {}))


class _Casts(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, caller: _Caller, listener: CastListener) -> None:
        super().__init__()
        self._caller, self._listener = caller, listener

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Or compiled functions would run eagerly in the steps that are watched."""
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func is torch.ops.aten._to_copy.default and args[0].dtype != result.dtype:
            op = self._caller.op
            if args[0].is_floating_point() and result.is_floating_point():
                reason = (
                    "the model asks for it" if op in _SPELT_OUT else f"PyTorch cast it for {op}"
                )
                self._listener(op, reason, args[0], result)
        return result


@contextlib.contextmanager
def watch_casts(listener: CastListener) -> Iterator[None]:
    caller = _Caller()
    with caller, _Casts(caller, listener):
        yield
