"""What the probe needs of a framework, besides its tensors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from hookscope._probe.arrays import Arrays

# Told of each cast: the op that it serves, why, and the tensor before and after.
CastListener = Callable[[str, str, Any, Any], None]
GradientHook = Callable[[Any], Any]


class Framework(ABC):
    name: str
    model_suffix: str
    children_table: str
    # A module's attributes that hold hooks, or flags about them, by the hook's id.
    hook_tables: tuple[str, ...]
    # The function that every backward pass goes through, as its owner and name.
    backward_entry: tuple[Any, str]

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    @abstractmethod
    def rank(self) -> tuple[int, int]:
        """This process's, and how many there are."""

    @abstractmethod
    def wrapped(self, module: Any) -> Any | None:
        """The module inside a wrapper that the user's names leave out."""

    @abstractmethod
    def hook_module(
        self, module: Any, before: Callable[..., Any], after: Callable[..., Any]
    ) -> list[Any]:
        """Both get kwargs, and `after` runs when the call fails too. Gives the handles."""

    @abstractmethod
    def hook_state_dict(self, module: Any, edit: Callable[[dict[str, Any], str], None]) -> Any:
        """`edit` gets the dict to change, and the prefix of this module's keys."""

    @abstractmethod
    def hook_id(self, handle: Any) -> int: ...

    @abstractmethod
    def is_tracing(self) -> bool:
        """Whether the model is being compiled, exported or captured: no value can be read."""

    @abstractmethod
    def precision(self) -> dict[str, str]:
        """A session's `[precision]` for the autocast in force; empty without one."""

    @abstractmethod
    def scaler_classes(self) -> list[type]: ...

    @abstractmethod
    def save_weights(self, weights: dict[str, Any], stem: Path) -> Path: ...

    def children(self, module: Any) -> dict[str, Any]:
        table = getattr(module, self.children_table)
        return {name: child for name, child in table.items() if child is not None}

    def weights(self, module: Any) -> Iterator[tuple[str, Any, str]]:
        """Name, tensor and role of the module's own."""
        for role, store in (("parameter", module._parameters), ("buffer", module._buffers)):
            yield from ((name, t, role) for name, t in store.items() if t is not None)

    def hook_gradient(self, tensor: Any, hook: GradientHook) -> Any:
        return tensor.register_hook(hook)

    def uncompiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return function

    def is_compiled(self, module: Any) -> bool:
        """Whether what is inside the module runs as compiled code."""
        return False

    def takes_hooks(self, module: Any) -> bool:
        return True

    def is_replicated(self, module: Any) -> bool:
        """Whether the wrapper runs copies of its module on other threads."""
        return False

    def is_compiling(self) -> bool:
        """Whether the code being traced will then run in place of the model."""
        return False

    def is_in_backward(self) -> bool:
        return False

    def is_sharded(self, parameter: Any) -> bool:
        return False

    def watch_casts(self, listener: CastListener) -> AbstractContextManager[Any]:
        return nullcontext()

    def collective_timeout(self) -> float:
        """The seconds for which other ranks wait for this one before they fail."""
        return 600.0
