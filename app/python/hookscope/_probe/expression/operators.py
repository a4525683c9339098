"""Arithmetic and comparisons."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from hookscope._probe import dtypes, trees
from hookscope._probe.expression.values import Values, is_number, to_dtype
from hookscope._probe.problems import HookError

LONGEST_STRING = 4096
_INT64_LIMIT = 1 << 63

# For Python numbers, and the frameworks' name for tensors.
_ARITHMETIC: dict[type, tuple[Callable[[Any, Any], Any], str]] = {
    ast.Add: (operator.add, "add"),
    ast.Sub: (operator.sub, "subtract"),
    ast.Mult: (operator.mul, "multiply"),
    ast.Div: (operator.truediv, "divide"),
    ast.FloorDiv: (operator.floordiv, "floor_divide"),
    ast.Mod: (operator.mod, "remainder"),
    ast.Pow: (operator.pow, "pow"),
    ast.MatMult: (operator.matmul, "matmul"),
    ast.BitAnd: (operator.and_, "bitwise_and"),
    ast.BitOr: (operator.or_, "bitwise_or"),
    ast.BitXor: (operator.xor, "bitwise_xor"),
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def bounded(value: Any) -> Any:
    """Keeps integers and strings from growing until they fill the job's memory."""
    if isinstance(value, int) and not -_INT64_LIMIT <= value < _INT64_LIMIT:
        return float(value)
    if isinstance(value, str) and len(value) > LONGEST_STRING:
        raise HookError(f"a string grows to more than {LONGEST_STRING} characters")
    return value


def _power(base: float, exponent: float) -> float:
    if base == 0 and exponent < 0:
        raise ZeroDivisionError("division by zero")
    with np.errstate(all="ignore"):
        rough = float(np.float64(base) ** exponent)
    is_exact = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0
    return base**exponent if is_exact and abs(rough) < _INT64_LIMIT else rough


def unary(values: Values, op: ast.unaryop, operand: Any) -> Any:
    if isinstance(op, ast.Not):
        return not values.truth(operand)
    if isinstance(op, ast.UAdd):
        return values.operands(operand)[0]
    if isinstance(op, ast.USub):
        return bounded(-operand) if is_number(operand) else values.apply(operator.neg, operand)
    return ~operand if is_number(operand) else values.apply(values.lib.bitwise_not, operand)


def binary(values: Values, op: ast.operator, left: Any, right: Any) -> Any:
    on_numbers, name = _ARITHMETIC[type(op)]
    if is_number(left) and is_number(right):
        return bounded((_power if name == "pow" else on_numbers)(left, right))
    if values.is_tensor(left) or values.is_tensor(right):
        return values.apply(getattr(values.lib, name), left, right, as_float=name == "divide")
    if name == "add" and isinstance(left, str) and isinstance(right, str):
        return bounded(left + right)
    if name == "add" and isinstance(left, tuple | list) and isinstance(right, tuple | list):
        return (*left, *right) if isinstance(left, tuple) else [*left, *right]
    raise HookError(f"cannot {name} {values.describe(left)} and {values.describe(right)}")


def update(values: Values, op: ast.operator, left: Any, right: Any) -> Any:
    """`*=` and its like, which keep a tensor's shape and dtype."""
    result = binary(values, op, left, right)
    if not values.is_tensor(left) or not left.shape:
        return result
    dtype = values.arrays.dtype_of(left)
    loses_fraction = dtypes.is_float(values.arrays.dtype_of(result)) and not dtypes.is_float(dtype)
    if result.shape != left.shape or loses_fraction:
        raise HookError(f"{values.describe(result)} does not fit in {values.describe(left)}")
    return values.arrays.cast(result, dtype)


def _is_alike(values: Values, left: Any, right: Any) -> bool:
    """For two values that are not both numbers or tensors."""
    if left is None or right is None:
        return left is right
    if isinstance(left, dtypes.DType) or isinstance(right, dtypes.DType):
        return to_dtype(left) == to_dtype(right)
    lefts, rights = trees.items_of(left), trees.items_of(right)
    if lefts is None or rights is None:
        return left == right if isinstance(left, str) and isinstance(right, str) else left is right
    return len(lefts) == len(rights) and all(
        values.truth(compare(values, ast.Eq(), a, b)) for a, b in zip(lefts, rights, strict=True)
    )


def _contains(values: Values, container: Any, item: Any) -> bool:
    if isinstance(container, tuple | list):
        return any(values.truth(compare(values, ast.Eq(), item, other)) for other in container)
    keys = container if isinstance(container, str) else trees.named_items(container)
    if keys is None:
        raise HookError(
            f'"in" looks in a list, a dict or a string, not {values.describe(container)}'
        )
    return isinstance(item, str) and item in keys


def _compare_tensors(
    values: Values, holds: Callable[[Any, Any], Any], left: Any, right: Any
) -> Any:
    operands = values.operands(left, right)
    dtype = values.result_dtype(operands)
    if dtypes.is_float(dtype):
        # A number is rounded like the tensor, so that a float16 0.1 equals 0.1.
        beside = left if values.is_tensor(left) else right
        operands = [values.arrays.cast(values.operand(x, dtype, beside), dtype) for x in operands]
    return values.compute(holds, operands, dtype if dtypes.is_float(dtype) else "int64")


def compare(values: Values, op: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(op, ast.Is | ast.IsNot):
        is_plain = type(left) is type(right) and isinstance(left, int | float | str)
        return (left == right if is_plain else left is right) == isinstance(op, ast.Is)
    if isinstance(op, ast.In | ast.NotIn):
        return _contains(values, right, left) == isinstance(op, ast.In)
    holds = _COMPARISONS[type(op)]
    if is_number(left) and is_number(right):
        return holds(left, right)
    has_tensor = values.is_tensor(left) or values.is_tensor(right)
    if has_tensor and left is not None and right is not None:
        return _compare_tensors(values, holds, left, right)
    if not isinstance(op, ast.Eq | ast.NotEq):
        raise HookError(f"{values.describe(left)} and {values.describe(right)} have no order")
    return _is_alike(values, left, right) == isinstance(op, ast.Eq)


def filled_like(values: Values, tensor: Any, number: float, dtype: str | None = None) -> Any:
    dtype = dtype or values.arrays.dtype_of(tensor)
    if not dtypes.is_float(dtype) and not math.isfinite(number):
        raise HookError(f"{number} cannot be stored in {values.describe(tensor)}")
    single = values.operand(number, dtype, tensor)
    return values.arrays.cast(values.lib.broadcast_to(single, list(tensor.shape)).clone(), dtype)
