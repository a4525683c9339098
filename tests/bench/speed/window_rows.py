"""The rows that need the real window, which tests/bench/window drives off screen."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cases
import tomlkit
import window_inputs

import application

ROWS = ("rerun", "launch", "graph", "steps")

SMALL, MEDIUM, HUGE = 500, 10_000, 50_000
FEW_STEPS, MANY_STEPS = 5_000, 100_000
JOB_BUDGET_MB = 96 + 256
LONGEST_STALL_MS = 50

_LOAD_IN_PYTHON = """
import os, sys, torch
torch.export.load(sys.argv[1])
os._exit(0)
"""


class Window:
    """Starts window_bench, and remembers the longest stall."""

    def __init__(self, scratch, threads):
        self.scratch, self.threads = scratch, threads
        self.stalls = {}

    def measure(self, mode, file, case=""):
        binary = application.binary().with_name("window_bench")
        environment = {**os.environ, "XDG_CONFIG_HOME": str(self.scratch)}
        command = [binary, mode, str(self.threads), file]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"window_bench {mode} {file}: {done.stderr}")
        result = json.loads(done.stdout)
        for activity, stall in result.get("window", {}).get("stalls", {}).items():
            self.stalls[case] = max(self.stalls.get(case, (0, "")), (stall, activity))
        return result

    def session(self, content):
        file = self.scratch / "bench.hooks.toml"
        file.write_text(tomlkit.dumps({"format": 1, **content}))
        return file


def rerun(table, window, options):
    case = cases.load("bert-1x128", options.folder)
    inputs = {name: {"values": tensor.tolist()} for name, tensor in case.inputs.items()}
    edit = "args[0] = args[0] * 1"
    hooks = [
        {"name": "first", "kind": "pre", "at": "embeddings.LayerNorm", "edit": edit},
        {"name": "last", "kind": "pre", "at": "encoder.layer.11", "edit": edit},
    ]
    session = window.session({"model": str(case.file), "inputs": inputs, "hook": hooks})
    times = window.measure("rerun", session, case.name)
    table.add(
        "Run after an edit in layer 12 ÷ full", case.name, times["last"], times["first"], 0.15
    )


def launch(table, window, options):
    file = cases.load("bert-1x128", options.folder).file
    ours, theirs = [], []
    for _ in range(options.rounds):
        for _ in range(options.repeat):
            start = time.monotonic() * 1e3
            ours.append(window.measure("launch", file)["painted_at"] - start)
        start = time.monotonic() * 1e3
        subprocess.run([sys.executable, "-W", "ignore", "-c", _LOAD_IN_PYTHON, file], check=True)
        theirs.append(time.monotonic() * 1e3 - start)
    table.add("Launch to browsable ÷ import and load", "bert", min(ours), min(theirs), 0.1)


def _model(options, kind, ops):
    file = options.folder / f"{kind}-{ops}.{'pt2' if kind == 'pt2' else 'onnx'}"
    if not file.exists() and kind == "pt2":
        window_inputs.write_pt2(file, ops)
    elif not file.exists():
        window_inputs.write_onnx(file, ops, has_modules=kind == "deep")
    return file


def graph(table, window, options):
    for kind in ("deep", "flat", "pt2"):
        mode = "load" if kind == "pt2" else "browse"
        huge = window.measure(mode, _model(options, kind, HUGE), kind)
        scaled = window.measure("load", _model(options, kind, MEDIUM), kind)["load"] * HUGE / MEDIUM
        table.add("Load for each op, 50,000 ÷ 10,000", kind, huge["load"], scaled, 1.5)
        if mode == "load":
            continue
        small = window.measure(mode, _model(options, kind, SMALL), kind)
        for moment in ("before", "after"):
            for action, frame in huge[moment].items():
                measure = f"{action.title()} {moment} a run, 50,000 ops ÷ 500"
                table.add(measure, kind, frame, small[moment][action], 2)


def _follow(window, options, case, steps):
    if case == "job":
        with window_inputs.running_job(window.scratch / "job.sock", steps) as socket:
            return window.measure("steps", socket, case)
    session = window_inputs.training_session(_model(options, "deep", 1), steps)
    return window.measure("steps", window.session(session), case)


def steps(table, window, options):
    for case in ("job", "training"):
        few, many = (_follow(window, options, case, count) for count in (FEW_STEPS, MANY_STEPS))
        if many["last_step"] < MANY_STEPS - 100:
            raise RuntimeError(f"the plot of the {case} ends at step {many['last_step']}")
        table.add("Frame, 100,000 steps ÷ 5,000", case, many["frame"], few["frame"], 1.5)
        before, after = (result["window"]["peak_mb"] for result in (few, many))
        if case == "job":
            table.add("Memory grown ÷ budget", case, after - before, JOB_BUDGET_MB, 1, "MB")
        else:
            table.add("Peak memory, 100,000 steps ÷ 5,000", case, after, before, 1.25, "MB")
        is_lost = many["peak_step"] != window_inputs.spike_step(MANY_STEPS)
        table.add("Lone spikes thinned away", case, int(is_lost), None, 0, "")


def measure(table, options):
    with tempfile.TemporaryDirectory() as scratch:
        window = Window(Path(scratch), options.threads)
        for row in (rerun, launch, graph, steps):
            if row.__name__ in options.rows:
                row(table, window, options)
    for case, (stall, activity) in window.stalls.items():
        table.add(f"Longest stall ({activity})", case, stall, None, LONGEST_STALL_MS)
