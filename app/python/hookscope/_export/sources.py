"""Source paths as they are written into a file that may be shared."""

import functools
import inspect
import re
import sys
from pathlib import Path
from typing import Any

_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
_FRAME = re.compile(r'File "([^"]+)", line (\d+)')


def is_installed(filename: str) -> bool:
    return any(part in _PACKAGE_FOLDERS for part in Path(filename).parts)


def short_path(filename: str) -> str:
    """`filename` relative to its package or the working folder, so that it shows no home folder."""
    path = Path(filename)
    if not path.is_absolute():
        return filename
    for parent in path.parents:
        if parent.name in _PACKAGE_FOLDERS:
            return path.relative_to(parent).as_posix()
    for root in (Path.cwd(), *map(Path, sys.path)):
        if root != root.parent and path.is_relative_to(root):
            return path.relative_to(root).as_posix()
    return path.name


def shorten_trace(trace: str) -> str:
    return _FRAME.sub(lambda frame: f'File "{short_path(frame[1])}", line {frame[2]}', trace)


def innermost_place(trace: str) -> str:
    """`file:line` of the last frame of a stack trace that is not generated code, or nothing."""
    frames = [frame for frame in _FRAME.findall(trace) if not frame[0].startswith("<eval_with_key")]
    return f"{short_path(frames[-1][0])}:{frames[-1][1]}" if frames else ""


def definition_place(function: Any) -> str:
    """`file:line` where a callable is defined."""
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return type(function).__name__
    return f"{short_path(code.co_filename)}:{code.co_firstlineno}"
