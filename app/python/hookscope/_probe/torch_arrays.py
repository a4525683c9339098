"""PyTorch's tensors."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch.utils._python_dispatch import _disable_current_modes

from hookscope._probe.arrays import Arrays

# For each thread: few enough values to stay in its cache from one pass to the next.
_BLOCK = 1 << 17
# Between these, squares and their sums fit in float32.
_SMALL, _LARGE = 1e-15, 1e15
_MAGNITUDE_BITS = 0x7FFFFFFF
_MOST_JOINED = 4096
_WORKING_DTYPES = {
    **dict.fromkeys((torch.float16, torch.bfloat16, torch.float32), torch.float32),
    torch.float64: torch.float64,
}


def fused_norms(group: list[torch.Tensor]) -> torch.Tensor:
    """The norms of tensors of one dtype, in a few kernels, and not rounded to 16 bits."""
    return torch.stack(torch._foreach_norm(group, 2, dtype=_WORKING_DTYPES[group[0].dtype]))


def _zeros_and_smallest(magnitudes: torch.Tensor) -> tuple[int, float]:
    """Writes over `magnitudes`."""
    smallest = magnitudes.amin().item()
    if smallest > 0:
        return 0, smallest
    # Floats sort as their bits do, and taking one off sends the zeros to the far end.
    bits = magnitudes.view(torch.int32).sub_(1)
    zeros = -int((bits >> 31).sum(dtype=torch.int32))
    if zeros == len(bits):
        return zeros, math.inf
    return zeros, bits.bitwise_and_(_MAGNITUDE_BITS).amin().add_(1).view(torch.float32).item()


class TorchArrays(Arrays):
    def __init__(self) -> None:
        super().__init__(torch)

    def cast(self, tensor: Any, dtype: str) -> Any:
        return tensor.to(getattr(torch, dtype))

    def from_numpy(self, array: NDArray[Any], beside: Any = None) -> Any:
        return torch.tensor(array.copy(), device="cpu" if beside is None else beside.device)

    def to_numpy(self, tensor: Any) -> NDArray[Any]:
        is_bfloat = tensor.dtype == torch.bfloat16
        array: NDArray[Any] = (tensor.detach().float() if is_bfloat else tensor).numpy(force=True)
        return array

    def device_of(self, tensor: Any) -> str:
        return str(tensor.device)

    def needs_gradient(self, tensor: Any) -> bool:
        return bool(tensor.requires_grad)

    def version_of(self, tensor: Any) -> int | None:
        return None if tensor.is_inference() else int(tensor._version)

    def permute(self, tensor: Any, axes: list[int]) -> Any:
        return tensor.permute(axes)

    def norm(self, tensor: Any, order: float, axes: list[int], keep: bool) -> Any:
        return torch.linalg.vector_norm(tensor, order, axes, keep)

    @contextlib.contextmanager
    def without_autocast(self) -> Iterator[None]:
        with torch._C._DisableAutocast():
            yield

    def readable(self, tensor: Any) -> Any | None:
        # A DTensor's own operations would talk to the other ranks.
        tensor = getattr(tensor, "_local_tensor", tensor)
        if tensor.is_meta or tensor.is_nested or torch.nn.parameter.is_lazy(tensor):
            return None
        if tensor.layout != torch.strided or torch._C._functorch.is_functorch_wrapped_tensor(
            tensor
        ):
            return None
        return super().readable(tensor)

    def gradient_values(self, gradient: Any) -> Any | None:
        if type(gradient) is torch.Tensor:  # This runs for every parameter in every step.
            if gradient.is_sparse:
                return super().gradient_values(gradient.coalesce().values())
            is_plain = gradient.layout is torch.strided and gradient.dtype in _WORKING_DTYPES
            if is_plain and not (gradient.requires_grad or gradient.is_meta):
                return gradient
        return super().gradient_values(gradient)

    def quick_norm(self, tensor: Any) -> Any:
        if tensor.is_cpu and tensor.numel() > _MOST_JOINED:
            return super().quick_norm(tensor)  # There, a dot product is several times as fast.
        return torch.linalg.vector_norm(tensor, dtype=_WORKING_DTYPES[tensor.dtype])

    def partial_norms(self, tensors: Sequence[Any]) -> list[Any]:
        groups: dict[tuple[torch.device, torch.dtype], list[Any]] = defaultdict(list)
        for tensor in tensors:
            groups[tensor.device, tensor.dtype].append(tensor)
        parts: list[Any] = []
        for (device, _), group in groups.items():
            parts += self._joined(group) if device.type == "cpu" else [fused_norms(group)]
        return super().partial_norms(parts)

    def _joined(self, group: list[Any]) -> list[Any]:
        """Copying the small ones into one costs less than a call for each."""
        small = [tensor for tensor in group if tensor.numel() <= _MOST_JOINED]
        large = [tensor for tensor in group if tensor.numel() > _MOST_JOINED]
        return [*large, torch._utils._flatten_dense_tensors(small)] if small else large

    def unobserved(self) -> contextlib.AbstractContextManager[Any]:
        """Selective checkpointing would take the probe's results for the model's."""
        has_modes = torch._C._len_torch_dispatch_stack()
        return _disable_current_modes() if has_modes else super().unobserved()

    def quick_statistics(self, flat: Any) -> list[float] | None:
        """On the CPU a number costs nothing to read, so finite values can skip all masking."""
        if not flat.is_cpu or flat.dtype not in (torch.float32, torch.float16, torch.bfloat16):
            return None
        count = zeros = 0
        low, high, smallest, mean, squares = math.inf, -math.inf, math.inf, 0.0, 0.0
        for part in flat.split(_BLOCK * torch.get_num_threads()):
            block, size = part.float(), len(part)
            least, most = block.amin().item(), block.amax().item()  # Faster than aminmax.
            peak = max(most, -least)
            if not (peak == 0 or _SMALL < peak < _LARGE):
                return None
            block_mean = least if least == most else block.sum().item() / size
            block_squares = torch.dot(block, block).item() - size * block_mean**2
            if block_squares < size * block_mean**2:  # The subtraction has lost digits.
                centred = block - block_mean
                block_squares = torch.dot(centred, centred).item()
            block_zeros, block_smallest = _zeros_and_smallest(block.abs())
            gap = block_mean - mean
            squares += block_squares + gap * gap * count * size / (count + size)
            count, zeros = count + size, zeros + block_zeros
            mean += gap * size / count
            low, high, smallest = min(low, least), max(high, most), min(smallest, block_smallest)
        spread, norm = math.sqrt(squares / count), math.sqrt(squares + count * mean * mean)
        return [count, 0, 0, zeros, low, high, mean, spread, norm, smallest if zeros < count else 0]
