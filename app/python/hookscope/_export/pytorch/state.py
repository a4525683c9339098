"""Borrowing the user's model and giving it back as it was."""

import contextlib
import copy
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

from hookscope._export.patching import dropping_gradient_hooks, keeping_python_generators

_CONTAINERS = (dict, OrderedDict, list, set)


def device_of(model: nn.Module) -> torch.device:
    return next((parameter.device for parameter in model.parameters()), torch.device("cpu"))


def accelerators_of(model: nn.Module) -> list[torch.device]:
    devices = dict.fromkeys(parameter.device for parameter in model.parameters())
    return [device for device in devices if device.type != "cpu"]


def _refill(container: Any, content: Any) -> None:
    container.clear()
    if isinstance(container, list):
        container.extend(content)
    else:
        container.update(content)


@contextlib.contextmanager
def borrowed(model: nn.Module) -> Iterator[None]:
    """Undo at the end every change to the modules' attributes and hooks, and to the generators.

    Containers are refilled, not replaced: the user's hook handles refer to them.
    """
    containers: list[Any] = []
    for module in model.modules():
        containers.append(vars(module))
        containers += [value for value in vars(module).values() if type(value) in _CONTAINERS]
    contents = [copy.copy(container) for container in containers]
    accelerators = accelerators_of(model)
    kind = accelerators[0].type if accelerators else "cpu"
    try:
        with torch.random.fork_rng(accelerators, device_type=kind), keeping_python_generators():
            yield
    finally:
        for container, content in zip(containers, contents, strict=True):
            _refill(container, content)


def replace_weights(
    model: nn.Module,
    parameter: Callable[[torch.Tensor], torch.Tensor],
    buffer: Callable[[torch.Tensor], torch.Tensor],
) -> None:
    """Give a borrowed model other weights (tied ones stay tied) and copies of other tensors."""
    replaced: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def substitute(store: dict[str, Any], make: Callable[[torch.Tensor], torch.Tensor]) -> None:
        for name, old in store.items():
            if not isinstance(old, torch.Tensor):
                continue
            if id(old) not in replaced:
                new = make(old.detach())
                if isinstance(old, nn.Parameter):
                    new = nn.Parameter(new, requires_grad=new.is_floating_point())
                vars(new).update(vars(old))
                replaced[id(old)] = (old, new)
            store[name] = replaced[id(old)][1]

    for module in model.modules():
        substitute(module._parameters, parameter)
        substitute(module._buffers, buffer)
    for module in model.modules():
        substitute(vars(module), torch.clone)
        if isinstance(module, nn.RNNBase):
            module._init_flat_weights()


@contextlib.contextmanager
def export_settings(model: nn.Module) -> Iterator[None]:
    """Set what the eager run and the traces must agree on, whatever the caller has set."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(borrowed(model))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.autocast(device_of(model).type, enabled=False))
        stack.enter_context(dropping_gradient_hooks(torch.Tensor))
        # The fused path of nn.Transformer is one op that hides its modules.
        stack.callback(
            torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
        )
        torch.backends.mha.set_fastpath_enabled(False)
        for module in model.modules():
            module._backward_hooks.clear()
            module._backward_pre_hooks.clear()
            # Hugging Face: neither changes the results, and neither can be exported.
            if getattr(module, "gradient_checkpointing", None) is True:
                vars(module)["gradient_checkpointing"] = False
            config: Any = getattr(module, "config", None)
            if getattr(config, "use_cache", None) is True and hasattr(config, "model_type"):
                stack.callback(setattr, config, "use_cache", True)
                config.use_cache = False
        yield
