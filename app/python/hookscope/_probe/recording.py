"""A rank's `.hookrec` file."""

import itertools
from io import FileIO
from pathlib import Path

from hookscope._probe import wire


def _rank_file(run: Path, rank: int, age: str = "") -> Path:
    return run.with_name(run.stem + age + (f".rank{rank}" if rank else "") + run.suffix)


def new_recording(run: Path, rank: int) -> FileIO:
    """Unbuffered, so that a step that was written outlives the process."""
    path = _rank_file(run, rank)
    path.parent.mkdir(parents=True, exist_ok=True)
    # A job that is restarted after a crash, however often, must not wipe the record of that crash.
    if path.is_file() and path.stat().st_size:
        names = (_rank_file(run, rank, f".old{number}") for number in itertools.count(1))
        path.replace(next(name for name in names if not name.exists()))
    file = path.open("wb", buffering=0)
    file.write(wire.MAGIC)
    return file
