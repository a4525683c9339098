"""Tells probes of each backward pass and each scaled loss, for which frameworks have no hook."""

import functools
import threading
from collections.abc import Callable
from typing import Any, Protocol

from hookscope._probe.framework import Framework


class Listener(Protocol):
    def loss_scaled(self, loss: Any, scale: Any) -> None: ...
    def before_backward(self) -> None: ...
    def after_backward(self, root: Any) -> None: ...


class BackwardWatch:
    """Wraps the framework's functions for as long as anybody listens."""

    def __init__(self, framework: Framework) -> None:
        self.is_running = False
        self._framework = framework
        self._listeners: list[Listener] = []
        self._wrapped: dict[tuple[Any, str], tuple[Any, Any]] = {}
        self._lock = threading.Lock()

    def add(self, listener: Listener) -> None:
        self._listeners.append(listener)
        self._wrap(*self._framework.backward_entry, self._backward)
        for scaler in self._framework.scaler_classes():
            self._wrap(scaler, "scale", self._scale)

    def remove(self, listener: Listener) -> None:
        self._listeners.remove(listener)
        for (owner, name), (original, wrapper) in list(self._wrapped.items()):
            # If somebody has wrapped it again since, ours stays and only passes calls on.
            if not self._listeners and vars(owner)[name] is wrapper:
                setattr(owner, name, original)
                del self._wrapped[owner, name]

    def _wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        if (owner, name) in self._wrapped:
            return
        original = vars(owner)[name]

        def call(*args: Any, **kwargs: Any) -> Any:
            return around(original, *args, **kwargs)

        wrapper = functools.wraps(original)(self._framework.uncompiled(call))
        self._wrapped[owner, name] = (original, wrapper)
        setattr(owner, name, wrapper)

    def _backward(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        # Activation checkpointing runs one backward pass inside another.
        if self._framework.is_tracing() or not self._lock.acquire(blocking=False):
            return original(*args, **kwargs)
        listeners = list(self._listeners)
        try:
            for listener in listeners:
                listener.before_backward()
            self.is_running = True
            result = original(*args, **kwargs)
        finally:
            self.is_running = False
            self._lock.release()
        for listener in listeners:
            listener.after_backward(args[0] if args else kwargs.get("tensors"))
        return result

    def _scale(self, original: Callable[..., Any], scaler: Any, *args: Any, **kwargs: Any) -> Any:
        scaled = original(scaler, *args, **kwargs)
        loss = next(iter((*args, *kwargs.values())))
        is_scaled = scaled is not loss and getattr(scaler, "_scale", None) is not None
        if is_scaled and not self._framework.is_tracing():
            for listener in list(self._listeners):
                listener.loss_scaled(loss, scaler._scale)
        return scaled


_watches: dict[str, BackwardWatch] = {}


def backward_watch(framework: Framework) -> BackwardWatch:
    return _watches.setdefault(framework.name, BackwardWatch(framework))
