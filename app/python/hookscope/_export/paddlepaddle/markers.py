"""Marker ops, which carry what is seen during tracing into the saved program.

Paddle numbers values only when it saves, and replaces some while it builds a loop. A marker
reads the values that it is about, so in the saved program its operands are their final ids.
"""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any

import paddle
from paddle.incubate.nn.layer import fused_transformer
from paddle.jit.dy2static.convert_operators import convert_load
from paddle.nn.layer import transformer

from hookscope._export.paddlepaddle import structure
from hookscope._export.paddlepaddle.structure import Call
from hookscope._export.patching import patched

ATTRIBUTE = "hookscope_marker"


def _mark(kind: str, values: list[Any], **details: Any) -> Any:
    """The first operand is a placeholder, since a marker may be about no value."""
    placeholder = paddle._C_ops.full_int_array([0], paddle.int64, paddle.CPUPlace())
    marker = paddle._C_ops.builtin_combine([placeholder, *values]).get_defining_op()
    marker.set_str_attr(ATTRIBUTE, json.dumps({"kind": kind, **details}))
    return marker


def _kept_apart(is_own: Callable[[Any], bool]) -> Callable[[Any], Any]:
    """A mapping that puts an alias for each value that it saw before, or that is not `is_own`."""
    seen: list[Any] = []

    def keep_apart(tensor: Any) -> Any:
        value = convert_load(tensor)
        if not value.is_dense_tensor_type():
            return tensor
        if is_own(value) and not any(value.is_same(other) for other in seen):
            seen.append(value)
            return tensor
        alias = paddle._C_ops.assign(value)
        alias.stop_gradient = value.stop_gradient
        _mark("alias", [alias])
        return alias

    return keep_apart


def _is_computed_after(value: Any, marker: Any) -> bool:
    op = value.get_defining_op()
    return op is not None and op.id() > marker.id() and op.name() != "builtin.parameter"


def _obstacle(item: Any) -> str:
    """Why a call that passes or returns `item` can have no signature, or nothing."""
    if holder := structure.opaque_holder(item):
        return f"It passes tensors inside a {holder}."
    if not all(convert_load(t).is_dense_tensor_type() for t in structure.tensors(item)):
        return "It passes a list whose length is known only when the model runs."
    return ""


def _values(item: Any) -> list[Any]:
    return [convert_load(tensor) for tensor in structure.tensors(item)]


def _marked_call(path: str, run: Callable[..., Any], call: Call) -> Any:
    call = call.map(_kept_apart(lambda _: True))
    obstacle = _obstacle([call.args, call.kwargs])
    entry = _mark(
        "enter",
        [] if obstacle else _values(call.tensors()),
        path=path,
        args=[structure.describe(item) for item in call.args],
        kwargs=[[key, structure.describe(item)] for key, item in call.kwargs.items()],
        obstacle=obstacle,
    )
    try:
        result = run(*call.args, **call.kwargs)
    except Exception:
        _mark("leave", [], result=None, obstacle="It raises an error that its caller handles.")
        raise
    result = structure.map_tensors(result, _kept_apart(lambda v: _is_computed_after(v, entry)))
    obstacle = _obstacle(result) if path else ""
    values = [] if obstacle else _values(result)
    _mark("leave", values, result=structure.describe(result), obstacle=obstacle)
    return result


@contextlib.contextmanager
def marking_calls(model: Any) -> Iterator[None]:
    """Put an `enter` and a `leave` marker around each call of `model` or one of its sublayers."""
    paths = {id(layer): path for path, layer in model.named_sublayers(include_self=True)}
    original = paddle.nn.Layer._dygraph_call_func

    def call(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        if id(layer) not in paths or paddle.in_dynamic_mode():
            return original(layer, *args, **kwargs)
        return _marked_call(paths[id(layer)], original.__get__(layer), Call(args, kwargs))

    with patched(paddle.nn.Layer, "_dygraph_call_func", call):
        yield


def _current_block() -> Any:
    return paddle.pir.get_current_insertion_point().block()


class _DTypeOrigins:
    """Which value a dtype was read from. Each read of `Value.dtype` gives a new object."""

    def __init__(self) -> None:
        self._read = vars(paddle.pir.Value)["dtype"].fget
        self._origins: dict[int, tuple[Any, Any, Any]] = {}

    def read(self, value: Any) -> Any:
        dtype = self._read(value)
        if "float" in str(dtype).lower():
            self._origins[id(dtype)] = (dtype, value, _current_block())
        return dtype

    def origin(self, dtype: Any) -> Any:
        if id(dtype) not in self._origins:
            return None
        _, value, block = self._origins[id(dtype)]
        # A value in a finished branch or loop body is out of reach, and may be gone.
        reachable = (_current_block(), paddle.static.default_main_program().global_block())
        return value if block in reachable else None

    def following(self, build: Callable[..., Any]) -> Callable[..., Any]:
        def marked(*args: Any, **kwargs: Any) -> Any:
            result = build(*args, **kwargs)
            for argument in args:
                if (origin := self.origin(argument)) is not None:
                    _mark("dtype_of", [result, origin])
            return result

        return marked


@contextlib.contextmanager
def marking_dtypes() -> Iterator[None]:
    """Keep the casts that change nothing in float32, and mark each dtype that follows a value's."""
    origins = _DTypeOrigins()
    astype = paddle.pir.Value.astype
    convert_mask = transformer._convert_attention_mask

    def always_cast(value: Any, dtype: Any) -> Any:
        return paddle.cast(value, dtype) if structure.is_float(value) else astype(value, dtype)

    def always_convert_mask(mask: Any, dtype: Any) -> Any:
        is_additive = isinstance(mask, paddle.pir.Value) and structure.is_float(mask)
        return paddle.cast(mask, dtype) if is_additive else convert_mask(mask, dtype)

    with contextlib.ExitStack() as stack:
        stack.enter_context(patched(paddle.pir.Value, "dtype", property(origins.read)))
        stack.enter_context(patched(paddle.pir.Value, "astype", always_cast))
        for module in (transformer, fused_transformer):
            stack.enter_context(patched(module, "_convert_attention_mask", always_convert_mask))
        for name in ("cast", "full", "full_like", "full_with_tensor"):
            build = origins.following(getattr(paddle._C_ops, name))
            stack.enter_context(patched(paddle._C_ops, name, build))
        yield
