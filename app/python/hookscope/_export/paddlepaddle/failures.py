"""Errors that point at the user's own line, through Paddle's rewritten source."""

import re
import traceback
from pathlib import Path
from typing import Any

import paddle
from paddle.jit.dy2static.error import ERROR_DATA

from hookscope._errors import ExportError, summary
from hookscope._export.frames import failing_frames
from hookscope._export.sources import is_installed, short_path

_PADDLE = Path(paddle.__file__).parent
_NEEDS_VALUE = re.compile(
    r"numpy|item\(|tolist|(bool|int|float)\((Value|Tensor)\)|static graph mode"
)
_NO_KERNEL = re.compile(
    r"kernel.*not registered|ops\.legacy' has no attribute|Check data type error"
)


def _original(error: BaseException) -> Any:
    """What `to_static` keeps of an error that it has wrapped."""
    return getattr(error, ERROR_DATA, None)


def _frames(error: BaseException) -> list[traceback.FrameSummary]:
    data = _original(error)
    if data is None:
        return failing_frames(error, _PADDLE)
    frames = []
    for frame in data.origin_traceback:
        origin = data.origin_info_map.get((frame.filename, frame.lineno))
        if origin is not None:
            filename, line, name, code = origin.as_frame()
            frame = traceback.FrameSummary(filename, line, name, line=code)
        if not any(map(Path(frame.filename).is_relative_to, (_PADDLE, Path(__file__).parent))):
            frames.append(frame)
    return ([frame for frame in frames if not is_installed(frame.filename)] or frames)[-1:]


def cause(error: BaseException) -> str:
    data = _original(error)
    return summary(error if data is None else data.error_value)


def located_cause(error: BaseException) -> str:
    """An error in one line, for a note in a file."""
    places = [f"{short_path(frame.filename)}:{frame.lineno}: " for frame in _frames(error)]
    return "".join(places[:1]) + cause(error)


def lacks_kernel(error: BaseException) -> bool:
    """Whether this build of Paddle cannot run some op, as a CPU one cannot the fused ops."""
    return _NO_KERNEL.search(cause(error)) is not None


def export_error(model: Any, error: BaseException, is_eager: bool) -> ExportError:
    places = [f"{short_path(f.filename)}:{f.lineno}: {f.line}" for f in _frames(error)]
    if is_eager:
        problem = "it fails on the example inputs"
        advice = "Check that model(*args, **kwargs) runs by itself."
    elif lacks_kernel(error):
        problem = "this build of Paddle has no kernel for an op, or none for its dtype"
        advice = "The fused layers and most float16 ops need a GPU build. Otherwise use float32."
    elif _NEEDS_VALUE.search(" ".join([cause(error), *places])):
        problem = "Python needs the value of a tensor here"
        advice = "Keep the value a tensor, or export the sublayers on either side of this line."
    else:
        problem = "paddle.jit.to_static cannot follow it"
        advice = "Rewrite this line, or export the sublayers on either side of it."
    lines = [f"cannot export {type(model).__name__}: {problem}", *places, cause(error), advice]
    return ExportError("\n  ".join(lines))
