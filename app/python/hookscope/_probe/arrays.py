"""The few tensor operations that PyTorch and Paddle spell differently."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hookscope._probe import dtypes


class Arrays(ABC):
    """`lib` is the framework's module, for the functions that both call by one name."""

    def __init__(self, lib: Any) -> None:
        self.lib = lib
        self.tensor_class: type = lib.Tensor

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, self.tensor_class)

    def dtype_of(self, tensor: Any) -> str:
        return str(tensor.dtype).rpartition(".")[2]

    def widened(self, tensor: Any) -> Any:
        return self.cast(tensor, dtypes.working(self.dtype_of(tensor)))

    def to_bytes(self, tensor: Any) -> bytes:
        array = self.to_numpy(tensor)
        if self.dtype_of(tensor) == "bfloat16":
            return (array.reshape(-1).view(np.uint32) >> 16).astype(np.uint16).tobytes()
        return array.tobytes()

    def readable(self, tensor: Any) -> Any | None:
        """This process's values of a tensor, outside autograd. None if they cannot be measured."""
        return tensor.detach() if self.dtype_of(tensor) in dtypes.NAMES else None

    def quick_statistics(self, flat: Any) -> list[float] | None:
        """A finished row of statistics, if there is a faster way to it than the general one."""
        return None

    def gradient_values(self, gradient: Any) -> Any | None:
        """As `readable`, for a parameter's gradient, which may be None."""
        plain = None if gradient is None else self.readable(gradient)
        return plain if plain is not None and math.prod(plain.shape) else None

    def quick_norm(self, tensor: Any) -> Any:
        """As a tensor on its device. It may overflow although all values are finite."""
        flat = self.widened(tensor).reshape([-1])
        return self.lib.sqrt(self.lib.dot(flat, flat))

    def partial_norms(self, tensors: Sequence[Any]) -> list[Any]:
        """Quick norms whose own norm is that of all the tensors."""
        return [self.quick_norm(tensor) for tensor in tensors]

    def total_norm(self, tensors: Sequence[Any]) -> Any | None:
        parts = self.partial_norms(tensors)
        if not parts:
            return None
        if len({self.device_of(part) for part in parts}) > 1:
            parts = [part.cpu() for part in parts]
        if len({part.dtype for part in parts}) > 1:
            parts = [self.exact(part) for part in parts]
        return self.norm(self.exact(self.lib.stack(parts)), 2.0, [0], False)

    def unobserved(self) -> AbstractContextManager[Any]:
        """Hides the probe's own ops from whatever in the job counts or replays ops."""
        return nullcontext()

    def fetch(self, vectors: Sequence[Any]) -> list[list[float]]:
        """The values of some short tensors, in one transfer for each device."""
        by_device: dict[str, list[int]] = {}
        for index, vector in enumerate(vectors):
            by_device.setdefault(self.device_of(vector), []).append(index)
        fetched: list[list[float]] = [[] for _ in vectors]
        for indices in by_device.values():
            parts = [self.exact(vectors[index]).reshape([-1]) for index in indices]
            values = iter(self.to_numpy(self.lib.concat(parts)).tolist())
            for index, part in zip(indices, parts, strict=True):
                fetched[index] = [next(values) for _ in range(part.shape[0])]
        return fetched

    def exact(self, tensor: Any) -> Any:
        """In the widest float that its device has."""
        return self.cast(tensor, "float32" if "mps" in self.device_of(tensor) else "float64")

    @abstractmethod
    def cast(self, tensor: Any, dtype: str) -> Any: ...

    @abstractmethod
    def from_numpy(self, array: NDArray[Any], beside: Any = None) -> Any:
        """On the device of the tensor `beside`."""

    @abstractmethod
    def to_numpy(self, tensor: Any) -> NDArray[Any]:
        """bfloat16 becomes float32."""

    @abstractmethod
    def device_of(self, tensor: Any) -> str: ...

    @abstractmethod
    def needs_gradient(self, tensor: Any) -> bool: ...

    @abstractmethod
    def version_of(self, tensor: Any) -> int | None:
        """Changes with each write in place. None if writes are not counted."""

    @abstractmethod
    def permute(self, tensor: Any, axes: list[int]) -> Any: ...

    @abstractmethod
    def norm(self, tensor: Any, order: float, axes: list[int], keep: bool) -> Any: ...

    @abstractmethod
    def without_autocast(self) -> AbstractContextManager[Any]: ...
