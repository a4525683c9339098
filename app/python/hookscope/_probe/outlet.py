"""Where a rank's messages go: to the recording, to the windows, and at times to the terminal."""

import contextlib
import sys
import threading
from pathlib import Path
from typing import Any

from hookscope._probe import wire
from hookscope._probe.discovery import Identity
from hookscope._probe.link import Link
from hookscope._probe.recording import new_recording
from hookscope._probe.wire import Fields, Message

_MOST_NOTES = 50


class Outlet:
    def __init__(self, identity: Identity, hello: Fields, record: Path | None) -> None:
        self.identity = identity
        self.link: Link | None = None
        self.is_watched = False
        self.step = 0  # The latest to have begun.
        self._lock = threading.RLock()
        self._file = None if record is None else new_recording(record, identity.rank)
        self._standing: dict[str, Message] = {}  # What a window is told when it connects.
        self._notes: set[str] = set()
        self.say("hello", **hello)

    @property
    def is_recording(self) -> bool:
        return self._file is not None

    @property
    def has_reader(self) -> bool:
        return self.is_watched or self.is_recording

    def say(self, kind: str, /, **fields: Any) -> None:
        self.send(wire.message(kind, **{"step": self.step, **fields}))

    def send(self, message: Message) -> None:
        message = message.but(rank=self.identity.rank)
        with self._lock:
            if message.type in ("hello", "hooks", "fault", "snapshot", "paused"):
                self._standing[message.type] = message
            elif message.type == "note":
                self._standing[message.fields["message"]] = message
            elif message.type == "resumed":
                self._standing.pop("paused", None)
            if self.link is not None and self.is_watched:
                self.link.send(message)
            if message.type not in ("paused", "resumed"):
                self._record(message)

    def greet(self, window: int, next_step: int) -> None:
        with self._lock:
            self.is_watched = True
            self._standing["hello"] = self._standing["hello"].but(step=next_step)
            for message in self._standing.values():
                self.tell_hub(message.but(to=window))

    def tell_hub(self, message: Message) -> None:
        if self.link is not None:
            self.link.send(message)

    def print(self, text: str) -> None:
        rank = f" (rank {self.identity.rank})" if self.identity.ranks > 1 else ""
        with contextlib.suppress(OSError, ValueError):
            print(f"hookscope{rank}: {text}\n", end="", file=sys.stderr, flush=True)

    def note(self, text: str) -> None:
        """Each text is told once."""
        if text not in self._notes and len(self._notes) < _MOST_NOTES:
            self._notes.add(text)
            self.print(text)
            self.say("note", message=text)

    def close(self) -> None:
        self.say("bye", dropped=0)
        if self.link is not None:
            self.link.close()
        self._stop_recording()

    def _stop_recording(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with contextlib.suppress(OSError):
                file.close()

    def _record(self, message: Message) -> None:
        if self._file is None:
            return
        try:
            rest = memoryview(message.encoded())
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._stop_recording()
            self.note(f"The recording has stopped: {error}")
