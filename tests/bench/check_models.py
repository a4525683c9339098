"""Checks five real models against eager PyTorch: outputs to 1e-4, gradients to 1e-3.

    python tests/bench/check_models.py FOLDER [NAME ...]

Downloads the models and exports them into FOLDER, unless they are there already. Errors are
shares of each tensor's largest value. HOOKSCOPE_BINARY names another build to check.
"""

import argparse
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "app/python"), str(ROOT / "tests/frameworks")]

import transformers
from torch import nn

import agreement
import application
import hookscope
from hookscope._export.pytorch import pretrained

MODELS = {
    "bert": ("google-bert/bert-base-uncased", pretrained.Options(head=False)),
    "gpt2": ("openai-community/gpt2", pretrained.Options()),
    "resnet50": ("timm/resnet50.a1_in1k", pretrained.Options()),
    "vit": ("google/vit-base-patch16-224", pretrained.Options()),
    "whisper": ("openai/whisper-tiny", pretrained.Options()),
}


def check(name: str, folder: Path) -> bool:
    model, example = pretrained.load(*MODELS[name])
    file = folder / f"{name}.pt2"
    if not file.exists():
        hookscope.export(model, file, example.args, example.kwargs)
    inputs = example.kwargs or {"x": example.args[0]}
    if hasattr(model, "config"):
        model.config.use_cache = False
    with tempfile.TemporaryDirectory() as scratch:
        errors = agreement.measure(model, inputs, file, Path(scratch))
        passed = {key: error <= application.limit(key) for key, error in errors.items()}
        # A ReLU whose input rounds to the other side of zero moves a gradient by a finite step, in
        # any float32 implementation. These two figures tell that from a fault; they excuse nothing.
        own, shared = {}, {}
        if not all(passed.values()):
            own = agreement.pytorch_own_errors(model, inputs)
            if any(isinstance(module, nn.ReLU) for module in model.modules()):
                shared = agreement.errors_with_shared_relu_signs(model, inputs, file, Path(scratch))
    for key, error in errors.items():
        verdict = "ok" if passed[key] else f"TOO LARGE (PyTorch against float64: {own[key]:.1e})"
        if not passed[key] and key in shared:
            verdict += f" (with the same ReLU signs: {shared[key]:.1e})"
        print(f"{name:9} {key:42} {error:8.1e}  limit {application.limit(key):.0e}  {verdict}")
    return all(passed.values())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(MODELS)} (default: all)")
    options = parser.parse_args()
    if unknown := set(options.names) - MODELS.keys():
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    results = []
    for name in options.names or MODELS:
        try:
            results.append(check(name, options.folder))
        except (hookscope.ExportError, application.RunFailed) as error:
            print(f"{name:9} FAILED: {error}")
            results.append(False)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
