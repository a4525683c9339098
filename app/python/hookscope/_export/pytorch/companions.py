"""The files that let a session give text, images and sounds, in a folder named after the model."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hookscope._errors import ExportError

# Lists what an export wrote, so that the next one replaces that and nothing else.
_RECORD = ".exported"
_PREPROCESSOR = "preprocessor_config.json"
_RESAMPLING = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")


def _write_json(file: Path, value: dict[str, Any]) -> None:
    file.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def _timm_labels(model: Any) -> list[str]:
    import timm.data

    if names := model.pretrained_cfg.get("label_names"):
        return list(names)
    subset = timm.data.infer_imagenet_subset(model)
    if subset is None:
        return []
    classes = timm.data.ImageNetInfo(subset)
    return [classes.index_to_description(index) for index in range(classes.num_classes())]


def _gather_timm(model: Any, folder: Path) -> None:
    import timm.data

    data = timm.data.resolve_model_data_config(model)
    height, width = data["input_size"][-2:]
    size = {"height": int(height / data["crop_pct"]), "width": int(width / data["crop_pct"])}
    keeps_proportions = data["crop_mode"] != "squash" and height == width
    preprocessor = {
        "image_processor_type": "TimmImageProcessor",
        "size": {"shortest_edge": size["height"]} if keeps_proportions else size,
        "resample": _RESAMPLING.index(data["interpolation"]),
        "do_center_crop": True,
        "crop_size": {"height": height, "width": width},
        "do_pad": data["crop_mode"] == "border",
        "image_mean": data["mean"],
        "image_std": data["std"],
    }
    _write_json(folder / _PREPROCESSOR, preprocessor)
    _write_json(folder / "config.json", {"id2label": dict(enumerate(_timm_labels(model)))})


def _gather_transformers(model: Any, source: str, folder: Path) -> None:
    import transformers

    def load(loader: Any) -> Any:
        try:
            return loader.from_pretrained(source, trust_remote_code=False)
        except Exception:  # Few models have all three, and each fails in a way of its own.
            return None

    model.config.to_json_file(folder / "config.json")
    tokenizer = load(transformers.AutoTokenizer)
    # A folder without a vocabulary gives a tokenizer that knows little but special tokens.
    if tokenizer is not None and len(tokenizer) > len(tokenizer.all_special_ids) + 2:
        tokenizer.save_pretrained(folder)
    processor = load(transformers.AutoImageProcessor) or load(transformers.AutoFeatureExtractor)
    if processor is not None:
        processor.to_json_file(folder / _PREPROCESSOR)


def _install(gathered: Path, folder: Path, source: str) -> list[str]:
    record = folder / _RECORD
    ours = record.read_text(encoding="utf-8").splitlines() if record.is_file() else []
    folder.mkdir(exist_ok=True)
    others = [file.name for file in folder.iterdir() if file.name not in (*ours, _RECORD)]
    is_source = Path(source).exists() and folder.samefile(source)
    if others and not record.is_file() and not is_source:
        raise FileExistsError("it holds other files")
    for file in folder.iterdir():
        if file.name in ours:
            file.unlink()
    names = sorted(f.name for f in gathered.iterdir() if f.is_file() and f.name not in others)
    record.write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
    for name in names:
        shutil.copyfile(gathered / name, folder / name)
    return names


def _install_beside(gathered: Path, model_file: Path, source: str) -> str:
    folder = model_file.with_suffix("")
    try:
        names = _install(gathered, folder, source)
    except OSError as error:
        return (
            f"note: the tokenizer and preprocessor were not saved in {folder}: {error}. "
            "To give text, images or sounds, export under another name."
        )
    return f"Saved {', '.join(names) or 'nothing new'} in {folder}"


@contextlib.contextmanager
def gathered(model: Any, source: str) -> Iterator[Callable[[Path], str]]:
    """Fetches the tokenizer, preprocessor and labels.

    Yields a quick function that puts them beside a model file, and says how that went.
    """
    with tempfile.TemporaryDirectory() as scratch:
        if hasattr(model, "pretrained_cfg"):
            _gather_timm(model, Path(scratch))
        else:
            _gather_transformers(model, source, Path(scratch))
        yield lambda model_file: _install_beside(Path(scratch), model_file, source)


def save_tokenizer(tokenizer: Any, model_file: Path) -> None:
    """Takes one of `transformers` or of `tokenizers`."""
    folder = model_file.with_suffix("")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if hasattr(tokenizer, "save_pretrained"):
                tokenizer.save_pretrained(scratch)
            else:
                tokenizer.save(str(Path(scratch, "tokenizer.json")))
            _install(Path(scratch), folder, scratch)
        except (OSError, AttributeError) as error:
            raise ExportError(
                f"the model was saved, but not its tokenizer in {folder}: {error}"
            ) from error
