"""Which input sizes to leave open, and what to say about those that stay fixed."""

import re
from collections.abc import Iterator

import torch
from torch.export import ExportedProgram

from hookscope._export.manifest import Note
from hookscope._export.pytorch.program import input_names, input_shapes
from hookscope._export.pytorch.structure import Inputs
from hookscope._export.pytorch.tracing import Plan

_MOST_SEQUENCE_RANK = 3


def _batch_and_sequence_axes(tensors: list[torch.Tensor]) -> list[list[int]]:
    """Every axis of a sequence, since the tracer fixes those that the model needs fixed.

    Of an image only the batch; of an attention mask also the axes as long as some sequence.
    """
    lengths = {t.shape[1] for t in tensors if 1 < t.dim() <= _MOST_SEQUENCE_RANK}
    return [
        [
            axis
            for axis, size in enumerate(t.shape)
            if axis == 0 or t.dim() <= _MOST_SEQUENCE_RANK or size in lengths
        ]
        for t in tensors
    ]


def _with_batch_of_two(tensor: torch.Tensor) -> torch.Tensor:
    # A lone float is more likely a scale than a batch, while a lone integer is a label.
    is_batch = tensor.shape[:1] == (1,) and (tensor.dim() > 1 or not tensor.is_floating_point())
    return torch.cat([tensor, tensor]) if is_batch else tensor


def plans(inputs: Inputs, signatures: tuple[str, ...]) -> Iterator[Plan]:
    """Ways to trace, from the most general to fixed sizes."""
    tensors = inputs.tensors()
    general = _batch_and_sequence_axes(tensors)
    # The tracer takes a size of one for a constant.
    if {tensor.shape[0] for tensor in tensors if tensor.dim() > 1} == {1}:
        yield Plan(inputs.map(_with_batch_of_two), general, signatures)
    yield Plan(inputs, general, signatures)
    batch_only = [axes[:1] for axes in general]
    if batch_only != general:
        yield Plan(inputs, batch_only, signatures)
    if any(general):
        yield Plan(inputs, [[] for _ in tensors], signatures)


def _is_fixed(size: int | torch.SymInt) -> bool:
    return isinstance(size, int) or bool(size.node.expr.is_number)


def fixes_other_sizes(program: ExportedProgram, inputs: Inputs) -> bool:
    """Whether the program insists on a size that `inputs` does not have."""
    return any(
        _is_fixed(size) and int(size) != given
        for shape, tensor in zip(input_shapes(program), inputs.tensors(), strict=True)
        for size, given in zip(shape, tensor.shape, strict=True)
    )


def notes(program: ExportedProgram, inputs: Inputs, obstacle: str) -> list[Note]:
    """`obstacle` is why a more general trace failed, if one did."""
    fixed = []
    for name, shape, tensor in zip(
        input_names(program), input_shapes(program), inputs.tensors(), strict=True
    ):
        is_tokens = tensor.dim() == 2 and not tensor.is_floating_point()
        axes = (0, 1) if is_tokens else (0,) if tensor.dim() > 1 else ()
        fixed += [
            f"{name}.shape[{axis}] is {shape[axis]}" for axis in axes if _is_fixed(shape[axis])
        ]
    found = []
    if fixed or obstacle:
        text = "Some input sizes are fixed at the example's"
        text += f": {', '.join(fixed)}." if fixed else "."
        found.append(Note("static-shape", "", f"{text} {obstacle}".strip()))
    if conditions := _remainder_conditions(program):
        text = f"The graph is right only for input sizes where {' and '.join(conditions)}."
        found.append(Note("shape-branch", "", text))
    return found


def _remainder_conditions(program: ExportedProgram) -> list[str]:
    """Conditions such as "the length is even", which the file's size ranges cannot express."""
    guards = [guard for guard in program._guards_code if re.search(r"% \d+\)", guard)]
    return [re.sub(r"L\['(\w+)'\]", r"\1", guard) for guard in guards[:3]]
