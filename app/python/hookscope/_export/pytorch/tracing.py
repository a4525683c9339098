"""One run of `torch.export`, with the hooks that make its graph fit for debugging."""

import contextlib
import inspect
import io
import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import fx, nn
from torch.export import Dim, ExportedProgram, ShapesCollection
from torch.utils import _pytree as pytree

from hookscope._export.pytorch import aliases, recurrent, structure
from hookscope._export.pytorch.signatures import SignatureAdapter
from hookscope._export.pytorch.state import borrowed
from hookscope._export.pytorch.structure import Inputs
from hookscope._export.sources import shorten_trace
from hookscope._models import argument_names

FRAMEWORK = Path(torch.__file__).parent


@dataclass(frozen=True)
class Plan:
    """The inputs, the axes of each tensor that may vary, and the modules that keep a signature."""

    inputs: Inputs
    dynamic_axes: list[list[int]]
    signatures: tuple[str, ...]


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


def _wrap_forward(model: nn.Module, inputs: Inputs) -> None:
    """Give `forward` a signature of exactly these inputs: open sizes fail with `**kwargs`."""
    original = model.forward
    names = argument_names(original, len(inputs.args))

    # The tracer calls a stand-in for the model, which tells apart the names of a shared module.
    stand_ins: list[nn.Module] = []
    model.register_forward_pre_hook(lambda called, _: stand_ins.append(called))

    def call(*args: Any, **kwargs: Any) -> Any:
        # Not in a pair of hooks: while it traces, PyTorch runs none after a failure.
        with aliases.KeepInputNames():
            if inspect.ismethod(original) and original.__self__ is model:
                return original.__func__(stand_ins[-1], *args, **kwargs)
            return original(*args, **kwargs)

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(n, kind) for n in (*names, *inputs.kwargs)]
    vars(call)["__signature__"] = inspect.Signature(parameters)
    vars(model)["forward"] = call


def _hook_root(model: nn.Module, inputs: Inputs, adapter: SignatureAdapter) -> None:
    """Hand the model its own kinds of containers, and the exporter plain ones."""
    modules = list(model.modules())

    def enter(_: nn.Module, args: Any, kwargs: Any) -> Any:
        # PyTorch's hooks are in place only now, and ours must go around them.
        for module in modules:
            adapter.adapt_hooks(module)
        traced = iter(structure.tensors((args, [kwargs[name] for name in inputs.kwargs])))
        call = inputs.map(lambda _: next(traced))
        return call.args, call.kwargs

    def leave(_: nn.Module, _args: Any, output: Any) -> Any:
        # PyTorch cannot load a graph that returns text.
        return pytree.tree_map_only(str, lambda _: None, structure.plain(output))

    model.register_forward_pre_hook(enter, with_kwargs=True, prepend=True)
    model.register_forward_hook(leave)


def shorten_source_paths(program: ExportedProgram) -> None:
    short: dict[str, str] = {}
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, fx.GraphModule) else ():
            if trace := node.meta.get("stack_trace"):
                if trace not in short:
                    short[trace] = shorten_trace(trace)
                node.meta["stack_trace"] = short[trace]


def trace(model: nn.Module, plan: Plan) -> ExportedProgram:
    shapes: Any = ShapesCollection()
    for tensor, axes in zip(plan.inputs.tensors(), plan.dynamic_axes, strict=True):
        if axes:
            shapes[tensor] = dict.fromkeys(axes, Dim.AUTO)
    adapter = SignatureAdapter()
    with borrowed(model), quiet(), recurrent.not_unrolled():
        for module in list(model.modules())[1:]:
            aliases.separate_arguments_and_results(module)
        _wrap_forward(model, plan.inputs)
        _hook_root(model, plan.inputs, adapter)
        program = torch.export.export(
            model,
            *plan.inputs.plain(),
            dynamic_shapes=shapes if any(plan.dynamic_axes) else None,
            preserve_module_call_signature=plan.signatures,
            strict=False,
        )
    adapter.finish(program)
    aliases.remove_needless_aliases(program)
    shorten_source_paths(program)
    return program
