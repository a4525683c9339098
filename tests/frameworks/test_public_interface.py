"""What the Python package promises. Changing an expectation here breaks users' scripts."""

import dataclasses
import inspect
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import hookscope

FUNCTIONS = {
    "attach": "(model, session=None, record=None, *, record_every=None)",
    "export": "(model, path, args=(), kwargs=None, *, set_kwargs=None)",
    "export_decode_step": (
        "(model, path, *, tokenizer=None, past=None, end_tokens=None, set_kwargs=None)"
    ),
}


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_only_the_promised_names_look_public():
    promised = {*FUNCTIONS, "ExportError", "Note", "Probe", "SessionError"}
    assert public(dir(hookscope)) == set(hookscope.__all__) == promised
    assert not public(module.name for module in pkgutil.iter_modules(hookscope.__path__))


def test_functions_keep_their_parameters():
    for name, promised in FUNCTIONS.items():
        parameters = inspect.signature(getattr(hookscope, name)).parameters.values()
        bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
        assert str(bare) == promised


def test_classes_keep_their_members():
    assert public(dir(hookscope.Probe)) == {"detach", "socket"}
    assert [f.name for f in dataclasses.fields(hookscope.Note)] == ["kind", "module", "text"]
    assert issubclass(hookscope.ExportError, RuntimeError)
    assert issubclass(hookscope.SessionError, ValueError)


def test_importing_the_package_loads_no_framework():
    script = "import sys, hookscope.__main__; print({'torch', 'paddle', 'numpy'} & {*sys.modules})"
    environment = {**os.environ, "PYTHONPATH": str(Path(hookscope.__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.stdout == b"set()\n"
