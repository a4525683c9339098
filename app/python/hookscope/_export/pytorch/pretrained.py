"""Loading a Hugging Face or timm model by name or folder. No code from it is ever run."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from hookscope._errors import ExportError, summary
from hookscope._export.pytorch import examples
from hookscope._export.pytorch.structure import Inputs


@dataclass(frozen=True)
class Options:
    attention: str | None = None
    train: bool = False
    head: bool = True


def _read_config(source: str) -> dict[str, Any]:
    folder = Path(source)
    if folder.is_dir():
        file = folder / "config.json"
    elif folder.exists() or folder.is_absolute() or source.startswith("."):
        raise ExportError(f"{source} is not a folder. Give the folder that holds config.json.")
    else:
        from huggingface_hub import hf_hub_download

        file = Path(hf_hub_download(source, "config.json"))
    try:
        config = json.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ExportError(f"cannot read {file}: {error}") from error
    if not isinstance(config, dict) or not config.keys() & {"model_type", "architecture"}:
        raise ExportError(f"{file} describes neither a Hugging Face model nor a timm model")
    return config


def _is_timm_name(source: str) -> bool:
    """Whether this is one of timm's own short names, such as resnet50.a1_in1k."""
    if "/" in source or Path(source).exists():
        return False
    try:
        import timm
    except ImportError:
        return False
    return bool(timm.is_model(source))


def _load_timm(name: str, options: Options) -> tuple[Any, Inputs]:
    import timm

    model = timm.create_model(name, pretrained=True, **({} if options.head else {"num_classes": 0}))
    size = timm.data.resolve_model_data_config(model)["input_size"]
    return model, Inputs((examples.noise(*size),), {})


def load_tokenizer(source: str) -> Any:
    try:
        import transformers

        return transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception:  # Image models and bare checkpoints have none; random ids do as well.
        return None


def _load_transformers(source: str, options: Options) -> tuple[Any, Inputs]:
    import transformers

    config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    named = (getattr(transformers, name, None) for name in config.architectures or ())
    model_class = next(filter(None, named if options.head else ()), transformers.AutoModel)
    settings = {"attn_implementation": options.attention} if options.attention else {}
    # A configuration may name a kernel on the Hub, which is code.
    if not settings and config._attn_implementation not in (None, "eager", "sdpa"):
        settings["attn_implementation"] = "eager"
    if any(getattr(config, key, 0) for key in ("num_local_experts", "num_experts")):
        # The default loops over the experts that the tokens chose, which no graph can follow.
        settings["experts_implementation"] = "batched_mm"
    model = model_class.from_pretrained(
        source, dtype=torch.float32, trust_remote_code=False, **settings
    )
    tokenizer = load_tokenizer(source)
    return model, Inputs((), examples.for_transformers(model, tokenizer, options.train))


def _load(source: str, options: Options) -> tuple[Any, Inputs]:
    if _is_timm_name(source):
        name = source
    elif "model_type" in _read_config(source):
        return _load_transformers(source, options)
    else:
        name = f"{'local-dir' if Path(source).is_dir() else 'hf-hub'}:{source}"
    import timm.layers

    if options.attention:
        timm.layers.set_fused_attn(options.attention == "sdpa")
    return _load_timm(name, options)


def load(source: str, options: Options) -> tuple[Any, Inputs]:
    """The model in float32, and an example batch for it."""
    try:
        model, inputs = _load(source, options)
    except (ExportError, ImportError):
        raise
    except Exception as error:
        raise ExportError(
            f"cannot load {source}: {summary(error)}\n"
            "  Give a name on the Hugging Face Hub, a timm name, or a folder with config.json "
            "and the weights."
        ) from error
    return model.train(options.train), inputs
