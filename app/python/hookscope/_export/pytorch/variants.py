"""Tracing the model again in low precision, since a trace freezes what follows the dtype."""

import dataclasses
from typing import Any

import torch
from torch import nn
from torch._export.serde.schema import ScalarType
from torch.export import ExportedProgram

from hookscope._export.frames import located_summary
from hookscope._export.manifest import Note, Variant
from hookscope._export.pytorch import alignment
from hookscope._export.pytorch.program import one_element_constants, serialized_graph
from hookscope._export.pytorch.state import borrowed, device_of, replace_weights
from hookscope._export.pytorch.tracing import FRAMEWORK, Plan, trace

_CAST_DTYPES = {"bfloat16": torch.bfloat16, "float16": torch.float16}
_AUTOCAST = "autocast"


def _flattened(program: ExportedProgram) -> alignment.Trace:
    nodes = list(alignment.flat_nodes(serialized_graph(program)))
    return alignment.Trace(nodes, one_element_constants(program))


def _trace_variant(model: nn.Module, plan: Plan, name: str) -> ExportedProgram:
    if name == _AUTOCAST:
        with torch.autocast(device_of(model).type, torch.bfloat16):
            return trace(model, plan)

    def cast(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(_CAST_DTYPES[name]) if tensor.is_floating_point() else tensor

    def blank(tensor: torch.Tensor) -> torch.Tensor:
        # A trace never reads the parameters, and untouched memory costs nothing.
        is_float = tensor.is_floating_point()
        return torch.empty_like(tensor, dtype=_CAST_DTYPES[name]) if is_float else tensor

    with borrowed(model):
        replace_weights(model, blank, cast)
        return trace(model, dataclasses.replace(plan, inputs=plan.inputs.map(cast)))


def _branch_notes(name: str, unpaired: list[alignment.Node]) -> list[Note]:
    """One note for each group of layers that leave the exported path at the same line."""
    by_module: dict[str, list[alignment.Node]] = {}
    for node in unpaired:
        by_module.setdefault(node.module, []).append(node)
    by_place: dict[str, list[str]] = {}
    for module, nodes in by_module.items():
        ops = ", ".join(dict.fromkeys(node.op for node in nodes))
        by_place.setdefault(f"{nodes[0].place} ({ops})", []).append(module)
    notes = []
    for place, (module, *others) in by_place.items():
        who = (module or "the model") + (f" (and {len(others)} more like it)" if others else "")
        text = (
            f"In {name}, {who} takes another path at {place}. The graph holds the exported path "
            "only, so results there may differ from PyTorch's."
        )
        notes.append(Note("dtype-branch", module, text))
    return notes


def _float16_from(bfloat16: Variant) -> Variant:
    """What follows the dtype to bfloat16 follows it to float16 too."""
    source, target = torch.finfo(torch.bfloat16), torch.finfo(torch.float16)
    limits = {getattr(source, key): getattr(target, key) for key in ("min", "max", "eps", "tiny")}

    def translated(argument: dict[str, Any]) -> dict[str, Any]:
        if argument == {"as_scalar_type": ScalarType.BFLOAT16}:
            return {"as_scalar_type": int(ScalarType.HALF)}
        if argument.get("as_float") in limits:
            return {"as_float": limits[argument["as_float"]]}
        return argument

    return Variant(
        arguments={
            node: {name: translated(argument) for name, argument in arguments.items()}
            for node, arguments in bfloat16.arguments.items()
        },
        constants={name: limits.get(value, value) for name, value in bfloat16.constants.items()},
        float32=bfloat16.float32,
    )


def trace_variants(
    model: nn.Module, plan: Plan, program: ExportedProgram
) -> tuple[dict[str, Variant], list[Note]]:
    saved = _flattened(program)
    variants: dict[str, Variant] = {}
    notes = []
    for name in (*_CAST_DTYPES, _AUTOCAST):
        try:
            other = _flattened(_trace_variant(model, plan, name))
        except Exception as error:  # The model may well not run in this precision at all.
            kind, outcome = "no-variant", "keep their exported values"
            # Some models look for infinities in float16 alone, which no trace can follow.
            if name == "float16" and "bfloat16" in variants:
                variants[name] = _float16_from(variants["bfloat16"])
                kind, outcome = "dtype-branch", "are inferred from bfloat16"
            text = (
                f"The model could not be traced in {name}, so casts and constants that follow "
                f"the dtype {outcome} there. {located_summary(error, FRAMEWORK)}"
            )
            notes.append(Note(kind, "", text))
            continue
        variants[name], unpaired = alignment.compare(saved, other, name == _AUTOCAST)
        notes += _branch_notes(name, unpaired)
    return variants, notes
