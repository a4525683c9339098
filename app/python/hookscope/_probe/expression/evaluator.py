"""Walks a checked syntax tree. Of the job's objects it reaches only tensors and containers."""

import ast
from typing import Any

from hookscope._probe import dtypes, trees
from hookscope._probe.arrays import Arrays
from hookscope._probe.expression import indexing, operators, syntax
from hookscope._probe.expression.functions import function_named
from hookscope._probe.expression.values import Values
from hookscope._probe.problems import HookError

_MOST_ITEMS = 100_000


def _checked_size(value: Any) -> Any:
    """Lines such as `a = [a, a]` would otherwise grow a value until it stalls the job."""
    pending, size = [value], 0
    while pending:
        item = pending.pop()
        if isinstance(item, tuple | list):
            size += len(item)
            pending += item
        if size > _MOST_ITEMS:
            raise HookError(f"a list holds more than {_MOST_ITEMS} items")
    return value


class Evaluator:
    """Assignments change `scope`, and never a tensor or container that is in it."""

    def __init__(self, arrays: Arrays, scope: dict[str, Any]) -> None:
        self._values = Values(arrays)
        self._scope = scope

    def run(self, statements: list[ast.stmt]) -> Any:
        """The value of the last statement."""
        result = None
        with self._values.arrays.without_autocast():
            for statement in statements:
                result = self._execute(statement)
        return result

    def holds(self, condition: list[ast.stmt]) -> bool:
        with self._values.lib.no_grad(), self._values.arrays.unobserved():
            return self._values.truth(self.run(condition))

    def _execute(self, statement: ast.stmt) -> Any:
        match statement:
            case ast.Assign(targets, term):
                value = self._value(term)
                for target in targets:
                    self._assign(target, value)
            case ast.AugAssign(target, op, term):
                old, operand = self._value(target), self._value(term)
                self._assign(target, operators.update(self._values, op, old, operand))
            case ast.Expr(term):
                return self._value(term)
        return None

    def _value(self, term: ast.expr) -> Any:
        values = self._values
        match term:
            case ast.Constant(constant):
                return operators.bounded(constant)
            case ast.Name(name):
                return self._scope[name] if name in self._scope else syntax.builtin(name)
            case ast.List(parts):
                return _checked_size([self._value(part) for part in parts])
            case ast.Tuple(parts):
                return _checked_size(tuple(self._value(part) for part in parts))
            case ast.UnaryOp(sign, operand):
                return operators.unary(values, sign, self._value(operand))
            case ast.BinOp(left, op, right):
                a, b = self._value(left), self._value(right)
                return _checked_size(operators.binary(values, op, a, b))
            case ast.BoolOp():
                return self._logical(term)
            case ast.Compare():
                return self._comparison(term)
            case ast.IfExp(test, body, otherwise):
                return self._value(body if values.truth(self._value(test)) else otherwise)
            case ast.Subscript(holder, index):
                return indexing.item_of(values, self._value(holder), self._value(index))
            case ast.Slice(lower, upper, step):
                return slice(self._bound(lower), self._bound(upper), self._bound(step))
            case ast.Attribute(holder, name):
                return self._attribute(self._value(holder), name)
            case ast.Call(ast.Name(name), arguments, keywords):
                positional = [self._value(argument) for argument in arguments]
                named = {word.arg or "": self._value(word.value) for word in keywords}
                return function_named(name).call(values, positional, named)
        raise HookError(f"{type(term).__name__} has no value")

    def _bound(self, term: ast.expr | None) -> int | None:
        value = None if term is None else self._value(term)
        return None if value is None else self._values.integer(value, "a slice's bound")

    def _logical(self, term: ast.BoolOp) -> Any:
        for part in term.values[:-1]:
            value = self._value(part)
            if self._values.truth(value) == isinstance(term.op, ast.Or):
                return value
        return self._value(term.values[-1])

    def _comparison(self, term: ast.Compare) -> Any:
        left, result = self._value(term.left), True
        for op, part in zip(term.ops, term.comparators, strict=True):
            if not self._values.truth(result):
                break
            right = self._value(part)
            left, result = right, operators.compare(self._values, op, left, right)
        return result

    def _attribute(self, holder: Any, name: str) -> Any:
        arrays = self._values.arrays
        if trees.named_items(holder) is not None:
            return indexing.item_of(self._values, holder, name)
        if arrays.is_tensor(holder):
            match name:
                case "shape":
                    return list(holder.shape)
                case "ndim":
                    return holder.ndim
                case "dtype":
                    return dtypes.DType(arrays.dtype_of(holder))
                case "T":
                    return arrays.permute(holder, list(reversed(range(holder.ndim))))
        raise HookError(f'{self._values.describe(holder)} has no attribute "{name}"')

    def _assign(self, target: ast.expr, value: Any) -> None:
        values = self._values
        match target:
            case ast.Name(name):
                self._scope[name] = _checked_size(value)
            case ast.Tuple(parts) | ast.List(parts):
                items = trees.items_of(value)
                if items is None or len(items) != len(parts):
                    described = values.describe(value)
                    raise HookError(f"{described} cannot be unpacked into {len(parts)} names")
                for part, item in zip(parts, items, strict=True):
                    self._assign(part, item)
            case ast.Subscript(holder, index):
                old = self._value(holder)
                self._assign(holder, indexing.with_item(values, old, self._value(index), value))
            case ast.Attribute(holder, name):
                old = self._value(holder)
                if trees.named_items(old) is None:
                    raise HookError(f'"{name}" cannot be assigned')
                self._assign(holder, indexing.with_item(values, old, name, value))
