"""What is wrong with a hook, in words for its author."""

import difflib
from collections.abc import Iterable

from hookscope.errors import summary


class HookError(Exception):
    """`key` is the key of the hook's table that is to blame."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


def explained(error: Exception) -> str:
    return str(error) if isinstance(error, HookError) else summary(error)


def suggestion(wrong: str, names: Iterable[str]) -> str:
    """A sentence to append, or nothing."""
    nearest = difflib.get_close_matches(wrong[:200], list(names), n=1)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""
