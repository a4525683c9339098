"""Times the forward pass beside eager PyTorch, on BERT-base (1x128) and ResNet-50 (batch 1).

    python tests/bench/forward.py FOLDER [NAME ...] [--threads T] [--rounds R] [--repeat N]

Downloads the models and exports them into FOLDER, unless they are there already. Each round runs
PyTorch, the application, and the application with statistics on every module, so that all three
meet the same load. The ratios compare their best times, and fail if they miss their limits.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from check_models import MODELS  # This also puts the packages below on the path.

# isort: split
import torch
import transformers

import agreement
import application
import hookscope
from hookscope.pytorch import pretrained

NAMES = ("bert", "resnet50")
TOKENS = 128
FORWARD_LIMIT = 1.1
STATISTICS_LIMIT = 1.15
STATISTICS_HOOK = {"name": "all", "kind": "forward", "at": "**", "capture": "stats"}

Inputs = dict[str, torch.Tensor]


def load(name: str, file: Path) -> tuple[Any, Inputs]:
    model, example = pretrained.load(*MODELS[name])
    if not file.exists():
        hookscope.export(model, file, example.args, example.kwargs)
    if not example.kwargs:
        return model, {"x": example.args[0][:1]}
    model.config.use_cache = False
    torch.manual_seed(0)
    tokens = {
        "input_ids": torch.randint(model.config.vocab_size, (1, TOKENS)),
        "attention_mask": torch.ones(1, TOKENS, dtype=torch.int64),
        "token_type_ids": torch.zeros(1, TOKENS, dtype=torch.int64),
    }
    return model, {key: tokens[key] for key in example.kwargs}


def time_pytorch(model: Any, inputs: Inputs, repeat: int) -> tuple[list[float], torch.Tensor]:
    seconds = []
    with torch.inference_mode():
        for _ in range(repeat):
            start = time.perf_counter()
            output = model(**inputs)
            seconds.append(time.perf_counter() - start)
    return seconds, output if isinstance(output, torch.Tensor) else output[0]


def time_application(
    session: dict[str, Any], folder: Path, options: argparse.Namespace, expected: torch.Tensor
) -> list[float]:
    flags = ["--repeat", str(options.repeat), "--threads", str(options.threads)]
    arrays, report = application.run_session(session, folder, flags)
    error = application.relative_error(arrays["output/0"], expected.numpy())
    if not error <= agreement.OUTPUT_LIMIT:
        raise application.RunFailed(f"the output is {error:.1e} away from PyTorch's")
    return [repeat["forward"] for repeat in report["repeats"]]


def measure(name: str, options: argparse.Namespace, scratch: Path) -> dict[str, list[float]]:
    file = options.folder.resolve() / f"{name}.pt2"
    model, inputs = load(name, file)
    plain = {"model": str(file), "inputs": application.input_file(inputs, scratch)}
    sessions = {"Hookscope": plain, "with statistics": {**plain, "hook": [STATISTICS_HOOK]}}
    times: dict[str, list[float]] = {label: [] for label in ("PyTorch", *sessions)}
    for _ in range(options.rounds):
        seconds, expected = time_pytorch(model, inputs, options.repeat)
        times["PyTorch"] += seconds
        for label, session in sessions.items():
            times[label] += time_application(session, scratch, options, expected)
    return times


def report(name: str, times: dict[str, list[float]]) -> bool:
    for label, seconds in times.items():
        best, median = min(seconds) * 1e3, statistics.median(seconds) * 1e3
        print(f"{name:9} {label:27} best {best:6.1f} ms  median {median:6.1f} ms")
    passed = True
    for label, base, limit in (
        ("Hookscope", "PyTorch", FORWARD_LIMIT),
        ("with statistics", "Hookscope", STATISTICS_LIMIT),
    ):
        ratio = min(times[label]) / min(times[base])
        verdict = "ok" if ratio <= limit else "TOO SLOW"
        print(f"{name:9} {f'{label} / {base}':27} {ratio:.2f}  limit {limit:.2f}  {verdict}")
        passed &= ratio <= limit
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(NAMES)} (default: all)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--repeat", type=int, default=10, help="passes in each turn of a round")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    if min(options.threads, options.rounds) < 1 or options.repeat < 2:
        parser.error("--threads and --rounds must be at least 1, and --repeat at least 2")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(options.threads)
    print(f"PyTorch {torch.__version__}, threads: {options.threads}")
    passed = True
    for name in options.names or NAMES:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                passed &= report(name, measure(name, options, Path(scratch)))
        except (hookscope.ExportError, application.RunFailed) as error:
            print(f"{name:9} FAILED: {error}")
            passed = False
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
