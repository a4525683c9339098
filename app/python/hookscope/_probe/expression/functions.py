"""The functions that an expression can call, and no others."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hookscope._errors import suggestion
from hookscope._probe import dtypes, trees
from hookscope._probe.expression.operators import bounded, filled_like
from hookscope._probe.expression.values import Values, is_number, to_dtype
from hookscope._probe.problems import HookError

_IGNORED_LABEL = -100
_FUNCTION_SPELLINGS = {
    "clamp": "clip",
    "to": "astype",
    "mse_loss": "mse",
    "amax": "max",
    "amin": "min",
}
_KEYWORD_SPELLINGS = {
    "dim": "axis",
    "keepdim": "keepdims",
    "p": "ord",
    "correction": "ddof",
    "target": "labels",
    "min": "low",
    "a_min": "low",
    "max": "high",
    "a_max": "high",
}

Run = Callable[..., Any]


@dataclass(frozen=True)
class Function:
    name: str
    parameters: list[str]
    required: int
    run: Run  # Takes the Values, then every parameter, with None for one left out.

    def places_of(self, positional: int, keywords: Sequence[str]) -> list[int]:
        """Which parameter each argument fills."""
        usage = f"Write {self.name}({', '.join(self.parameters)})."
        places = list(range(positional))
        for word in keywords:
            name = word if word in self.parameters else _KEYWORD_SPELLINGS.get(word)
            if name not in self.parameters:
                raise HookError(f'{self.name} has no argument "{word}". {usage}')
            places.append(self.parameters.index(name))
        if positional > len(self.parameters) or len(set(places)) < len(places):
            raise HookError(f"{self.name} is given too many arguments. {usage}")
        if not set(range(self.required)) <= set(places):
            raise HookError(f"{self.name} is given too few arguments. {usage}")
        return places

    def call(self, values: Values, positional: list[Any], named: dict[str, Any]) -> Any:
        arguments: list[Any] = [None] * len(self.parameters)
        places = self.places_of(len(positional), list(named))
        for place, argument in zip(places, [*positional, *named.values()], strict=True):
            arguments[place] = argument
        if (
            self.name in ("max", "min")
            and len(positional) > 1
            and _is_single(values, positional[0])
        ):
            result = positional[0]
            for other in positional[1:]:
                result = values.apply(getattr(values.lib, self.name + "imum"), result, other)
        else:
            result = self.run(values, *arguments)
        only_constants = all(x is None or isinstance(x, int | float | str) for x in arguments)
        return values.item(result) if only_constants and values.is_tensor(result) else result


def _is_single(values: Values, value: Any) -> bool:
    return is_number(value) or (values.is_tensor(value) and not value.shape)


def _elementwise(name: str, as_float: bool = False) -> Run:
    def run(values: Values, *operands: Any) -> Any:
        kernel = getattr(values.lib, name, None) or getattr(values.lib.nn.functional, name)
        return values.apply(kernel, *operands, as_float=as_float)

    return run


def _axes(values: Values, x: Any, axis: Any) -> list[int]:
    if axis is None:
        return list(range(x.ndim))
    axes = [values.integer(a, "axis") for a in (axis if isinstance(axis, tuple | list) else [axis])]
    if not axes or any(not -max(x.ndim, 1) <= a < max(x.ndim, 1) for a in axes):
        raise HookError(f"axis {axes} is outside shape {list(x.shape)}")
    return axes


def _reduction(name: str, dtype: str | None = None, as_float: bool = False) -> Run:
    def run(values: Values, x: Any, axis: Any, keep: Any) -> Any:
        x = values.operands(x)[0]
        if dtype is not None:
            x = values.arrays.cast(values.tensor(x), dtype)
        reduce = getattr(values.lib, name)
        return values.apply(
            lambda t: reduce(t, axis=_axes(values, t, axis), keepdim=values.truth(keep)),
            x,
            as_float=as_float,
        )

    return run


def _absmax(values: Values, x: Any, axis: Any, keep: Any) -> Any:
    return _reduction("amax")(values, values.apply(values.lib.abs, x), axis, keep)


def _position_of(name: str) -> Run:
    def run(values: Values, x: Any, axis: Any, keep: Any) -> Any:
        x, keep = values.arrays.widened(values.tensor(x)), values.truth(keep)
        is_flat, rank = axis is None, x.ndim
        x, axis = (x.reshape([-1]), 0) if is_flat else (x, values.integer(axis, "axis"))
        options = {"axis": axis, "keepdim": keep and not is_flat}
        lib, is_nan = values.lib, x != x
        # A NaN wins, which Paddle does not see to.
        first_nan = lib.argmax(values.arrays.cast(is_nan, "int32"), **options)
        found = lib.where(lib.any(is_nan, **options), first_nan, getattr(lib, name)(x, **options))
        return found.reshape([1] * rank) if keep and is_flat else found

    return run


def _along_axis(name: str) -> Run:
    def run(values: Values, x: Any, axis: Any) -> Any:
        kernel = getattr(values.lib.nn.functional, name)
        return values.apply(lambda t: kernel(t, values.integer(axis, "axis")), x, as_float=True)

    return run


def _filled(number: int) -> Run:
    return lambda values, x, dtype: filled_like(
        values, values.tensor(x), number, None if dtype is None else to_dtype(dtype)
    )


def _astype(values: Values, x: Any, dtype: Any) -> Any:
    exact = values.operand(x, "float64", None) if isinstance(x, float) else values.tensor(x)
    return values.arrays.cast(exact, to_dtype(dtype))


def _clip(values: Values, x: Any, low: Any, high: Any) -> Any:
    if low is None and high is None:
        raise HookError("clip needs a low bound, a high bound or both")
    where = values.lib.where
    if low is not None:
        x = values.apply(lambda t, bound: where(t < bound, bound, t), x, low)
    if high is not None:
        x = values.apply(lambda t, bound: where(t > bound, bound, t), x, high)
    return x


def _relu(values: Values, x: Any) -> Any:
    return values.apply(lambda t, zero: values.lib.where(t <= zero, zero, t), x, 0)


def _where(values: Values, condition: Any, a: Any, b: Any) -> Any:
    mask = values.arrays.cast(values.tensor(condition, a if values.is_tensor(a) else b), "bool")
    operands = values.operands(a, b)
    dtype = values.result_dtype(operands)
    chosen = values.lib.where(mask, *(values.operand(x, dtype, mask) for x in operands))
    return values.arrays.cast(chosen, dtype)


def _norm(values: Values, x: Any, order: Any, axis: Any, keep: Any) -> Any:
    order = 2 if order is None else values.number(order, "ord")
    return values.apply(
        lambda t: values.arrays.norm(t, float(order), _axes(values, t, axis), values.truth(keep)),
        x,
        as_float=True,
    )


def _std(values: Values, x: Any, axis: Any, ddof: Any, keep: Any) -> Any:
    def kernel(t: Any) -> Any:
        axes = _axes(values, t, axis)
        count = math.prod(t.shape[a] for a in axes) - values.number(ddof or 0, "ddof")
        deviations = t - values.lib.mean(t, axis=axes, keepdim=True)
        spread = values.arrays.norm(deviations, 2.0, axes, values.truth(keep))
        return spread * (count**-0.5 if count > 0 else math.inf)

    return values.apply(kernel, x, as_float=True)


def _mse(values: Values, a: Any, b: Any) -> Any:
    return values.apply(lambda x, y: ((x - y) * (x - y)).mean(), a, b, as_float=True)


def _cross_entropy(values: Values, logits: Any, labels: Any) -> Any:
    logits = values.tensor(logits)
    wanted = values.arrays.to_numpy(values.tensor(labels))
    rows = tuple(logits.shape[:-1])
    fits = wanted.shape == rows or wanted.size == math.prod(rows) == 1
    if not logits.shape or wanted.dtype.kind not in "iu" or not fits:
        raise HookError(f"{values.describe(logits)} needs integer labels of shape {list(rows)}")
    classes, wanted = logits.shape[-1], wanted.reshape(-1).astype("int64")
    (counted,) = (wanted != _IGNORED_LABEL).nonzero()
    if ((wanted[counted] < 0) | (wanted[counted] >= classes)).any():
        raise HookError(f"a label is outside the {classes} classes")
    places = values.arrays.from_numpy(counted * classes + wanted[counted], logits)
    log_softmax = values.lib.nn.functional.log_softmax
    return values.apply(
        lambda t: -log_softmax(t, -1).reshape([-1])[places].mean(), logits, as_float=True
    )


def _length(values: Values, x: Any) -> int:
    if values.is_tensor(x) and x.shape:
        return int(x.shape[0])
    items = x if isinstance(x, str) else trees.items_of(x)
    if items is None:
        raise HookError(f"{values.describe(x)} has no length")
    return len(items)


def _string_method(method: Callable[..., Any]) -> Run:
    def run(values: Values, text: Any, *arguments: Any) -> Any:
        if not isinstance(text, str):
            raise HookError(f"a string is needed here, not {values.describe(text)}")
        given = (tuple(x) if isinstance(x, list) else x for x in arguments if x is not None)
        return bounded(method(text, *given))

    return run


def _all_functions() -> dict[str, Function]:
    over_axes = "x axis? keepdims?"
    table: dict[str, tuple[str, Run]] = {
        "abs": ("x", _elementwise("abs")),
        "absmax": (over_axes, _absmax),
        "all": (over_axes, _reduction("all", "bool")),
        "any": (over_axes, _reduction("any", "bool")),
        "astype": ("x dtype", _astype),
        "clip": ("x low? high?", _clip),
        "cross_entropy": ("logits labels", _cross_entropy),
        "detach": ("x", lambda values, x: values.tensor(x).detach()),
        "len": ("x", _length),
        "max": (over_axes, _reduction("amax")),
        "mean": (over_axes, _reduction("mean", as_float=True)),
        "min": (over_axes, _reduction("amin")),
        "mse": ("a b", _mse),
        "norm": ("x ord? axis? keepdims?", _norm),
        "ones_like": ("x dtype?", _filled(1)),
        "relu": ("x", _relu),
        "replace": ("text old new count?", _string_method(str.replace)),
        "std": ("x axis? ddof? keepdims?", _std),
        "sum": (over_axes, _reduction("sum")),
        "where": ("condition a b", _where),
        "zeros_like": ("x dtype?", _filled(0)),
    }
    for name in ("exp", "log", "sqrt", "tanh", "sigmoid", "isnan", "isinf", "isfinite"):
        table[name] = ("x", _elementwise(name, as_float=True))
    table |= {name: ("a b", _elementwise(name)) for name in ("maximum", "minimum")}
    table |= {name: (over_axes, _position_of(name)) for name in ("argmax", "argmin")}
    table |= {name: ("x axis", _along_axis(name)) for name in ("softmax", "log_softmax")}
    for method in (str.startswith, str.endswith, str.removeprefix, str.removesuffix):
        table[method.__name__] = ("text affix", _string_method(method))
    functions = {}
    for name, (signature, run) in table.items():
        parameters = signature.replace("?", "").split()
        functions[name] = Function(name, parameters, len(parameters) - signature.count("?"), run)
    return functions


_FUNCTIONS = _all_functions()


def function_named(name: str) -> Function:
    function = _FUNCTIONS.get(_FUNCTION_SPELLINGS.get(name, name))
    if function is None:
        hint = f" Write astype(x, {dtype})." if (dtype := dtypes.parse(name)) else ""
        raise HookError(f'there is no function "{name}".{hint or suggestion(name, _FUNCTIONS)}')
    return function
