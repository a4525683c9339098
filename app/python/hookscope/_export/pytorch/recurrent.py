"""Shapes for recurrent ops while tracing.

The graph holds each as one op, but PyTorch learns its shapes by unrolling it over the sequence,
which takes minutes for a long one and fixes its length.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

_OPS = ("lstm", "gru", "rnn_tanh", "rnn_relu")
_KEYS = (torch._C.DispatchKey.CompositeImplicitAutograd, torch._C.DispatchKey.Autograd)


def _shapes_only(sequence: torch.Tensor, hidden: Any, *settings: Any) -> tuple[torch.Tensor, ...]:
    *_, is_bidirectional, is_batch_first = settings
    states = [hidden] if isinstance(hidden, torch.Tensor) else hidden
    steps, batch = (sequence.transpose(0, 1) if is_batch_first else sequence).shape[:2]
    output = sequence.new_empty(steps, batch, states[0].shape[2] * (2 if is_bidirectional else 1))
    return (
        output.transpose(0, 1) if is_batch_first else output,
        *(state.new_empty(state.shape) for state in states),
    )


@contextlib.contextmanager
def not_unrolled() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name in _OPS:
            op = getattr(torch.ops.aten, name).input
            stack.callback(op._dispatch_cache.clear)
            stack.callback(op.py_kernels.update, dict(op.py_kernels))
            op.py_kernels.update({key: _shapes_only for key in _KEYS if key in op.py_kernels})
            op._dispatch_cache.clear()
        yield
