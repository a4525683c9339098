"""Numbers, lists and tensors as operands, with the engine's rules for dtypes and rounding."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hookscope._probe import dtypes, trees
from hookscope._probe.arrays import Arrays
from hookscope._probe.problems import HookError

_NUMBER_DTYPES = {bool: "bool", int: "int64", float: "float32"}


def is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def to_dtype(value: Any) -> dtypes.DType:
    """A dtype of the language or of a framework, or the name of one."""
    is_named = isinstance(value, str) or type(value).__name__ in ("dtype", "DataType")
    dtype = dtypes.parse(str(value).rpartition(".")[2]) if is_named else None
    if dtype is None:
        raise HookError(f"{value if is_named else type(value).__name__} is not a dtype")
    return dtype


class Values:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.lib = arrays.lib
        self.is_tensor = arrays.is_tensor

    def describe(self, value: Any) -> str:
        if self.is_tensor(value):
            return f"a tensor of {self.arrays.dtype_of(value)} and shape {list(value.shape)}"
        if (items := trees.items_of(value)) is not None:
            return f"a {type(value).__name__} of {len(items)} items"
        is_plain = value is None or isinstance(value, int | float | str)
        return repr(value) if is_plain else f"a {type(value).__name__}"

    def truth(self, value: Any) -> bool:
        if self.is_tensor(value):
            if math.prod(value.shape) != 1:
                raise HookError(
                    f"{self.describe(value)} is neither true nor false. Use any(…) or all(…)."
                )
            return bool(self.item(value))
        if value is None or isinstance(value, int | float | str):
            return bool(value)
        return trees.items_of(value) != []

    def item(self, tensor: Any) -> Any:
        return self.arrays.to_numpy(tensor).item()

    def number(self, value: Any, role: str) -> Any:
        if self.is_tensor(value) and math.prod(value.shape) == 1:
            return self.item(value)
        if not is_number(value):
            raise HookError(f"{role} must be one number, not {self.describe(value)}")
        return value

    def integer(self, value: Any, role: str) -> int:
        number = self.number(value, role)
        if isinstance(number, float):
            raise HookError(f"{role} must be an integer, not {self.describe(value)}")
        return int(number)

    def tensor(self, value: Any, beside: Any = None) -> Any:
        """A list of numbers takes the dtype of the tensor `beside`, if that is of its kind."""
        if self.is_tensor(value):
            return value
        beside = beside if self.is_tensor(beside) else None
        if is_number(value):
            return self.operand(value, self.result_dtype([value]), beside)
        if not isinstance(value, tuple | list):
            raise HookError(f"a tensor or a number is needed here, not {self.describe(value)}")
        shape, scalars = self._unnested(value)
        if not scalars:
            return self.arrays.from_numpy(np.zeros(shape, np.int64), beside)
        dtype = self.result_dtype(scalars)
        if all(map(is_number, scalars)):
            other = dtype if beside is None else self.arrays.dtype_of(beside)
            dtype = other if dtypes.category(other) == dtypes.category(dtype) else dtype
            array = np.array(scalars, dtypes.working(dtype)).reshape(shape)
            return self.arrays.cast(self.arrays.from_numpy(array, beside), dtype)
        return self.compute(lambda *parts: self.lib.stack(parts).reshape(shape), scalars, dtype)

    def _unnested(self, value: Any) -> tuple[list[int], list[Any]]:
        if is_number(value) or (self.is_tensor(value) and not value.shape):
            return [], [value]
        if not isinstance(value, tuple | list):
            raise HookError("a tensor or a number is needed here. Pick one item, as with [0].")
        rows = [self._unnested(item) for item in value]
        inner = rows[0][0] if rows else []
        if any(shape != inner for shape, _ in rows):
            raise HookError("the rows of this list differ in length")
        return [len(rows), *inner], [scalar for _, scalars in rows for scalar in scalars]

    def operands(self, *values: Any) -> list[Any]:
        """Lists become tensors; numbers stay numbers."""
        beside = next(filter(self.is_tensor, values), None)
        return [value if is_number(value) else self.tensor(value, beside) for value in values]

    def result_dtype(self, operands: Sequence[Any], as_float: bool = False) -> str:
        """As in PyTorch, single values and then numbers count only if they are of a wider kind."""
        ranks: list[list[str]] = [[], [], []]
        for value in operands:
            if is_number(value):
                ranks[2].append(_NUMBER_DTYPES.get(type(value), "float32"))
            else:
                ranks[0 if value.shape else 1].append(self.arrays.dtype_of(value))
        found = [functools.reduce(dtypes.promote, names) for names in ranks if names]
        dtype = max(found, key=dtypes.category)
        return "float32" if as_float and not dtypes.is_float(dtype) else dtype

    def operand(self, value: Any, dtype: str, beside: Any) -> Any:
        """Ready to compute a result of `dtype`. A number is not rounded to 16 bits."""
        dtype = dtypes.working(dtype)
        if not is_number(value):
            return self.arrays.cast(value, dtype)
        with np.errstate(over="ignore"):
            return self.arrays.from_numpy(np.array(value).astype(dtype), beside)

    def compute(self, kernel: Callable[..., Any], operands: Sequence[Any], dtype: str) -> Any:
        """Runs `kernel` in `dtype`, or in float32 for 16 bits, and rounds a float result once."""
        beside = next(filter(self.is_tensor, operands), None)
        result = kernel(*(self.operand(value, dtype, beside) for value in operands))
        is_float = dtypes.is_float(self.arrays.dtype_of(result))
        return self.arrays.cast(result, dtype) if is_float else result

    def apply(self, kernel: Callable[..., Any], *values: Any, as_float: bool = False) -> Any:
        operands = self.operands(*values)
        dtype = self.result_dtype(operands, as_float)
        if all(map(is_number, operands)) and dtype == "float32":
            dtype = "float64"  # As in Python.
        return self.compute(kernel, operands, dtype)
