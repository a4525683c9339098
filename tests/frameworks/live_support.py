"""The window's end of the live protocol, and both frameworks behind one face."""

import importlib
import queue
import socket
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
import tomlkit

from hookscope._probe import statistics, wire

PATIENCE = 120  # Only a failing test waits this long.


@pytest.fixture
def private_folders(tmp_path, monkeypatch):
    """Jobs announce themselves, and save their faults, where no other test looks."""
    with tempfile.TemporaryDirectory(dir="/tmp") as jobs:  # A socket's path must be short.
        monkeypatch.setenv("HOOKSCOPE_JOBS", jobs)
        monkeypatch.chdir(tmp_path)
        yield


class Side:
    def __init__(self, name):
        self.name = name
        self.lib = importlib.import_module(name)
        self.job = importlib.import_module(f"train_{name}")

    def tensor(self, array):
        return (self.lib.tensor if self.name == "torch" else self.lib.to_tensor)(array)

    def model(self):
        (self.lib.manual_seed if self.name == "torch" else self.lib.seed)(0)
        return self.job.Net()

    def batch(self, step, spoilt=False):
        x = np.random.default_rng(step).normal(size=(2, 3, 4)).astype(np.float32)
        target = x.sum(-1, keepdims=True)
        if spoilt:
            x[0, 0, 0] = np.inf
        return self.tensor(x), self.tensor(target)

    def train_step(self, model, step, spoilt=False):
        if self.name == "torch":
            model.zero_grad()
        else:
            model.clear_gradients()
        loss = model(*self.batch(step, spoilt))["loss"]
        loss.backward()
        with self.lib.no_grad():
            for parameter in model.parameters():
                parameter.subtract_(0.02 * parameter.grad)
        return loss.item()

    def train(self, model, steps):
        return [self.train_step(model, step) for step in range(steps)]


@pytest.fixture(params=["torch", "paddle"])
def side(request):
    return Side(request.param)


def hook(kind, at, name="h", **keys):
    return {"name": name, "kind": kind, "at": at, **keys}


def session_of(*hooks):
    with Path("job.hooks.toml").open("w") as file:
        tomlkit.dump({"format": 1, "hook": list(hooks)}, file)
    return file.name


def recorded(path, kind=None):
    with Path(path).open("rb") as file:
        messages = list(wire.read_messages(file.read, lambda: wire.FROM_JOB))
    return [message for message in messages if kind in (None, message.type)]


def row_of(message, index):
    return dict(
        zip(statistics.ROW, np.frombuffer(message.payload, "<f8", 10, 80 * index), strict=True)
    )


def values_of(message, index):
    entry = message.fields["tensors"][index]
    offset, size = entry["values"]
    return np.frombuffer(message.payload[offset : offset + size], entry["dtype"]).reshape(
        entry["shape"]
    )


def events_of(message, kind):
    return [event for event in message.fields["events"] if event["event"] == kind]


class Window:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(str(path))
        self._file = self.socket.makefile("rb")
        self.messages = wire.read_messages(self._file.read, lambda: wire.FROM_JOB)
        self.socket.sendall(wire.MAGIC)
        self.send("hello", version=wire.VERSION)
        self.hello = self.until("hello").fields
        self.sites = {site["name"]: index for index, site in enumerate(self.hello["sites"])}

    def send(self, kind, **fields):
        self.socket.sendall(wire.message(kind, **fields).encoded())

    def until(self, kind, holds=lambda fields: True):
        return next(m for m in self.messages if m.type == kind and holds(m.fields))

    def close(self):
        self._file.close()
        self.socket.close()


class Loop:
    """Runs `work(step)` on a thread of its own, over and over, for the length of a `with`."""

    def __init__(self, work):
        self.results = queue.Queue()
        self._work, self._stop, self._error = work, threading.Event(), None
        self._thread = threading.Thread(target=self._run, daemon=True)

    def _run(self):
        step = 0
        try:
            while not self._stop.wait(0.002):
                self.results.put((step, self._work(step)))
                step += 1
        except Exception as error:
            self._error = error

    def result_of(self, step):
        while (done := self.results.get(timeout=PATIENCE))[0] != step:
            continue
        return done[1]

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *failure):
        self._stop.set()
        self._thread.join(1 if failure[0] else PATIENCE)
        if self._error:
            raise self._error
        assert failure[0] or not self._thread.is_alive()
