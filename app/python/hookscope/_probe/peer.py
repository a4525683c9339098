"""One end of a connection, on which sending never waits."""

import contextlib
import os
import socket
import struct
import threading
from collections import Counter, deque
from collections.abc import Iterator

from hookscope._probe import wire
from hookscope._probe.wire import Message

LAST_WORDS_SECONDS = 1.0  # How long a closing end waits for what it has queued to go out.
_MOST_STEPS = 256
_MOST_BYTES = 64 << 20
# A reader that lets this much pile up of what cannot be dropped is given up.
_HOPELESS_MESSAGES = 4096
_HOPELESS_BYTES = 1 << 30


def is_same_user(connection: socket.socket) -> bool:
    if not hasattr(socket, "SO_PEERCRED"):
        return True  # The private directory alone keeps others out.
    credentials = struct.Struct("iII")
    packed = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    return bool(credentials.unpack(packed)[1] == os.geteuid())


class Peer:
    def __init__(self, connection: socket.socket) -> None:
        self.limits = wire.TO_JOB
        self.connection = connection
        self._changed = threading.Condition()
        self._queue: deque[Message] = deque()
        self._queued_bytes = 0
        self._dropped: Counter[int] = Counter()  # By rank.
        self._is_ending = False
        connection.settimeout(None)
        self._writer = threading.Thread(target=self._write, name="hookscope-send", daemon=True)
        self._writer.start()

    def send(self, message: Message) -> None:
        """A step for which there is no room is dropped, and counted in the next one."""
        with self._changed:
            if self._is_ending:
                return
            if message.type in ("step", "bye"):
                rank = message.fields["rank"]
                self._dropped[rank] += message.fields.get("dropped", 0)
                is_full = len(self._queue) >= _MOST_STEPS or self._queued_bytes > _MOST_BYTES
                if is_full and message.type == "step":
                    self._dropped[rank] += not message.fields.get("supplement")
                    return
                if not message.fields.get("supplement"):
                    message = message.but(dropped=self._dropped.pop(rank))
            if len(self._queue) > _HOPELESS_MESSAGES or self._queued_bytes > _HOPELESS_BYTES:
                self._hang_up()
                return
            self._queue.append(message)
            self._queued_bytes += len(message.payload)
            self._changed.notify()

    def messages(self) -> Iterator[Message]:
        return wire.read_messages(self._read, lambda: self.limits)

    def close(self, patience: float = 0) -> None:
        """Waits that many seconds for what is queued to go out."""
        with self._changed:
            self._is_ending = True
            self._changed.notify()
        self._writer.join(patience)
        self._hang_up()
        self._writer.join()
        self.connection.close()

    def _hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def _read(self, size: int) -> bytes:
        parts = []
        with contextlib.suppress(OSError):
            while size and (part := self.connection.recv(size, socket.MSG_WAITALL)):
                parts.append(part)
                size -= len(part)
        return b"".join(parts)

    def _next(self) -> Message | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._is_ending)
            if not self._queue:
                return None
            self._queued_bytes -= len(self._queue[0].payload)
            return self._queue.popleft()

    def _write(self) -> None:
        # A job may have restored SIGPIPE's default, which would kill it when a window dies.
        quietly = getattr(socket, "MSG_NOSIGNAL", 0)
        try:
            self.connection.sendall(wire.MAGIC, quietly)
            while (message := self._next()) is not None:
                self.connection.sendall(message.encoded(), quietly)
        except (OSError, ValueError, RecursionError):  # Without a sender, a pause could never end.
            self._hang_up()
