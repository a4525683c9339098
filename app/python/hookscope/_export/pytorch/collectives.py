"""Keeps an export on one rank from talking to the others, which would pair with the wrong call."""

import contextlib
from typing import Any

from torch import distributed
from torch.utils._python_dispatch import TorchDispatchMode

from hookscope._errors import ExportError


class _Refusal(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if "c10d" in func.namespace:
            raise ExportError(
                f"the model talks to other ranks ({func.name()}), as SyncBatchNorm does while it "
                "trains. Export it in evaluation mode, or from a process of its own."
            )
        return func(*args, **(kwargs or {}))


def refusing_collectives() -> contextlib.AbstractContextManager[Any]:
    has_group = distributed.is_available() and distributed.is_initialized()
    return _Refusal() if has_group else contextlib.nullcontext()
