"""Writing an exported file whole or not at all."""

import contextlib
import os
import struct
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from hookscope._errors import ExportError

_ALIGNMENT = 64
_LOCAL_HEADER_SIZE = 30
_ZIP64_FIELD_SIZE = 20
_PADDING_FIELD = struct.Struct("<2sH")


def check_destination(path: Path) -> None:
    """Refuse a path that cannot be written before any time goes into the export."""
    if path.is_dir():
        raise ExportError(f"cannot write {path}: it is a folder. Give the name of a file.")
    if path.exists() and not path.is_file():
        raise ExportError(f"cannot write {path}: it is a device or a pipe, which would be replaced")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ExportError(f"cannot write {path}: {folder} is not a folder that you can write to")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    target = path.resolve()
    # The window gives each export a tag, by which it finds what a killed one left.
    tag = os.environ.get("HOOKSCOPE_EXPORT_TAG", "")
    partial = target.with_name(f".{tag}{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(target)
    except OSError as error:
        raise ExportError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def append_entries(path: Path, entries: Mapping[str, bytes]) -> None:
    """Add entries under the zip's top folder, stored and aligned so that they can be mapped."""
    with zipfile.ZipFile(path, "a") as archive:
        top = archive.namelist()[0].split("/")[0]
        for name, data in entries.items():
            info = zipfile.ZipInfo(f"{top}/{name}")
            header = _LOCAL_HEADER_SIZE + len(info.filename.encode()) + _ZIP64_FIELD_SIZE
            padding = -(archive.start_dir + header + _PADDING_FIELD.size) % _ALIGNMENT
            info.extra = _PADDING_FIELD.pack(b"FB", padding) + bytes(padding)
            with archive.open(info, "w", force_zip64=True) as entry:
                entry.write(data)
