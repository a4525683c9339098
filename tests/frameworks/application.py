"""Runs the built application as a script would."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import tomlkit

_DEFAULT_BINARY = Path(__file__).resolve().parents[2] / "build/release/bin/hookscope"


class RunFailed(Exception):
    pass


def binary():
    file = Path(os.environ.get("HOOKSCOPE_BINARY", _DEFAULT_BINARY))
    if not file.is_file():
        raise RunFailed(f"{file} is missing. Build it, or set HOOKSCOPE_BINARY.")
    return file


def run_command(*arguments, statuses=(0,)):
    done = subprocess.run([binary(), *arguments], capture_output=True, text=True)
    if done.returncode not in statuses:
        raise RunFailed(f"exit status {done.returncode}: {done.stderr}")
    return done


def run_session(session, folder, flags=()):
    """The arrays and the report of one `hookscope run`."""
    file = folder / "session.hooks.toml"
    file.write_text(tomlkit.dumps({"format": 1, **session}))
    run_command("run", file, "--out", folder, *flags)
    with np.load(folder / "tensors.npz") as arrays:
        return dict(arrays), json.loads((folder / "report.json").read_text())


def diagnose_session(session, folder, threads=1):
    """The errors, report and summary of one `hookscope diagnose` into `folder/out`."""
    file = folder / "session.hooks.toml"
    file.write_text(tomlkit.dumps({"format": 1, **session}))
    done = run_command(
        "diagnose", file, "--out", folder / "out", "--threads", str(threads), statuses=(0, 1)
    )
    report = json.loads((folder / "out/report.json").read_text())
    errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
    assert done.returncode == (1 if errors else 0)
    return errors, report, done.stdout


def input_file(inputs, folder):
    """A session's [inputs] for these tensors."""
    np.savez(folder / "inputs.npz", **{name: t.numpy() for name, t in inputs.items()})
    return {name: {"file": "inputs.npz", "key": name} for name in inputs}


def relative_error(actual, expected):
    """The largest difference as a share of the largest finite expected value."""
    if actual is None or actual.shape != expected.shape:
        return np.inf
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return np.inf
    difference = np.abs(actual[finite] - expected[finite]).max(initial=0)
    scale = np.abs(expected[finite]).max(initial=0) or 1
    return np.inf if np.isnan(difference) else difference / scale


def errors(actual, expected):
    return {key: relative_error(actual.get(key), array) for key, array in expected.items()}


def limit(key):
    """The largest relative error at which a tensor still agrees with its framework's."""
    return 1e-3 if key.startswith("grad/") else 1e-4
