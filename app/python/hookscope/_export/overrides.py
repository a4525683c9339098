"""`MODULE_PATTERN.KWARG=LITERAL`: another value for an argument that an export bakes in."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hookscope._errors import ExportError
from hookscope._models import matches_glob

_NOT_FINITE = ("inf", "-inf", "nan")


@dataclass(frozen=True)
class Override:
    pattern: str  # Empty for the whole model.
    argument: str  # A name, or the digits of a position.
    value: Any

    def matches(self, path: str, class_name: str) -> bool:
        """As a hook's `at` does."""
        if self.pattern.startswith("class:"):
            return self.pattern.removeprefix("class:") == class_name
        if not path or not self.pattern:
            return path == self.pattern
        return matches_glob(self.pattern, path)


def _is_plain(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _literal(text: str, setting: str) -> Any:
    if text in _NOT_FINITE:
        return float(text)
    refusal = ExportError(
        f"cannot set {setting}: the value must be a number, True, False, None, "
        "text in quotes, or a tuple of those"
    )
    try:
        value = ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError) as error:
        raise refusal from error
    if not _is_plain(value):
        raise refusal
    return value


def parse(setting: str) -> Override:
    target, equals, text = setting.partition("=")
    pattern, _, argument = target.strip().rpartition(".")
    if not equals or not (argument.isidentifier() or argument.isdecimal()):
        raise ExportError(
            f"cannot set {setting}: write MODULE_PATTERN.KWARG=VALUE, as in layers.*.attn.scale=0.5"
        )
    return Override(pattern.strip("."), argument, _literal(text.strip(), setting))


def spell(values: Mapping[str, Any] | None) -> list[str]:
    """The settings that `parse` reads, for values by `MODULE_PATTERN.KWARG`."""
    return [f"{target}={value!r}" for target, value in (values or {}).items()]
