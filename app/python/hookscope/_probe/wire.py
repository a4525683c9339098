"""The frames of docs/live-protocol.md."""

import json
import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

VERSION = 1
MAGIC = b"HOOKREC\n"
_SIZES = struct.Struct("<II")

Fields = dict[str, Any]


class ProtocolError(Exception):
    pass


@dataclass(frozen=True)
class Limits:
    fields: int
    payload: int


FROM_JOB = Limits(16 << 20, 256 << 20)
TO_JOB = Limits(1 << 20, 0)


@dataclass(frozen=True)
class Message:
    fields: Fields
    payload: bytes = b""

    @property
    def type(self) -> str:
        return str(self.fields["type"])

    def but(self, **changes: Any) -> "Message":
        return Message(self.fields | changes, self.payload)

    def encoded(self) -> bytes:
        text = json.dumps(self.fields, separators=(",", ":"), allow_nan=False, ensure_ascii=False)
        data = text.encode(errors="replace")
        return b"".join((_SIZES.pack(len(data), len(self.payload)), data, self.payload))


def message(kind: str, /, **fields: Any) -> Message:
    return Message({"type": kind, **fields})


def real(number: float) -> float | str:
    return number if math.isfinite(number) else str(number)


def _finite(text: str) -> float:
    """What is read must be fit to send on, and JSON has no other numbers."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number


def read_messages(read: Callable[[int], bytes], limits: Callable[[], Limits]) -> Iterator[Message]:
    """Up to the last whole frame. `read` gives fewer bytes than asked only at the end."""
    magic = read(len(MAGIC))
    if not MAGIC.startswith(magic):
        raise ProtocolError("this is not Hookscope's protocol")
    while len(sizes := read(_SIZES.size)) == _SIZES.size:
        text_size, payload_size = _SIZES.unpack(sizes)
        if text_size > limits().fields or payload_size > limits().payload:
            raise ProtocolError(f"a frame of {text_size} + {payload_size} bytes is too large")
        text, payload = read(text_size), read(payload_size)
        if len(text) < text_size or len(payload) < payload_size:
            return
        try:
            fields = json.loads(text.decode(), parse_float=_finite, parse_constant=_finite)
        except (ValueError, RecursionError) as error:
            raise ProtocolError(f"a frame is not JSON: {error}") from None
        if not isinstance(fields, dict) or not isinstance(fields.get("type"), str):
            raise ProtocolError("a frame has no type")
        yield Message(fields, payload)
