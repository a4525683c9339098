"""The package's errors, and the wording that they share."""

import difflib
from collections.abc import Iterable


class ExportError(RuntimeError):
    """A model could not be exported. The message names the place, the cause and the way out."""

    __module__ = "hookscope"  # As a traceback shows it.


class SessionError(ValueError):
    """A session cannot be put on a model. The message names the file, the hook and the cause."""

    __module__ = "hookscope"


def summary(error: BaseException) -> str:
    """The first line of an error, which is where frameworks put the cause."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def suggestion(wrong: str, names: Iterable[str]) -> str:
    """A sentence to append, or nothing."""
    nearest = difflib.get_close_matches(wrong[:200], list(names), n=1)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""
