"""Has Paddle write cases in a process of its own, and compares the application with them."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tomlkit

import application


def write(folder, group, names=(), python=sys.executable):
    """Cases that are already in the folder are kept."""
    script = Path(__file__).with_name("paddle_cases.py")
    subprocess.run([python, "-W", "ignore", script, folder, group, *names], check=True)


def run(case, out, **additions):
    """The application's arrays for the case's session."""
    session = tomlkit.loads((case / "session.hooks.toml").read_text()).unwrap()
    session["model"] = str(case.resolve() / session["model"])
    for source in session["inputs"].values():
        source["file"] = str(case.resolve() / source["file"])
    return application.run_session(session | additions, out)[0]


def errors(case):
    """The error of each output and gradient, by its key in tensors.npz."""
    if not (case / "expected.npz").exists():
        raise application.RunFailed("Paddle could not write this case")
    with tempfile.TemporaryDirectory() as scratch, np.load(case / "expected.npz") as expected:
        return application.errors(run(case, Path(scratch)), dict(expected))


def misses(found):
    return {key: error for key, error in found.items() if not error <= application.limit(key)}
