"""What an exported file says about itself, beside the framework's own content."""

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any

FORMAT = 1


@dataclass(frozen=True)
class Note:
    """Something that the file cannot hold, in a sentence for the user."""

    kind: str
    module: str
    text: str


@dataclass
class Variant:
    """How the graph differs when the model runs in another precision. Keys are node names."""

    arguments: dict[str, dict[str, Any]] = field(default_factory=dict)
    constants: dict[str, float | str] = field(default_factory=dict)
    float32: list[str] = field(default_factory=list)
    autocast_off: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Origin:
    """What it takes to export the file again. Without a name or a folder, a script exported it."""

    name: str | None = None
    folder: str | None = None  # Relative to the file's own.
    attention: str | None = None
    head: bool = True
    set: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CacheLink:
    """An input that is fed an output of the step before. Outputs count tensors only."""

    input: str
    output: int


@dataclass(frozen=True)
class Decode:
    """How a decode step is run again and again. With no cache it is fed the whole text."""

    tokens: str
    logits: int
    cache: list[CacheLink]
    end_tokens: list[int]
    positions: int | None


@dataclass
class Manifest:
    framework: str
    training: bool
    random: bool
    classes: dict[str, str]
    notes: list[Note]
    variants: dict[str, Variant]
    origin: Origin | None = None
    decode: Decode | None = None

    def to_json(self) -> bytes:
        given = {key: value for key, value in dataclasses.asdict(self).items() if value is not None}
        return json.dumps({"format": FORMAT, **given}, allow_nan=False).encode()
