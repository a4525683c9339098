"""Tracing the model again in low precision, since a trace freezes what follows the dtype."""

import torch
from torch import nn
from torch.export import ExportedProgram

from hookscope.errors import summary
from hookscope.manifest import Note, Variant
from hookscope.pytorch import alignment
from hookscope.pytorch.program import one_element_constants, serialized_graph
from hookscope.pytorch.state import borrowed, device_of, replace_weights
from hookscope.pytorch.tracing import Plan, trace

_CAST_DTYPES = {"float16": torch.float16, "bfloat16": torch.bfloat16}
_AUTOCAST = "autocast"


def _flattened(program: ExportedProgram) -> alignment.Trace:
    nodes = list(alignment.flat_nodes(serialized_graph(program)))
    return alignment.Trace(nodes, one_element_constants(program))


def _trace_variant(model: nn.Module, plan: Plan, name: str) -> ExportedProgram:
    if name == _AUTOCAST:
        with torch.autocast(device_of(model).type, torch.bfloat16):
            return trace(model, plan, ())

    def cast(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(_CAST_DTYPES[name]) if tensor.is_floating_point() else tensor

    def blank(tensor: torch.Tensor) -> torch.Tensor:
        # A trace never reads the parameters, and untouched memory costs nothing.
        is_float = tensor.is_floating_point()
        return torch.empty_like(tensor, dtype=_CAST_DTYPES[name]) if is_float else tensor

    with borrowed(model):
        replace_weights(model, blank, cast)
        return trace(model, Plan(plan.inputs.map(cast), plan.dynamic_axes), ())


def _branch_notes(name: str, unpaired: list[alignment.Node]) -> list[Note]:
    by_module: dict[str, list[alignment.Node]] = {}
    for node in unpaired:
        by_module.setdefault(node.module, []).append(node)
    return [
        Note(
            "dtype-branch",
            module,
            f"In {name}, {module or 'the model'} takes another path at {nodes[0].place} "
            f"({', '.join(dict.fromkeys(node.op for node in nodes))}). "
            "The graph holds the exported path only, so results there may differ from PyTorch's.",
        )
        for module, nodes in by_module.items()
    ]


def trace_variants(
    model: nn.Module, plan: Plan, program: ExportedProgram
) -> tuple[dict[str, Variant], list[Note]]:
    saved = _flattened(program)
    variants, notes = {}, []
    for name in (*_CAST_DTYPES, _AUTOCAST):
        try:
            other = _flattened(_trace_variant(model, plan, name))
        except Exception as error:  # The model may well not run in this precision at all.
            text = (
                f"The model could not be traced in {name}, so casts and constants that follow "
                f"the dtype keep their exported values there. {summary(error)}"
            )
            notes.append(Note("no-variant", "", text))
            continue
        variants[name], unpaired = alignment.compare(saved, other, name == _AUTOCAST)
        notes += _branch_notes(name, unpaired)
    return variants, notes
