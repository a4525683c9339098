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


@dataclass
class Manifest:
    framework: str
    training: bool
    random: bool
    classes: dict[str, str]
    notes: list[Note]
    variants: dict[str, Variant]

    def to_json(self) -> bytes:
        return json.dumps({"format": FORMAT, **dataclasses.asdict(self)}, allow_nan=False).encode()
