"""The job's socket on one host. It passes messages between its ranks and any windows.

Ranks connect as windows do, but start with `join`. Hub and ranks have a few more messages:

    greet {window}    asks a rank for what a new window must know, which it marks with `to`
    unwatched         the last window has left
    reach, reached    a rank stops before its next step, and says which that is
    release           a rank asks that a pause end

To a `pause` the hub adds `ranks`, the number that it holds.
"""

import contextlib
import itertools
import json
import socket
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hookscope._probe import wire
from hookscope._probe.peer import LAST_WORDS_SECONDS, Peer, is_same_user
from hookscope._probe.wire import Fields, Message, ProtocolError

_MOST_CONNECTIONS = 256
# For each command, the types of its keys. Those with a `?` may be left out.
_COMMANDS: dict[str, dict[str, type]] = {
    "set_hooks": {"hooks": list},
    "watch": {"modules?": bool, "every?": int, "detail?": list},
    "pause": {"step?": int},
    "edit": {"rank?": int, "edit": str},
    "resume": {"until?": str},
}


def _checked(command: Message) -> Message:
    """With only the keys that its type has."""
    fields: Fields = {"type": command.type}
    for key, kind in _COMMANDS[command.type].items():
        name = key.rstrip("?")
        if name in command.fields or name == key:
            fields[name] = command.fields.get(name)
            if type(fields[name]) is not kind:
                raise ProtocolError(f"{name} of {command.type} must be of type {kind.__name__}")
    if not all(isinstance(hook, dict) for hook in fields.get("hooks", ())):
        raise ProtocolError("each hook must be an object")
    if not all(type(site) is int for site in fields.get("detail", ())):
        raise ProtocolError("detail must list site ids")
    if fields.get("every", 1) < 1 or fields.get("until", "end") not in ("end", "step", "call"):
        raise ProtocolError(f"{command.type} has a value out of range")
    return Message(fields)


@dataclass
class _Window:
    peer: Peer
    greeted_by: set[Peer] = field(default_factory=set)


class Hub:
    def __init__(self, path: Path, description: Fields) -> None:
        self._path = path
        self._lock = threading.Condition()
        self._peers: set[Peer] = set()
        self._ranks: set[Peer] = set()
        self._windows: dict[int, _Window] = {}
        self._window_ids = itertools.count()
        self._standing: dict[str, Message] = {}  # The commands that a late rank must hear.
        self._reached: dict[Peer, int | None] = {}  # While the ranks agree on a step to pause at.
        self._paused: dict[Peer, int] = {}
        self._running: dict[Peer, int] = {}  # The numbers of ranks that have not said `bye`.
        self._listener = socket.socket(socket.AF_UNIX)
        try:
            path.unlink(missing_ok=True)
            self._listener.bind(str(path))
            path.chmod(0o600)
            self._listener.listen(_MOST_CONNECTIONS)
            draft = path.with_suffix(".new")
            draft.write_text(json.dumps(description | {"socket": str(path)}))
            draft.replace(path.with_suffix(".json"))
        except OSError:
            self._listener.close()
            raise
        threading.Thread(target=self._accept, name="hookscope-listen", daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._lock.wait_for(lambda: not (self._ranks and self._windows), LAST_WORDS_SECONDS)
            peers = list(self._peers)
        for suffix in (".json", ".sock"):
            self._path.with_suffix(suffix).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for peer in peers:
            peer.close(LAST_WORDS_SECONDS)

    def sockets(self) -> list[socket.socket]:
        return [self._listener, *(peer.connection for peer in self._peers)]

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                return
            if len(self._peers) >= _MOST_CONNECTIONS or not is_same_user(connection):
                connection.close()
                continue
            peer = Peer(connection)
            with self._lock:
                self._peers.add(peer)
            threading.Thread(target=self._serve, args=[peer], name="hookscope", daemon=True).start()

    def _serve(self, peer: Peer) -> None:
        try:
            for index, message in enumerate(peer.messages()):
                with self._lock:
                    if index == 0:
                        self._admit(peer, message)
                    elif peer in self._ranks:
                        self._from_rank(peer, message)
                    elif message.type in _COMMANDS:
                        self._command(_checked(message))
        except ProtocolError as error:
            peer.send(wire.message("refused", rank=0, message=str(error)))
        finally:
            with self._lock:
                self._forget(peer)
            peer.close(LAST_WORDS_SECONDS)

    def _admit(self, peer: Peer, first: Message) -> None:
        if first.type not in ("hello", "join") or first.fields.get("version") != wire.VERSION:
            raise ProtocolError(f"the first message must be a hello of version {wire.VERSION}")
        if first.type == "hello":
            number = next(self._window_ids)
            self._windows[number] = _Window(peer)
            self._standing.pop("watch", None)
            self._to_ranks("greet", window=number)
            return
        peer.limits = wire.FROM_JOB
        self._ranks.add(peer)
        for number in self._windows:
            peer.send(wire.message("greet", window=number))
        for command in self._standing.values():
            peer.send(command)

    def _forget(self, peer: Peer) -> None:
        self._peers.discard(peer)
        self._ranks.discard(peer)
        self._paused.pop(peer, None)
        self._reached.pop(peer, None)
        if peer in self._running:
            self._to_windows(peer, wire.message("lost", rank=self._running.pop(peer)))
        self._pause_if_agreed()
        others = {n: window for n, window in self._windows.items() if window.peer is not peer}
        if self._windows and not others:
            self._standing.clear()
            self._reached.clear()
            self._paused.clear()
            self._to_ranks("unwatched")
        self._windows = others
        self._lock.notify_all()

    def _to_ranks(self, kind: str, **fields: Any) -> None:
        self._broadcast(wire.message(kind, **fields))

    def _broadcast(self, command: Message) -> None:
        if command.type == "pause":
            command = command.but(ranks=len(self._ranks))
        if command.type in ("set_hooks", "watch", "pause"):
            self._standing[command.type] = command
        for rank in self._ranks:
            rank.send(command)

    def _command(self, command: Message) -> None:
        if command.type == "pause" and "step" not in command.fields:
            if not self._reached:
                self._reached = dict.fromkeys(self._ranks)
                self._to_ranks("reach")
        elif command.type == "resume":
            self._standing.pop("pause", None)
            self._reached.clear()
            self._broadcast(command.but(step=min(self._paused.values(), default=None)))
        else:
            self._broadcast(command)

    def _pause_if_agreed(self) -> None:
        steps = [step for step in self._reached.values() if step is not None]
        if steps and len(steps) == len(self._reached):
            self._reached.clear()
            self._to_ranks("pause", step=max(steps))

    def _from_rank(self, rank: Peer, message: Message) -> None:
        if message.type == "reached":
            if rank in self._reached:
                self._reached[rank] = message.fields["step"]
                self._pause_if_agreed()
            return
        if message.type == "release":
            self._command(wire.message("resume"))
            return
        if message.type == "paused" and self._windows:
            is_new = rank not in self._paused
            self._paused[rank] = message.fields["step"]
            if is_new and message.fields["hook"]:
                self._to_ranks("pause", step=min(self._paused.values()) + 1)
        elif message.type == "resumed":
            self._paused.pop(rank, None)
        elif message.type == "hello":
            self._running[rank] = message.fields["rank"]
        elif message.type == "bye":
            self._running.pop(rank, None)
        self._to_windows(rank, message)

    def _to_windows(self, rank: Peer, message: Message) -> None:
        addressee = message.fields.pop("to", None)
        for number, window in self._windows.items():
            if number == addressee:
                window.greeted_by.add(rank)
            if rank in window.greeted_by and addressee in (None, number):
                window.peer.send(message)
