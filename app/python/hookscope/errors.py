"""Errors that point at the user's own line."""

import traceback
from pathlib import Path

from hookscope.sources import is_installed


class ExportError(RuntimeError):
    """A model could not be exported. The message names the place, the cause and the way out."""


def summary(error: BaseException) -> str:
    """The first line of an error, which is where frameworks put the cause."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def failing_lines(error: BaseException, framework: Path) -> list[str]:
    """The user's innermost line behind `error`, then the library's line if it failed deeper."""
    frames: list[traceback.FrameSummary] = []
    cause: BaseException | None = error
    while cause is not None:
        frames += traceback.extract_tb(cause.__traceback__)
        # Code that a compiler interprets (the branches of a cond) has no Python frames.
        frames += getattr(cause, "real_stack", None) or []
        cause = cause.__cause__
    plumbing = (framework, Path(__file__).parent, Path(traceback.__file__).with_name("contextlib.py"))
    frames = [
        frame
        for frame in frames
        if not frame.filename.startswith(("<eval_with_key", "<frozen"))
        and not any(Path(frame.filename).is_relative_to(place) for place in plumbing)
    ]
    shown = [frame for frame in frames if not is_installed(frame.filename)][-1:]
    shown += [frame for frame in frames[-1:] if frame not in shown]
    return [f"{frame.filename}:{frame.lineno}: {frame.line}" for frame in shown]
