"""Finds the user's own line behind an error."""

import traceback
from pathlib import Path

from hookscope._errors import summary
from hookscope._export.sources import is_installed, short_path


def failing_frames(error: BaseException, framework: Path) -> list[traceback.FrameSummary]:
    """The user's innermost line behind `error`, then the library's line if it failed deeper."""
    frames: list[traceback.FrameSummary] = []
    cause: BaseException | None = error
    while cause is not None:
        frames += traceback.extract_tb(cause.__traceback__)
        # Code that a compiler interprets (the branches of a cond) has no Python frames.
        frames += getattr(cause, "real_stack", None) or []
        cause = cause.__cause__
    plumbing = (framework, Path(__file__).parent)
    standard_library = Path(traceback.__file__).parent
    frames = [
        frame
        for frame in frames
        if not frame.filename.startswith(("<eval_with_key", "<frozen"))
        and not any(Path(frame.filename).is_relative_to(place) for place in plumbing)
        and (is_installed(frame.filename) or standard_library not in Path(frame.filename).parents)
    ]
    shown = [frame for frame in frames if not is_installed(frame.filename)][-1:]
    return shown + [frame for frame in frames[-1:] if frame not in shown]


def located_summary(error: BaseException, framework: Path) -> str:
    """An error in one line, for a note in a file."""
    frames = failing_frames(error, framework)
    place = f"{short_path(frames[-1].filename)}:{frames[-1].lineno}: " if frames else ""
    return place + summary(error)
