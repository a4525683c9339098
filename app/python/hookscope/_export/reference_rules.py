"""What is stored of a framework's own answers, and said about them, whichever it is."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from hookscope._errors import summary
from hookscope._export.manifest import Note
from hookscope._export.sources import definition_place

SEED = 0
_MOST_EMBEDDINGS = 4
_MOST_GRADIENT_ELEMENTS = 1 << 16


def sample_parameters(trainable: Mapping[str, Any], embeddings: Sequence[Any]) -> dict[str, Any]:
    """The embeddings, and the first, middle and last weight.

    Biases are passed over: the true gradient of some (a key's) is zero, leaving only noise.
    """
    tables = set(map(id, embeddings))
    names = [name for name, p in trainable.items() if id(p) in tables][:_MOST_EMBEDDINGS]
    weights = [name for name, p in trainable.items() if p.ndim > 1] or list(trainable)
    if weights:
        names += [weights[0], weights[len(weights) // 2], weights[-1]]
    return {name: trainable[name] for name in names}


def rows_to_keep(shape: Sequence[int]) -> int | None:
    """How many of a gradient's largest rows, or None for all. An embedding's are mostly zero."""
    if len(shape) < 2 or math.prod(shape) <= _MOST_GRADIENT_ELEMENTS:
        return None
    count = max(1, _MOST_GRADIENT_ELEMENTS // math.prod(shape[1:]))
    return count if count < shape[0] else None


def dropped_hook_note(path: str, hook: Any) -> Note:
    text = (
        f"A gradient hook in {path or 'the model'} ({definition_place(hook)}) cannot be exported. "
        "Gradients here are those of the model without it."
    )
    return Note("hooks-dropped", path, text)


def dropped_output_note(holder: str) -> Note:
    text = f"The tensors inside the {holder} that the model returns are not outputs here."
    return Note("output-dropped", "", text)


def no_gradient_note(framework: str, error: Exception) -> Note:
    text = f"{framework}'s backward pass failed, so gradients are not checked. {summary(error)}"
    return Note("no-reference-gradient", "", text)
