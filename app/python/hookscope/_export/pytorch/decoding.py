"""A decode step: new tokens and the cache so far go in, logits and the longer cache come out."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from hookscope._errors import ExportError
from hookscope._export.manifest import CacheLink, Decode, Note, Origin
from hookscope._export.pytorch import exporter, structure
from hookscope._export.pytorch import program as programs
from hookscope._export.pytorch.reference import Reference
from hookscope._export.pytorch.state import device_of
from hookscope._export.pytorch.structure import Inputs
from hookscope._export.pytorch.tracing import Plan

# The tracer takes sizes of 0 and 1 for constants, and the window takes equal sizes for one size.
_TRACED_TOKENS = 2
_TRACED_PAST = 3


@dataclass(frozen=True)
class Options:
    tokenizer: Any = None
    past: Any = None
    end_tokens: Sequence[int] | None = None


def _growing_axis(tensor: torch.Tensor) -> int:
    if tensor.shape.count(0) != 1:
        raise ExportError(
            f"past holds a tensor of shape {list(tensor.shape)}. "
            "Give an empty cache: each tensor has size 0 along the one axis that grows."
        )
    return tensor.shape.index(0)


def _is_hugging_face(model: nn.Module) -> bool:
    transformers = sys.modules.get("transformers")
    return transformers is not None and isinstance(model, transformers.PreTrainedModel)


class _DecodeCall(exporter.Call):
    """The example is a first step, with an empty cache. The trace is of a later one."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._ends = list(options.end_tokens or ())
        self._positions: int | None = None
        self._tokens = 0  # Among the input tensors. The cache's come last.
        self._axes: list[int] = []

    def prepare(self, model: nn.Module) -> Inputs:
        if any(module.training for module in model.modules()):
            raise ExportError("a decode step is exported in evaluation mode. Call model.eval().")
        options = self._options
        if options.past is None and _is_hugging_face(model):
            from hookscope._export.pytorch import hub_cache

            hub_cache.make_step(model)
            kwargs = hub_cache.first_inputs(model, options.tokenizer)
            inputs, past = Inputs((), kwargs), kwargs["past"]
            self._tokens = list(kwargs).index(hub_cache.token_input(model))
            self._positions = hub_cache.most_positions(model)
            if options.end_tokens is None:
                self._ends = hub_cache.end_tokens(model)
        else:
            past = options.past
            ids = torch.tensor([[0, 1, 0, 1]], device=device_of(model))
            inputs = Inputs((ids,) if past is None else (ids, past), {})
            end = getattr(options.tokenizer, "eos_token_id", None)
            if options.end_tokens is None and end is not None:
                self._ends = [end]
        self._axes = [_growing_axis(tensor) for tensor in structure.tensors(past)]
        return inputs.map(lambda t: t.detach().clone(memory_format=torch.contiguous_format))

    def _fed(self, first: Inputs, tokens: int, cache: list[torch.Tensor] | None = None) -> Inputs:
        tensors = first.tensors()
        tensors[self._tokens] = tensors[self._tokens].repeat(1, tokens)[:, :tokens].contiguous()
        if cache:
            tensors[-len(cache) :] = [tensor.contiguous() for tensor in cache]
        given = iter(tensors)
        return first.map(lambda _: next(given))

    def _answer(self, model: nn.Module, inputs: Inputs) -> list[torch.Tensor]:
        """The logits, then the cache."""
        call = inputs.map(torch.clone)
        with torch.no_grad():
            results = structure.tensors(model(*call.args, **call.kwargs))
        if len(results) <= len(self._axes) or results[0].dim() < 2:
            raise ExportError(
                f"{type(model).__name__} must return logits of shape [1, tokens, vocabulary] "
                "first, and then one tensor for each of past."
            )
        return results[: len(self._axes) + 1]

    def _later(self, model: nn.Module, first: Inputs, past: int, tokens: int) -> Inputs:
        return self._fed(first, tokens, self._answer(model, self._fed(first, past))[1:])

    def plans(self, model: nn.Module, inputs: Inputs, reference: Reference) -> Iterator[Plan]:
        later = self._later(model, inputs, _TRACED_PAST, _TRACED_TOKENS)
        others = later.tensors()[: len(later.tensors()) - len(self._axes)]
        axes = [[1] if tensor.dim() == 2 else [] for tensor in others]
        yield Plan(later, axes + [[axis] for axis in self._axes], reference.signatures)

    def shape_notes(self, program: ExportedProgram, inputs: Inputs, obstacle: str) -> list[Note]:
        return []  # One text at a time is by design, and describe() refuses a fixed length.

    def describe(self, model: nn.Module, program: ExportedProgram, inputs: Inputs) -> Decode:
        # Steps are fed one token, which is a size that the trace never saw.
        single = self._later(model, inputs, _TRACED_PAST + _TRACED_TOKENS, 1)
        expected = Reference(dict(enumerate(self._answer(model, single)[:1])), False, (), [])
        if difference := exporter.disagreement(model, program, single, expected):
            raise ExportError(
                f"the decode step of {type(model).__name__} holds only for the lengths that were "
                f"traced. For one new token, {difference}"
            )
        names = programs.input_names(program)
        cache = names[len(names) - len(self._axes) :]
        return Decode(
            tokens=names[self._tokens],
            logits=0,
            cache=[CacheLink(name, index + 1) for index, name in enumerate(cache)],
            end_tokens=self._ends,
            positions=self._positions,
        )


def export_step(model: nn.Module, path: Path, options: Options, origin: Origin) -> list[Note]:
    return exporter.export_call(model, path, _DecodeCall(options), origin)
