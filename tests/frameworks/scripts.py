"""Prints a session's script with the built application, and imports it."""

import types
from pathlib import Path

import numpy as np
import tomlkit

from application import run_command

_ANSWERS = Path(__file__).resolve().parents[1] / "fixtures/expressions/answers.tsv"

# The names of expression_answers_test.cpp.
OPERANDS = {
    "x": np.arange(24, dtype=np.float32).reshape(2, 3, 4),
    "row": np.array([-1.5, 0.25, 2, 3], np.float32),
    "ids": np.array([[0, 3, 2], [1, 3, 1]]),
    "odd": np.array([1, np.nan, np.inf, -np.inf], np.float32),
}


def load_script(session, folder, framework):
    """The script as a module, with its `text` and what the command `said`."""
    file = session if isinstance(session, Path) else folder / "script.hooks.toml"
    if file is not session:
        file.write_text(tomlkit.dumps({"format": 1, **session}))
    done = run_command("script", file, "--for", framework)
    script = types.ModuleType("script")
    exec(compile(done.stdout, "script.py", "exec"), vars(script))
    script.text, script.said = done.stdout, done.stderr
    return script


def wrong_answers(model, folder, framework, to_tensor):
    """The engine's fixture expressions whose translation does not give NumPy's answer."""
    cases = [line.split("\t") for line in _ANSWERS.read_text().splitlines()]
    hooks = []
    for number, (text, _, _) in enumerate(cases):
        *steps, last = text.split(";")
        edit = ";".join(["x, row, ids, odd = output", *steps, f"output = {last.strip()}"])
        hooks.append(hook(f"case_{number}", "forward", ".", edit=edit, capture="none"))
    script = load_script({"model": model, "hook": hooks}, folder, framework)
    wrong = {}
    for number, (text, shape, values) in enumerate(cases):
        operands = tuple(to_tensor(array) for array in OPERANDS.values())
        try:
            actual = as_array(getattr(script, f"case_{number}")(None, (), {}, operands))
            assert str(list(actual.shape)) == shape, actual.shape
            expected = np.array(values.split(), np.float64)
            np.testing.assert_allclose(actual.flatten(), expected, rtol=1e-5, atol=1e-6)
        except Exception as problem:
            wrong[text] = repr(problem)[:200]
    return wrong


def as_array(value):
    if isinstance(value, (list, tuple)):
        return np.array([as_array(part) for part in value])
    if hasattr(value, "detach"):
        return np.array(value.detach().double().tolist()).reshape(list(value.shape))
    return np.array(value, np.float64)


def hook(name, kind, at, **keys):
    return {"name": name, "kind": kind, "at": at, "capture": "tensor", **keys}
