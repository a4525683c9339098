"""A Hugging Face model as a step that takes and returns its key-value cache as tensors."""

import inspect
import types
from typing import Any

import torch
from transformers import cache_utils

from hookscope._errors import ExportError
from hookscope._export.pytorch import examples, structure

Past = list[dict[str, torch.Tensor]]


class KeyValueCache(cache_utils.DynamicCache, structure.SideChannel):  # type: ignore[misc]
    """Keeps every position in every layer: a sliding window is then the mask's doing alone."""

    def __init__(self, past: Past) -> None:
        super().__init__()
        for entry in past:
            layer: Any = cache_utils.DynamicLayer()
            layer.keys, layer.values, layer.is_initialized = entry["key"], entry["value"], True
            layer.dtype, layer.device = layer.keys.dtype, layer.keys.device
            self.layers.append(layer)

    def tensors(self) -> Past:
        layers: list[Any] = self.layers
        return [{"key": layer.keys, "value": layer.values} for layer in layers]


def _cache_argument(model: Any) -> str:
    """What this version of transformers calls it. Refuses a model that has no such cache."""
    name = type(model).__name__
    if not model.can_generate():
        raise ExportError(
            f"{name} does not generate text, so it has no decode step. "
            "Export it as it is, or choose a language model with its head."
        )
    accepted = inspect.signature(model.forward).parameters
    argument = next((n for n in ("cache", "past_key_values") if n in accepted), None)
    plain = (cache_utils.DynamicLayer, cache_utils.DynamicSlidingWindowLayer)
    layers = cache_utils.DynamicCache(config=model.config).layers
    if argument is None or any(type(layer) not in plain for layer in layers):
        raise ExportError(
            f"{name} keeps a state that is not a plain key-value cache, so it has no decode step. "
            "Export it as it is."
        )
    return argument


def token_input(model: Any) -> str:
    return "decoder_input_ids" if model.config.is_encoder_decoder else "input_ids"


def make_step(model: Any) -> None:
    """Gives a borrowed model `forward(..., past) -> (logits, present)`. Its names stay."""
    argument, tokens, original = _cache_argument(model), token_input(model), type(model).forward
    is_two_part = model.config.is_encoder_decoder

    def step(self: Any, past: Past, **inputs: Any) -> tuple[torch.Tensor, Past]:
        own = KeyValueCache(past)
        ids = inputs[tokens]
        # Without a mask, attention may choose its path by the lengths that were traced.
        mask = ids.new_ones(1, ids.shape[1] + (past[0]["key"].shape[-2] if past else 0))
        inputs["decoder_attention_mask" if is_two_part else "attention_mask"] = mask
        inputs[argument] = _TwoCaches(own, KeyValueCache([])) if is_two_part else own
        return original(self, **inputs, use_cache=True, return_dict=True).logits, own.tensors()

    vars(model)["forward"] = types.MethodType(step, model)


class _TwoCaches(cache_utils.EncoderDecoderCache, structure.SideChannel):  # type: ignore[misc]
    """The second, for attention to the encoder, starts empty at each step."""


def first_inputs(model: Any, tokenizer: Any) -> dict[str, Any]:
    """What the first step of an example generation is given. Comes after `make_step`."""
    inputs: dict[str, Any] = examples.prompt(model, tokenizer)
    with torch.no_grad():
        _, present = model(past=[], **inputs)
    if not present or any(entry["key"] is None for entry in present):
        raise ExportError(
            f"{type(model).__name__} does not fill a key-value cache, so it has no decode step. "
            "Export it as it is."
        )
    return {**inputs, "past": structure.map_tensors(present, lambda tensor: tensor[..., :0, :])}


def end_tokens(model: Any) -> list[int]:
    for config in (model.generation_config, model.config):
        if (ids := getattr(config, "eos_token_id", None)) is not None:
            return [ids] if isinstance(ids, int) else list(ids)
    return []


def most_positions(model: Any) -> int | None:
    config = model.config.get_text_config(decoder=True)
    names = ("max_target_positions", "max_position_embeddings")
    return next((n for name in names if (n := getattr(config, name, None) or 0) > 0), None)
