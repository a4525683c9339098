"""Whether this Python can import models by name. It loads no framework, so it answers at once."""

import platform
import re
from importlib import metadata

from hookscope._errors import ExportError

_OLDEST = {"torch": (2, 10), "transformers": (5,), "safetensors": (0,), "numpy": (0,)}


def _version(package: str) -> str | None:
    try:
        return metadata.version(package).partition("+")[0]
    except metadata.PackageNotFoundError:
        return None


def describe() -> str:
    """The versions that an export would use. Raises `ExportError` if a package is lacking."""
    python = f"Python {platform.python_version()}"
    lacking = []
    for package, oldest in _OLDEST.items():
        version = _version(package)
        if version is None:
            lacking.append(package)
        elif tuple(map(int, re.findall(r"\d+", version))) < oldest:
            lacking.append(f"{package} {'.'.join(map(str, oldest))} or newer (it has {version})")
    if lacking:
        raise ExportError(f"this {python} lacks {', '.join(lacking)}")
    found = [f"{name} {v}" for name in ("torch", "transformers", "timm") if (v := _version(name))]
    return f"{python} with {', '.join(found)}"
