"""Times the diagnosis of an overflow planted in BERT-base (1x128), beside onnxconverter-common.

    python tests/bench/diagnose_speed.py FOLDER [--threads T] [--layer N] [--no-peer]

One layer's feed-forward output is rescaled until it passes float16's limit. Finding that op and
verifying a fix may take the time of 20 float32 forward passes. The peer,
`auto_convert_mixed_precision`, searches the same model as ONNX for nodes to keep in float32; it
needs `pip install onnxconverter-common`.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import check_models  # noqa: F401  This puts the packages below on the path.

# isort: split
import numpy as np
import safetensors.torch
import torch
from speed import cases

import application

LIMIT = 20
TOLERANCE = 2e-2
PEAK = 2e5

Inputs = dict[str, torch.Tensor]


def plant_overflow(model: Any, inputs: Inputs, name: str) -> None:
    layer = model.get_submodule(name)
    peaks = []
    handle = layer.register_forward_hook(
        lambda _module, _args, output: peaks.append(output.abs().max())
    )
    with torch.no_grad():
        model(**inputs)
        for parameter in layer.parameters():
            parameter *= PEAK / peaks[0]
    handle.remove()


def time_peer(model: Any, inputs: Inputs, folder: Path) -> tuple[float, int]:
    """Its seconds, and how many casts its model has."""
    import onnx
    from onnxconverter_common import auto_mixed_precision

    def is_close(exact: list[np.ndarray], mixed: list[np.ndarray]) -> bool:
        return all(
            application.relative_error(a, b) <= TOLERANCE for a, b in zip(mixed, exact, strict=True)
        )

    file = folder / "bert.onnx"
    cases.export_onnx(model, inputs, file)
    graph = onnx.load(file)
    feed = {name: tensor.numpy() for name, tensor in inputs.items()}
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        mixed = auto_mixed_precision.auto_convert_mixed_precision(
            graph, feed, is_close, keep_io_types=True
        )
    return time.perf_counter() - start, sum(node.op_type == "Cast" for node in mixed.graph.node)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--layer", type=int, default=5)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(options.threads)
    case = cases.load("bert-1x128", options.folder.resolve())
    model, inputs, file = case.model, case.inputs, case.file
    planted = f"encoder.layer.{options.layer}.output.dense"
    plant_overflow(model, inputs, planted)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        safetensors.torch.save_file(model.state_dict(), folder / "planted.safetensors")
        session = {
            "model": str(file),
            "inputs": application.input_file(inputs, folder),
            "weights": {"load": "planted.safetensors"},
        }
        _, report = application.run_session(
            session, folder, ["--repeat", "5", "--threads", str(options.threads)]
        )
        forward = report["seconds"]["forward"]
        session["precision"] = {"policy": "cast-all", "dtype": "float16"}
        errors, report, summary = application.diagnose_session(session, folder, options.threads)
        seconds = report["diagnosis"]["seconds"]
        print(summary)
        print(f"forward pass: {forward:.3f} s")
        print(
            f"hookscope: {seconds:.2f} s, {seconds / forward:.1f} forward passes (limit {LIMIT})",
            flush=True,
        )
        if not options.no_peer:
            try:
                peer, casts = time_peer(model, inputs, folder)
                print(f"auto_mixed_precision: {peer:.1f} s, {peer / seconds:.1f}x, {casts} casts")
            except Exception as problem:
                print(f"auto_mixed_precision failed: {problem!r}")
    is_right = (
        bool(errors)
        and errors[0]["module"] == planted
        and (errors[0]["fix"] or {}).get("verified", False)
    )
    return 0 if is_right and seconds <= LIMIT * forward else 1


if __name__ == "__main__":
    sys.exit(main())
