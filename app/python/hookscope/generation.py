"""Exporting a language model so that Hookscope can generate text with it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from hookscope import overrides
from hookscope.manifest import Note, Origin


def export_decode_step(
    model: Any,
    path: str | os.PathLike[str],
    *,
    tokenizer: Any = None,
    past: Any = None,
    end_tokens: Sequence[int] | None = None,
    set_kwargs: Mapping[str, Any] | None = None,
) -> list[Note]:
    """Save one step of a PyTorch language model's generation, for a session's `[generate]`.

    A Hugging Face model needs nothing more. Any other is called as `model(ids)` with the whole
    text so far, and returns logits first. If it has a cache, give an empty one as `past`: tensors
    in tuples, lists or dicts, each with size 0 along the axis that grows. It is then called as
    `model(new_ids, past)`, and returns `(logits, present)`.

    A Hugging Face `tokenizer` is saved beside the file, so that prompts can be typed.
    `end_tokens` end a text. Otherwise it is as `hookscope.export`.
    """
    from hookscope.pytorch import companions, decoding

    origin = Origin(set=overrides.spell(set_kwargs))
    options = decoding.Options(tokenizer, past, end_tokens)
    notes = decoding.export_step(model, path, options, origin)
    if tokenizer is not None:
        companions.save_tokenizer(tokenizer, path)
    return notes
