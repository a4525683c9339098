"""From text to a checked syntax tree. Python's parser reads it; nothing is compiled or run."""

import ast
import math
from collections.abc import Collection
from typing import Any

from hookscope._errors import suggestion
from hookscope._probe import dtypes
from hookscope._probe.expression.functions import function_named
from hookscope._probe.problems import HookError

_LONGEST_TEXT = 64 << 10
_DEEPEST = 220
_LIBRARIES = ("torch", "np", "numpy", "paddle", "math", "F")
_CONSTANTS = {
    "inf": math.inf,
    "nan": math.nan,
    "pi": math.pi,
    "true": True,
    "false": False,
    "newaxis": None,
}
_ALLOWED = (
    *(ast.Expr, ast.Assign, ast.AugAssign, ast.Constant, ast.Name, ast.List, ast.Tuple),
    *(ast.UnaryOp, ast.BinOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Subscript, ast.Slice),
    *(ast.Attribute, ast.Call, ast.keyword, ast.Load, ast.Store),
    *(ast.unaryop, ast.operator, ast.boolop, ast.cmpop),
)


def builtin(name: str) -> Any:
    """Raises KeyError if the name means nothing by itself."""
    return dtypes.parse(name) or _CONSTANTS[name]


def _is_library(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr in ("nn", "functional", "linalg") and _is_library(node.value)
    return isinstance(node, ast.Name) and node.id in _LIBRARIES


class _Normaliser(ast.NodeTransformer):
    """Turns `torch.sum(x)` and `x.sum()` into `sum(x)`, and checks each call's arguments."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if _is_library(node.value) and isinstance(node.ctx, ast.Load):
            return ast.Name(node.attr, node.ctx)
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        call = node.value
        is_method = isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)
        if is_method and isinstance(call, ast.Call):
            name = getattr(call.func, "attr", "")
            if name in ("max", "min") and any(word.arg == "dim" for word in call.keywords):
                raise HookError(f"{name} gives only the values here, not PyTorch's pair")
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        callee, arguments = node.func, node.args
        keywords = [word.arg or "**" for word in node.keywords]
        if isinstance(callee, ast.Name):
            name = callee.id
        elif not isinstance(callee, ast.Attribute):
            raise HookError("only a function can be called")
        elif not _is_library(callee.value):
            name, arguments = callee.attr, [callee.value, *arguments]
        else:
            name = callee.attr
            is_unbiased = name == "std" and ast.unparse(callee.value) in ("torch", "paddle")
            if is_unbiased and not {"ddof", "correction"} & set(keywords):
                raise HookError("the framework's std divides by n - 1, but std here divides by n")
        function_named(name).places_of(len(arguments), keywords)
        return ast.Call(
            ast.Name(name, ast.Load()),
            [self.visit(argument) for argument in arguments],
            [self.visit(word) for word in node.keywords],
        )


def _check_forms(statements: list[ast.stmt]) -> None:
    pending: list[tuple[ast.AST, int]] = [(statement, 0) for statement in statements]
    while pending:
        node, depth = pending.pop()
        if depth > _DEEPEST:
            raise HookError("the expression is nested too deeply")
        is_odd = isinstance(node, ast.Constant) and isinstance(node.value, bytes | complex)
        if is_odd or not isinstance(node, _ALLOWED) or isinstance(node, ast.LShift | ast.RShift):
            raise HookError(f"expressions do not have this part of Python ({type(node).__name__})")
        pending += [(child, depth + 1) for child in ast.iter_child_nodes(node)]


def parse(text: str, is_condition: bool = False) -> list[ast.stmt]:
    if len(text) > _LONGEST_TEXT:
        raise HookError("the text is longer than 64 KiB")
    lines = (line.strip() for line in text.replace("\xa0", " ").splitlines())
    try:
        statements = ast.parse("\n".join(lines)).body
        _check_forms(statements)
        statements = [_Normaliser().visit(statement) for statement in statements]
    except SyntaxError as error:
        raise HookError(f"{error.msg}, at line {error.lineno}, column {error.offset}") from None
    except (RecursionError, MemoryError):
        raise HookError("the expression is nested too deeply") from None
    except ValueError as error:
        raise HookError(str(error)) from None
    if is_condition and statements and [type(s) for s in statements] != [ast.Expr]:
        raise HookError("only one expression can stand here")
    return statements


def _assigned_names(target: ast.expr) -> list[str]:
    if isinstance(target, ast.Tuple | ast.List):
        return [name for part in target.elts for name in _assigned_names(part)]
    if isinstance(target, ast.Subscript | ast.Attribute):
        return _assigned_names(target.value)
    if not isinstance(target, ast.Name):
        raise HookError("only a name, or an item or slice of one, can be assigned")
    return [target.id]


def check_names(
    statements: list[ast.stmt], provided: Collection[str], assignable: Collection[str]
) -> None:
    known = {*provided, *_CONSTANTS}
    for statement in statements:
        nodes = list(ast.walk(statement))
        callees = {node.func for node in nodes if isinstance(node, ast.Call)}
        for node in nodes:
            if not isinstance(node, ast.Name) or node in callees or node.id in known:
                continue
            if node.id == "kwargs":
                raise HookError("it uses kwargs, but has no with_kwargs")
            if isinstance(node.ctx, ast.Load) and not dtypes.parse(node.id):
                raise HookError(f'there is no "{node.id}" here.{suggestion(node.id, known)}')
        targets = [statement.target] if isinstance(statement, ast.AugAssign) else []
        for target in getattr(statement, "targets", targets):
            for name in _assigned_names(target):
                if name in provided and name not in assignable:
                    raise HookError(f"{name} can be read here, but not assigned")
                known.add(name)
