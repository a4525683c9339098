"""A rank's connection to its hub. The first rank on a host to look for the hub runs it."""

import contextlib
import fcntl
import os
import socket
import threading
from collections.abc import Callable

from hookscope._probe import wire
from hookscope._probe.discovery import jobs_directory
from hookscope._probe.hub import Hub
from hookscope._probe.peer import LAST_WORDS_SECONDS, Peer, is_same_user
from hookscope._probe.wire import Fields, Limits, Message

_RETRY_SECONDS = 0.2
# The hub writes a window's command afresh, which can make it longer.
_FROM_HUB = Limits(8 * wire.TO_JOB.fields, 0)


class Link:
    def __init__(self, description: Fields, receive: Callable[[Message], None]) -> None:
        """Raises OSError if there can be no socket. `receive` is called on another thread."""
        self.path = jobs_directory() / f"{description['id']}.sock"
        self._description = description
        self._receive = receive
        self._hub: Hub | None = None
        self._closing = threading.Event()
        self._lock = threading.Lock()
        self._peer = self._join()

    def start(self) -> None:
        threading.Thread(target=self._listen, name="hookscope-receive", daemon=True).start()

    def send(self, message: Message) -> None:
        self._peer.send(message)

    def close(self) -> None:
        self._closing.set()
        with self._lock:
            self._peer.close(LAST_WORDS_SECONDS)
            if self._hub is not None:
                self._hub.close()

    def disown(self) -> None:
        """In a forked child, whose copies of the sockets would hide the parent's death."""
        for connection in [self._peer.connection, *(self._hub.sockets() if self._hub else ())]:
            connection.close()

    def _connect(self) -> socket.socket:
        with contextlib.ExitStack() as on_failure:
            connection = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            connection.connect(str(self.path))
            if not is_same_user(connection):
                raise PermissionError(f"{self.path} belongs to another user")
            on_failure.pop_all()
        return connection

    def _join(self) -> Peer:
        directory = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(directory, fcntl.LOCK_EX)
            try:
                connection = self._connect()
            except (FileNotFoundError, ConnectionRefusedError):
                self._hub = Hub(self.path, self._description)
                connection = self._connect()
        finally:
            fcntl.flock(directory, fcntl.LOCK_UN)
            os.close(directory)
        peer = Peer(connection)
        peer.limits = _FROM_HUB
        peer.send(wire.message("join", version=wire.VERSION))
        return peer

    def _listen(self) -> None:
        while True:
            try:
                with contextlib.suppress(wire.ProtocolError):
                    for message in self._peer.messages():
                        self._receive(message)
            finally:
                self._receive(wire.message("unwatched"))
            # The rank that ran the hub has gone, so another takes over.
            self._closing.wait(_RETRY_SECONDS)
            with self._lock:
                if self._closing.is_set():
                    return
                self._peer.close()
                try:
                    self._peer = self._join()
                except OSError:
                    return
