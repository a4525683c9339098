"""Diagnoses real models, and holds each verdict against what is known of them.

    python tests/bench/diagnose_models.py FOLDER [NAME ...] [--threads T]

BERT, GPT-2, ViT and ResNet-50 must raise no error under torch-cuda, in either dtype. For Flan-T5
under cast-all, the verdict must be that of PyTorch's `model.half()`. Downloads the models and
exports them into FOLDER, unless they are there already.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from check_models import MODELS  # This also puts the packages below on the path.

# isort: split
import torch

import application
import hookscope
from hookscope._export.pytorch import pretrained

SOUND = ("bert", "gpt2", "vit", "resnet50")
HALVED = {"flan-t5-small": "google/flan-t5-small", "flan-t5-base": "google/flan-t5-base"}
TOLERANCE = 2e-2


def diagnose(file: Path, policy: str, dtype: str, threads: int) -> tuple[bool, str]:
    session = {"model": str(file.resolve()), "precision": {"policy": policy, "dtype": dtype}}
    with tempfile.TemporaryDirectory() as scratch:
        errors, _, summary = application.diagnose_session(session, Path(scratch), threads)
    return not errors, summary[: summary.index("wrote ")]


def check_sound(name: str, file: Path, threads: int) -> bool:
    if not file.exists():
        model, example = pretrained.load(*MODELS[name])
        hookscope.export(model, file, example.args, example.kwargs)
    verdicts = []
    for dtype in ("float16", "bfloat16"):
        passed, summary = diagnose(file, "torch-cuda", dtype, threads)
        print(f"{name}, torch-cuda, {dtype}\n{summary}", flush=True)
        verdicts.append(passed)
    return all(verdicts)


def check_halved(name: str, file: Path, threads: int) -> bool:
    model, example = pretrained.load(HALVED[name], pretrained.Options())
    if not file.exists():
        hookscope.export(model, file, example.args, example.kwargs)
    kwargs = example.kwargs | {"use_cache": False}
    with torch.inference_mode():
        exact = model(**kwargs).to_tuple()
        halved = model.half()(**kwargs).to_tuple()
    error = max(
        application.relative_error(a.numpy(), b.numpy()) for a, b in zip(halved, exact, strict=True)
    )
    passed, summary = diagnose(file, "cast-all", "float16", threads)
    print(
        f"{name}, cast-all, float16\n{summary}PyTorch's model.half() is off by {error:.3g}\n",
        flush=True,
    )
    return bool(passed == (error <= TOLERANCE))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=[*SOUND, *HALVED], metavar="NAME")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(options.threads)
    missed = [
        name
        for name in options.names
        if not (check_halved if name in HALVED else check_sound)(
            name, options.folder / f"{name}.pt2", options.threads
        )
    ]
    print(f"wrong verdicts: {', '.join(missed)}" if missed else "every verdict is right")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
