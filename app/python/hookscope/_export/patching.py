"""Changing a framework, or the process, for the length of an export."""

import contextlib
import random
import threading
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np


@contextlib.contextmanager
def patched(owner: Any, name: str, replacement: Any) -> Iterator[None]:
    original = vars(owner)[name]
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextlib.contextmanager
def dropping_gradient_hooks(
    tensor_class: type, tell: Callable[[Any], None] = lambda hook: None
) -> Iterator[None]:
    """A hook that this thread registers on a tensor is only handed to `tell`."""
    register, thread = vars(tensor_class)["register_hook"], threading.get_ident()

    def register_hook(tensor: Any, hook: Any) -> Any:
        if threading.get_ident() != thread:
            return register(tensor, hook)
        tell(hook)
        return SimpleNamespace(remove=lambda: None)

    with patched(tensor_class, "register_hook", register_hook):
        yield


@contextlib.contextmanager
def keeping_python_generators() -> Iterator[None]:
    """Layer drop and SpecAugment draw from these, and not from the framework's."""
    pythons, numpys = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)
