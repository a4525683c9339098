"""A probe with a window on its socket."""

import json
import os
import socket
import struct
from pathlib import Path

import numpy as np
import pytest

import hookscope
from hookscope._probe import peer, wire
from hookscope._probe.torch_framework import TorchFramework
from live_support import (
    PATIENCE,
    Loop,
    Side,
    Window,
    events_of,
    hook,
    recorded,
    session_of,
    values_of,
)

pytestmark = pytest.mark.usefixtures("private_folders")


def predicting(side, model):
    return Loop(lambda _: model(*side.batch(0))["prediction"].detach().numpy())


def test_hooks_are_added_edited_and_removed_from_the_next_step(side):
    model = side.model()
    plain = model(*side.batch(0))["prediction"].detach().numpy()
    with hookscope.attach(model) as probe, predicting(side, model) as job:
        assert json.loads(probe.socket.with_suffix(".json").read_text())["model"] == "Net"
        window = Window(probe.socket)
        window.until("hooks")
        for edit, expected in [("output = 7", 7), ("output = -output", -plain), ("", plain)]:
            window.send("set_hooks", hooks=[hook("forward", "head", edit=edit)] if edit else [])
            step = window.until("hooks").fields["step"]
            np.testing.assert_array_equal(job.result_of(step), expected)
        window.send("set_hooks", hooks=[hook("forward", "head", when="outptu > 1")])
        assert 'Did you mean "output"' in window.until("hook_error").fields["message"]
        window.close()


def test_a_breakpoint_shows_tensors_and_takes_edits(side):
    model = side.model()
    with hookscope.attach(model) as probe, predicting(side, model) as job:
        window = Window(probe.socket)
        window.send("set_hooks", hooks=[hook("pre", "blocks.1", pause_if="absmax(args[0]) > 0")])
        paused = window.until("paused").fields
        assert (paused["site"], paused["before"]) == (window.sites["blocks.1"], True)
        assert paused["kwargs"] == {"dict": [["scale", 0.5]]}
        window.send("edit", rank=0, edit="args[0] = args[0][0]")
        assert "keep its shape" in window.until("paused").fields["edit_error"]
        window.send("edit", rank=0, edit="args[0] = 0; kwargs['scale'] = 0")
        edited = window.until("paused")
        assert not values_of(edited, edited.fields["args"][0]["tensor"]).any()
        window.send("resume", until="call")
        assert window.until("paused").fields["site"] == window.sites["blocks.1.linear"]
        window.send("set_hooks", hooks=[])
        window.send("resume", until="step")
        assert window.until("paused").fields["step"] == paused["step"] + 1
        np.testing.assert_array_equal(job.result_of(paused["step"]), model.head.bias.item())

        late = Window(probe.socket)
        assert late.until("paused").fields["site"] == 0
        late.close()
        window.close()
        job.result_of(paused["step"] + 3)


def test_a_pause_in_the_backward_pass_edits_the_gradient(side):
    model = side.model()

    def bias_gradient(step):
        side.train_step(model, step)
        return model.head.bias.grad.item()

    with hookscope.attach(model) as probe, Loop(bias_gradient) as job:
        window = Window(probe.socket)
        window.send("set_hooks", hooks=[hook("gradient", "head", pause_if="True")])
        paused = window.until("paused").fields
        window.send("edit", rank=0, edit="grad = 0.5")
        window.until("paused")
        window.close()
        assert (paused["phase"], job.result_of(paused["step"])) == ("backward", 3)


def test_without_a_window_a_breakpoint_is_only_listed(side):
    model = side.model()
    with hookscope.attach(
        model, session_of(hook("forward", "head", pause_if="step == 1")), "r.hookrec"
    ):
        side.train(model, 2)
    assert [len(events_of(step, "break")) for step in recorded("r.hookrec", "step")] == [0, 1]


def test_a_window_that_does_not_read_loses_steps_and_is_told(monkeypatch):
    monkeypatch.setattr(peer, "_MOST_STEPS", 2)
    side = Side("torch")
    model = side.model().eval()
    with hookscope.attach(model) as probe:
        window = Window(probe.socket)
        for _ in range(200):
            model(*side.batch(0))
        with predicting(side, model):
            steps = [window.until("step").fields]
            while steps[-1]["step"] < 200:
                steps.append(window.until("step").fields)
        window.close()
    dropped = sum(step["dropped"] for step in steps)
    assert dropped > 0
    assert len(steps) + dropped == steps[-1]["step"] + 1


def test_a_pause_that_leaves_a_rank_running_ends_before_its_collective_fails(monkeypatch):
    monkeypatch.setattr(TorchFramework, "rank", lambda _: (0, 2))
    monkeypatch.setattr(TorchFramework, "collective_timeout", lambda _: 0.01)
    side = Side("torch")
    model = side.model().eval()
    with hookscope.attach(model) as probe, predicting(side, model) as loop:
        window = Window(probe.socket)
        window.send("pause")
        step = window.until("paused").fields["step"]
        assert "would time out" in window.until("note").fields["message"]
        loop.result_of(step + 2)
        window.close()


def test_a_rank_that_dies_is_told_from_one_that_ends():
    with hookscope.attach(Side("torch").model()) as probe:
        window = Window(probe.socket)
        for rank, last_words in [(1, "bye"), (2, "note")]:
            with socket.socket(socket.AF_UNIX) as other:
                other.connect(str(probe.socket))
                said = [
                    wire.message("join", version=wire.VERSION),
                    wire.message("hello", rank=rank, to=0),
                    wire.message(last_words, rank=rank),
                ]
                other.sendall(wire.MAGIC + b"".join(message.encoded() for message in said))
                window.until(last_words)
        assert window.until("lost").fields["rank"] == 2
        window.close()


HELLO = wire.MAGIC + wire.message("hello", version=1).encoded()


@pytest.mark.parametrize(
    "data",
    [
        b"GET / HTTP/1.1\r\n",
        wire.MAGIC + wire.message("hello", version=2).encoded(),
        HELLO + struct.pack("<II", 2 << 20, 0),
        HELLO + struct.pack("<II", 2, 1) + b"{}x",
        HELLO + struct.pack("<II", 2, 0) + b"[]",
        HELLO + struct.pack("<II", 9999, 0) + b"[" * 9999,
        HELLO + wire.message("set_hooks", hooks=[3]).encoded(),
        HELLO + wire.message("watch", every=0).encoded(),
        HELLO + struct.pack("<II", 42, 0) + b'{"type":"set_hooks","hooks":[{"x":1e999}]}',
    ],
    ids=range(9),
)
def test_malformed_and_oversized_messages_are_refused(data):
    with hookscope.attach(Side("torch").model()) as probe, socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE)
        client.connect(str(probe.socket))
        client.sendall(data)
        with client.makefile("rb") as file:
            assert any(
                m.type == "refused" for m in wire.read_messages(file.read, lambda: wire.FROM_JOB)
            )
        Window(probe.socket).close()


def test_only_the_same_user_gets_in(monkeypatch, capsys):
    model = Side("torch").model()
    with hookscope.attach(model) as probe, socket.socket(socket.AF_UNIX) as client:
        Window(probe.socket).close()
        with monkeypatch.context() as patch:
            patch.setattr(os, "geteuid", lambda: os.getuid() + 1)
            client.connect(str(probe.socket))
            assert client.recv(1) == b""
    Path(os.environ["HOOKSCOPE_JOBS"]).chmod(0o755)
    with hookscope.attach(model) as probe:
        assert probe.socket is None
    assert "mode 0700" in capsys.readouterr().err
