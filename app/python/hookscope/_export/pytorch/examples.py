"""Example batches for Hugging Face models: two rows, the second one padded."""

import inspect
from collections.abc import Container
from typing import Any

import torch

from hookscope._errors import ExportError

_BATCH = 2
_SENTENCES = ("The quick brown fox jumps over the lazy dog.", "Hooks see every layer.")
_LENGTHS = (12, 7)
_DECODER_LENGTH = 5
_PROMPT_LENGTH = 6
_IMAGE_SIZE = 224
_AUDIO_SAMPLES = 16000
_AUDIO_FRAMES = 100
_IGNORED_LABEL = -100


def _generator() -> torch.Generator:
    return torch.Generator().manual_seed(0)


def noise(*shape: int) -> torch.Tensor:
    return torch.randn(_BATCH, *shape, generator=_generator())


def _setting(config: Any, *names: str, default: Any = None) -> Any:
    """The first of these settings that the configuration has."""
    return next((v for name in names if (v := getattr(config, name, None)) is not None), default)


def _random_ids(config: Any, length: int) -> torch.Tensor:
    # The lowest ids tend to be special tokens.
    size = config.vocab_size
    return torch.randint(min(4, size - 1), size, (_BATCH, length), generator=_generator())


def _token_rows(config: Any, tokenizer: Any) -> list[list[int]]:
    if tokenizer is not None:
        rows = [list(tokenizer(sentence)["input_ids"]) for sentence in _SENTENCES]
        # A folder without a vocabulary gives a tokenizer that knows only special tokens.
        if (
            len(set(rows[0])) > len(_SENTENCES[0].split())
            and max(map(max, rows)) < config.vocab_size
        ):
            return rows
    ids = _random_ids(config, max(_LENGTHS))
    return [row[:length].tolist() for row, length in zip(ids, _LENGTHS, strict=True)]


def _text(config: Any, tokenizer: Any) -> dict[str, torch.Tensor]:
    limit = _setting(config, "max_position_embeddings", default=0)
    rows = [row[:limit] if limit > 0 else row for row in _token_rows(config, tokenizer)]
    padding = _setting(config, "pad_token_id", default=0)
    shape = (_BATCH, max(map(len, rows)))
    ids = torch.full(shape, padding if 0 <= padding < config.vocab_size else 0)
    mask = torch.zeros_like(ids)
    for index, row in enumerate(rows):
        ids[index, : len(row)] = torch.tensor(row)
        mask[index, : len(row)] = 1
    inputs = {"input_ids": ids, "attention_mask": mask}
    if _setting(config, "type_vocab_size", default=0) > 1:
        inputs["token_type_ids"] = torch.zeros_like(ids)
    return inputs


def _image(config: Any) -> torch.Tensor:
    size = _setting(config, "image_size", default=_IMAGE_SIZE)
    frames = [config.num_frames] if hasattr(config, "num_frames") else []
    sides = (size, size) if isinstance(size, int) else size
    return noise(*frames, _setting(config, "num_channels", default=3), *sides)


def _audio(config: Any) -> torch.Tensor:
    if bins := _setting(config, "num_mel_bins"):
        if positions := _setting(config, "max_source_positions"):
            return noise(bins, 2 * positions)  # Whisper's encoder has a stride of two.
        return noise(_setting(config, "max_length", default=_AUDIO_FRAMES), bins)
    if width := _setting(config, "input_feat_per_channel", "feature_projection_input_dim"):
        return noise(_AUDIO_FRAMES, width)
    return noise(_AUDIO_SAMPLES)


def _labels(model: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor | None:
    """Targets for the loss inside the model, where its class tells what they look like."""
    name = type(model).__name__
    if "decoder_input_ids" in inputs and not name.endswith("Classification"):
        return inputs["decoder_input_ids"].roll(-1, 1)
    if name.endswith(("CausalLM", "MaskedLM", "LMHeadModel")):
        return inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, _IGNORED_LABEL)
    if name.endswith("Classification"):
        shape = inputs["input_ids"].shape if name.endswith("TokenClassification") else (_BATCH,)
        return torch.randint(model.config.num_labels, shape, generator=_generator())
    return None


def _encoder_inputs(
    model: Any, tokenizer: Any, accepted: Container[str]
) -> dict[str, torch.Tensor]:
    config = model.config
    main = model.main_input_name
    encoder = _setting(config, "encoder", default=config)
    has_two_towers = hasattr(config, "vision_config") and not model.can_generate()
    inputs: dict[str, torch.Tensor] = {}
    if main == "input_ids" or (has_two_towers and "input_ids" in accepted):
        inputs |= _text(_setting(config, "text_config", default=encoder), tokenizer)
    if main == "pixel_values" or has_two_towers:
        inputs["pixel_values"] = _image(_setting(config, "vision_config", default=encoder))
    if main in ("input_features", "input_values"):
        inputs[main] = _audio(encoder)
    if main not in inputs:
        raise ExportError(
            f"{type(model).__name__} takes {main}, for which there is no example. "
            "Call hookscope.export(model, path, kwargs=...) with inputs of your own."
        )
    return inputs


def for_transformers(
    model: Any, tokenizer: Any = None, with_labels: bool = False
) -> dict[str, torch.Tensor]:
    config = model.config
    accepted = inspect.signature(model.forward).parameters
    inputs = _encoder_inputs(model, tokenizer, accepted)
    if "decoder_input_ids" in accepted:
        decoder = _setting(config, "decoder", default=config)
        ids = _random_ids(decoder, _DECODER_LENGTH)
        start = _setting(config, "decoder_start_token_id", default=0)
        ids[:, 0] = start if start < decoder.vocab_size else 0
        inputs["decoder_input_ids"] = ids
    if with_labels and (labels := _labels(model, inputs)) is not None:
        inputs["labels"] = labels
    return {name: tensor for name, tensor in inputs.items() if name in accepted}


def prompt(model: Any, tokenizer: Any = None) -> dict[str, torch.Tensor]:
    """One row from which to generate: a text's beginning, or an encoder's input and a start."""
    config = model.config
    if not config.is_encoder_decoder:
        ids = _text(config.get_text_config(decoder=True), tokenizer)["input_ids"]
        return {"input_ids": ids[:1, :_PROMPT_LENGTH].to(model.device)}
    main = model.main_input_name
    starts = (_setting(c, "decoder_start_token_id") for c in (model.generation_config, config))
    start = next((token for token in starts if token is not None), None)
    if start is None:
        raise ExportError(f"the configuration of {type(model).__name__} names no start token")
    return {
        main: _encoder_inputs(model, tokenizer, (main,))[main][:1].to(model.device),
        "decoder_input_ids": torch.tensor([[start]], device=model.device),
    }
