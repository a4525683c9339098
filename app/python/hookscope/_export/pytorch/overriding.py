"""Handing the modules of a borrowed model other arguments than their callers do."""

import inspect
from typing import Any

from torch import nn

from hookscope._errors import ExportError, suggestion
from hookscope._export.overrides import Override
from hookscope._export.pytorch.structure import Inputs
from hookscope._models import positional_names


def _parameters(module: nn.Module) -> list[inspect.Parameter]:
    return list(inspect.signature(module.forward).parameters.values())


def _accepts(module: nn.Module, argument: str) -> bool:
    parameters = _parameters(module)
    return argument.isdecimal() or any(
        p.name == argument or p.kind == p.VAR_KEYWORD for p in parameters
    )


def _changed(module: nn.Module, call: Inputs, override: Override) -> Inputs:
    """The caller may have passed the argument by position."""
    positional = positional_names(module.forward)
    args = list(call.args)
    if override.argument.isdecimal():
        if int(override.argument) >= len(args):
            raise ExportError(f"{type(module).__name__} is given no args[{override.argument}]")
        args[int(override.argument)] = override.value
    elif override.argument in positional[: len(args)]:
        args[positional.index(override.argument)] = override.value
    else:
        return Inputs(call.args, {**call.kwargs, override.argument: override.value})
    return Inputs(tuple(args), call.kwargs)


def _targets(model: nn.Module, override: Override) -> list[nn.Module]:
    modules = dict(model.named_modules(remove_duplicate=False))
    matched = [m for path, m in modules.items() if override.matches(path, type(m).__name__)]
    if not matched:
        hint = suggestion(override.pattern, list(modules))
        raise ExportError(f"cannot set {override.argument}: no module is {override.pattern}.{hint}")
    targets = [module for module in matched if _accepts(module, override.argument)]
    if not targets:
        hint = suggestion(override.argument, [p.name for p in _parameters(matched[0])])
        who = override.pattern or "the model"
        raise ExportError(f"cannot set {override.argument}: {who} takes no such argument.{hint}")
    return targets


def _hook(module: nn.Module, override: Override) -> None:
    def enter(_: nn.Module, args: Any, kwargs: Any) -> Any:
        call = _changed(module, Inputs(args, kwargs), override)
        return call.args, call.kwargs

    module.register_forward_pre_hook(enter, with_kwargs=True)


def apply(model: nn.Module, inputs: Inputs, overrides: list[Override]) -> Inputs:
    """Hooks the submodules, and returns the inputs with what is set on the whole model."""
    for override in overrides:
        for module in _targets(model, override):
            if module is model:
                inputs = _changed(model, inputs, override)
            else:
                _hook(module, override)
    return inputs
