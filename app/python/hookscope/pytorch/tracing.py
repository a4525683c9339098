"""One run of `torch.export`, with the hooks that make its graph fit for debugging."""

import contextlib
import io
import logging
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx, nn
from torch.export import Dim, ExportedProgram, ShapesCollection

from hookscope.pytorch import aliases, structure
from hookscope.pytorch.state import borrowed
from hookscope.pytorch.structure import Inputs
from hookscope.sources import shorten_trace


@dataclass(frozen=True)
class Plan:
    """The inputs to trace with and, for each of their tensors, the axes that may vary."""

    inputs: Inputs
    dynamic_axes: list[list[int]]


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Hide what PyTorch prints about a failed attempt (whole graphs); its error says enough."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def _is_signature_hook(hook: Callable[..., Any]) -> bool:
    return getattr(hook, "__module__", "") == "torch._export.wrappers"


def _show_plain_values(module: nn.Module) -> None:
    """Let PyTorch's signature hooks see plain copies, while the module gets the real values.

    They refuse a dtype, a named tuple or a symbolic size, any of which would cost the signature.
    """
    calls: list[Any] = []

    def wrap_pre_hook(hook: Callable[..., Any]) -> Callable[..., None]:
        def enter(called: nn.Module, args: Any, kwargs: Any) -> None:
            if not torch.compiler.is_dynamo_compiling():
                calls.append(structure.plain((args, kwargs)))
                hook(called, *calls[-1])

        return enter

    def wrap_hook(hook: Callable[..., Any]) -> Callable[..., None]:
        def leave(called: nn.Module, _args: Any, _kwargs: Any, output: Any) -> None:
            if not torch.compiler.is_dynamo_compiling():
                hook(called, *calls.pop(), structure.plain(output))

        return leave

    for hooks, wrap in (
        (module._forward_pre_hooks, wrap_pre_hook),
        (module._forward_hooks, wrap_hook),
    ):
        hooks.update({key: wrap(hook) for key, hook in hooks.items() if _is_signature_hook(hook)})


def _hook_root(model: nn.Module, inputs: Inputs) -> None:
    """Hand the model its own kinds of containers, and the exporter plain ones."""
    modules = list(model.modules())
    mode = contextlib.ExitStack()

    def enter(_: nn.Module, args: Any, kwargs: Any) -> Any:
        # PyTorch's hooks and modes are in place only now, and ours must go around them.
        for module in modules:
            _show_plain_values(module)
        mode.enter_context(aliases.KeepInputNames())
        traced = iter(structure.tensors((args, [kwargs[name] for name in inputs.kwargs])))
        call = inputs.map(lambda _: next(traced))
        return call.args, call.kwargs

    def leave(_: nn.Module, _args: Any, output: Any) -> Any:
        mode.close()
        return structure.plain(output)

    model.register_forward_pre_hook(enter, with_kwargs=True, prepend=True)
    model.register_forward_hook(leave, always_call=True)


def _tidy(program: ExportedProgram) -> None:
    for entry in program.module_call_graph:
        signature = entry.signature
        # A module with two names gets a signature under both, but only the called one is filled.
        if entry.fqn and signature and len(signature.outputs) != signature.out_spec.num_leaves:
            entry.signature = None
    aliases.remove_needless_aliases(program)
    shorten_source_paths(program)


def shorten_source_paths(program: ExportedProgram) -> None:
    short: dict[str, str] = {}
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, fx.GraphModule) else ():
            if trace := node.meta.get("stack_trace"):
                if trace not in short:
                    short[trace] = shorten_trace(trace)
                node.meta["stack_trace"] = short[trace]


def trace(model: nn.Module, plan: Plan, signatures: tuple[str, ...]) -> ExportedProgram:
    shapes = ShapesCollection()  # type: ignore[no-untyped-call]
    for tensor, axes in zip(plan.inputs.tensors(), plan.dynamic_axes, strict=True):
        if axes:
            shapes[tensor] = dict.fromkeys(axes, Dim.AUTO)
    with borrowed(model), quiet():
        for module in list(model.modules())[1:]:
            aliases.separate_arguments_and_results(module)
        _hook_root(model, plan.inputs)
        program = torch.export.export(
            model,
            *plan.inputs.plain(),
            dynamic_shapes=shapes if any(plan.dynamic_axes) else None,
            preserve_module_call_signature=signatures,
            strict=False,
        )
    _tidy(program)
    return program
