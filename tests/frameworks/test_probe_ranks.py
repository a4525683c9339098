"""Two ranks on loopback, started by each framework's own launcher."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from live_support import PATIENCE, Window, hook, recorded

pytestmark = pytest.mark.usefixtures("private_folders")
JOBS = Path(__file__).with_name("jobs")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def launcher(how):
    if how == "paddle":
        flags = [
            "--master",
            f"127.0.0.1:{free_port()}",
            "--host",
            "127.0.0.1",
            "--nproc_per_node=2",
        ]
        return ["paddle.distributed.launch", *flags, JOBS / "train_paddle.py"]
    flags = ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "--nproc-per-node=2"]
    return ["torch.distributed.run", *flags, JOBS / "train_torch.py", "--parallel", how]


@contextlib.contextmanager
def launched(how, *flags):
    settings = {"PYTHONPATH": str(JOBS.parents[2] / "app/python"), "OMP_NUM_THREADS": "1"}
    settings |= {"GLOO_SOCKET_IFNAME": "lo", "PADDLE_DISTRI_BACKEND": "gloo"}
    job = subprocess.Popen(
        [sys.executable, "-m", *launcher(how), *flags], env=os.environ | settings
    )
    try:
        yield job
    finally:
        job.terminate()
        job.wait()


def connect(job):
    for _ in range(PATIENCE * 50):
        assert job.poll() is None
        for announcement in Path(os.environ["HOOKSCOPE_JOBS"]).glob("*.json"):
            return Window(announcement.with_suffix(".sock"))
        time.sleep(0.05)
    raise TimeoutError


def from_both(window, kind):
    by_rank = {}
    while len(by_rank) < 2:
        fields = window.until(kind).fields
        by_rank[fields["rank"]] = fields
    return by_rank[0], by_rank[1]


@pytest.mark.parametrize("how", ["ddp", "fsdp", "paddle"])
def test_ranks_pause_together_and_the_one_that_goes_wrong_is_named(how):
    flags = ["--steps=100000", "--sleep=0.02", "--record=run.hookrec"]
    with launched(how, *flags) as job:
        window = connect(job)
        from_both(window, "step")
        window.send("pause")
        first, second = from_both(window, "paused")
        assert first["step"] == second["step"]
        window.send("resume", until="step")
        assert [paused["step"] for paused in from_both(window, "paused")] == [first["step"] + 1] * 2

        # The loss stays finite, and the all-reduce hands both ranks the same NaN.
        marked = "inputs['x'][0, 0] == 3"
        window.send(
            "set_hooks", hooks=[hook("gradient", "blocks.0", when=marked, edit="grad = nan")]
        )
        window.send("edit", rank=1, edit="args[0][0, 0] = 3")
        window.until("paused")
        window.send("resume")
        faults = from_both(window, "fault")
        assert [(f["step"], f["own"]) for f in faults] == [
            (first["step"] + 1, own) for own in (False, True)
        ]
        window.until("step", lambda step: step["rank"] == 1 and step["step"] > first["step"] + 2)
        window.close()
    (saved,) = (message.fields for message in recorded("run.rank1.hookrec", "snapshot"))
    assert Path(saved["inputs"]).is_file()
    assert "sharded" in saved["export_error"] if how == "fsdp" else Path(saved["session"]).is_file()
    assert not recorded("run.hookrec", "note")
