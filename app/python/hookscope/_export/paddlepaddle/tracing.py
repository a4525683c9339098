"""Turning a layer into a PIR program, with markers."""

import contextlib
import functools
import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import paddle
from paddle.jit.dy2static.convert_call_func import convert_call
from paddle.jit.dy2static.convert_operators import convert_load

from hookscope._export.paddlepaddle import structure
from hookscope._export.paddlepaddle.markers import marking_calls, marking_dtypes
from hookscope._export.paddlepaddle.state import borrowed
from hookscope._export.paddlepaddle.structure import Call
from hookscope._export.patching import dropping_gradient_hooks, patched
from hookscope._export.sources import short_path

Frame = tuple[str, int, str]

_FRAME = re.compile(r'File "(.+)", line (\d+)')
_PLUMBING = re.compile(r"/paddle/(jit|base|utils)/|/paddle/nn/layer/layers\.py|/hookscope/_export/")
_MOST_FRAMES = 4


@dataclass
class Trace:
    """`frames` has an entry for each op of `document`, each before those in its regions."""

    document: dict[str, Any]
    frames: list[tuple[Frame, ...]]
    weights: dict[str, Any]


@contextlib.contextmanager
def _refusing_open_counts() -> Iterator[None]:
    """Paddle aborts the process if an op is to have as many results as an open size."""

    def checked(name: str) -> Any:
        build = getattr(paddle._C_ops, name)

        def check(x: Any, axis: int, *rest: Any) -> Any:
            if x.shape[axis] < 0:
                raise ValueError(f"{name} needs a fixed size on axis {axis}")
            return build(x, axis, *rest)

        return patched(paddle._C_ops, name, check)

    with checked("unbind"), checked("unstack"):
        yield


class _Root(paddle.nn.Layer):  # type: ignore[misc]
    """Takes the tensors flat, so that the model itself is called as the user calls it."""

    def __init__(self, model: Any, call: Call) -> None:
        super().__init__()
        self.model = model
        self.call = call

    @paddle.jit.not_to_static  # type: ignore[untyped-decorator]
    def run(self, tensors: list[Any]) -> list[Any]:
        remaining = iter(tensors)
        call = self.call.map(lambda _: next(remaining))
        with marking_calls(self.model), marking_dtypes(), _refusing_open_counts():
            result = convert_call(self.model)(*call.args, **call.kwargs)
        outputs = [convert_load(tensor) for tensor in structure.tensors(result)]
        for index, output in enumerate(outputs):
            paddle._pir_ops.fetch(output, f"fetch_name_{index}", index).persistable = True
        return outputs

    def forward(self, tensors: list[Any]) -> Any:
        return self.run(tensors)


def _all_ops(block: Any) -> Iterator[Any]:
    for op in block.ops:
        yield op
        for inner in op.blocks():
            yield from _all_ops(inner)


@functools.lru_cache(maxsize=4096)
def _shown_place(place: str) -> tuple[str, int] | None:
    found = _FRAME.search(place)
    if found is None or _PLUMBING.search(Path(found[1]).as_posix()):
        return None
    return short_path(found[1]), int(found[2])


def _frames(op: Any) -> tuple[Frame, ...]:
    lines = op.callstack if op.has_attr("op_callstack") else []
    frames: list[Frame] = []
    for place, code in reversed(list(zip(lines[::2], lines[1::2], strict=False))):
        # What comes before this file led to the export, not to the op.
        if __file__ in place or len(frames) == _MOST_FRAMES:
            break
        if shown := _shown_place(place):
            frames.insert(0, (*shown, code.strip()))
    return tuple(frames)


def trace(model: Any, call: Call, names: list[str], shapes: list[list[int]]) -> Trace:
    """`shapes` has -1 for each size to leave open."""
    specs = [
        paddle.static.InputSpec(shape, tensor.dtype, name, not structure.is_float(tensor))
        for name, shape, tensor in zip(names, shapes, call.tensors(), strict=True)
    ]
    with borrowed(model), paddle.enable_grad(), dropping_gradient_hooks(paddle.pir.Value):
        root = paddle.jit.to_static(_Root(model, call), [specs], full_graph=True, backend=None)
        concrete = root.forward.concrete_program
    program = concrete.main_program
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.json")
        paddle.core.serialize_pir_program(program, str(path), True, False, True)
        document = json.loads(path.read_bytes())
    frames = [_frames(op) for op in _all_ops(program.global_block())]
    weights = {t.name: t for t in concrete.parameters[0] if t._is_initialized()}
    return Trace(document, frames, weights)
