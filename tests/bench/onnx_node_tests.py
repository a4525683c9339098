"""Runs the node tests of the installed `onnx` wheel (1.21) in Hookscope and in ONNX Runtime.

    python tests/bench/onnx_node_tests.py [--verbose] [--no-peer] [WORD ...]

A case passes, is refused as unsupported, or is a fault: a wrong number, a crash or any other
error. Three kinds neither pass nor are faults:

    random           the stored answer is a draw from NumPy's generator
    as ONNX Runtime  the two agree with each other, against the stored answer
    last digit       both miss it, Hookscope by less than the last digit of its largest value

The exit status is 1 on a fault, or if fewer than 1,300 pass. Words pick cases by name.
HOOKSCOPE_BINARY names another build to check.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("HOOKSCOPE_BINARY", ROOT / "build/release/bin/hookscope")
CASES = Path(onnx.__file__).parent / "backend/test/data/node"
FEWEST_PASSES = 1300
# Those of ONNX's own test runner.
RELATIVE, ABSOLUTE, RELATIVE_BFLOAT16 = 1e-3, 1e-7, 2**-6
REFUSAL = re.compile(r"Hookscope does not (support [^\n]*|know the op \S+)")


def read_value(file: Path, declared: onnx.TypeProto) -> Any:
    kind = declared.WhichOneof("value")
    if kind == "tensor_type":
        return numpy_helper.to_array(onnx.load_tensor(str(file)))
    if kind == "sequence_type":
        return numpy_helper.to_list(onnx.SequenceProto.FromString(file.read_bytes()))
    return numpy_helper.to_optional(onnx.OptionalProto.FromString(file.read_bytes()))


def widened(value: Any) -> Any:
    """As an .npz can hold it, or None."""
    if not isinstance(value, np.ndarray):
        return None
    if value.dtype.name == "bfloat16":
        return value.astype(np.float32)
    return value if re.fullmatch(r"bool|(u?int|float)(8|16|32|64)", value.dtype.name) else None


def agrees(found: Any, expected: Any) -> bool:
    if expected is None or found is None:
        return found is expected
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(agrees, found, expected))
    if found.shape != expected.shape:
        return False
    if expected.dtype.kind in "biuO":
        return bool(np.array_equal(found, expected))
    relative = RELATIVE_BFLOAT16 if expected.dtype.name == "bfloat16" else RELATIVE
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    return bool(np.allclose(found, expected, relative, ABSOLUTE, equal_nan=True))


class Case:
    def __init__(self, folder: Path) -> None:
        self.file = folder / "model.onnx"
        graph = onnx.load(self.file).graph
        data = folder / "test_data_set_0"
        self.inputs = {
            value.name: read_value(data / f"input_{i}.pb", value.type)
            for i, value in enumerate(graph.input)
        }
        self.outputs = [
            read_value(data / f"output_{i}.pb", value.type) for i, value in enumerate(graph.output)
        ]
        # The stored answers of these are draws from NumPy's generator.
        types = {node.op_type for node in graph.node}
        self.is_random = bool(types & {"Bernoulli", "RandomUniformLike"})

    def in_hookscope(self, scratch: Path) -> tuple[str, str]:
        """The verdict and its reason."""
        arrays = {name: widened(value) for name, value in self.inputs.items()}
        arrays = {name: array for name, array in arrays.items() if array is not None}
        np.savez(scratch / "inputs.npz", *arrays.values())
        lines = ["format = 1", f"model = {json.dumps(str(self.file))}", "[inputs]"]
        for i, name in enumerate(arrays):
            lines.append(f'{json.dumps(name)} = {{ file = "inputs.npz", key = "arr_{i}" }}')
        session = scratch / "session.hooks.toml"
        session.write_text("\n".join(lines))
        command = [BINARY, "run", session, "--out", scratch, "--threads", "1"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        if done.returncode == 2 and (refusal := REFUSAL.search(done.stderr)):
            return "unsupported", refusal[1]
        if done.returncode != 0:
            return "FAULT", f"exit status {done.returncode}: {done.stderr.strip()}"
        described = json.loads((scratch / "report.json").read_text())["outputs"]
        with np.load(scratch / "tensors.npz") as results:
            found = [results[f"output/{i}"] for i in range(len(described))]
        return self.judge(found, [output["dtype"] for output in described])

    def judge(self, outputs: list[np.ndarray], dtypes: list[str]) -> tuple[str, str]:
        for i, (found, expected) in enumerate(zip(outputs, self.outputs, strict=True)):
            if not isinstance(expected, np.ndarray) or dtypes[i] != expected.dtype.name:
                return "FAULT", f"output {i} has the wrong type, {dtypes[i]}"
            if agrees(found, expected):
                continue
            if self.is_random and found.shape == expected.shape:
                return "random", ""
            if agrees(outputs, self.in_onnx_runtime()):
                return "as ONNX Runtime", "both differ from the stored answer"
            if found.shape != expected.shape:
                return "FAULT", f"output {i} has shape {found.shape}, not {expected.shape}"
            difference = np.abs(found.astype(np.float64) - expected.astype(np.float64))
            is_noise = difference.max() <= np.finfo(np.float32).eps * np.abs(expected).max()
            is_noise = is_noise and not agrees(self.in_onnx_runtime(), self.outputs)
            verdict = "last digit" if is_noise else "FAULT"
            return verdict, f"output {i} is off by up to {difference.max():.2g}"
        return "pass", ""

    def in_onnx_runtime(self) -> Any:
        """Its outputs, or None if it fails."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            return onnxruntime.InferenceSession(self.file, options).run(None, self.inputs)
        except Exception:
            return None


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*")
    parser.add_argument("--verbose", action="store_true", help="count the refusals by reason")
    parser.add_argument("--no-peer", action="store_true", help="leave ONNX Runtime out")
    options = parser.parse_args()
    if not CASES.is_dir():
        parser.error(f"onnx {onnx.__version__} has no node tests; install onnx==1.21.0")
    onnxruntime.set_default_logger_severity(4)
    folders = sorted(CASES.iterdir())
    folders = [f for f in folders if any(word in f.name for word in options.words or [""])]
    verdicts: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    peer_passes = 0
    with tempfile.TemporaryDirectory() as scratch:
        for folder in folders:
            case = Case(folder)
            verdict, reason = case.in_hookscope(Path(scratch))
            verdicts[verdict] += 1
            peer_passes += not options.no_peer and agrees(case.in_onnx_runtime(), case.outputs)
            if verdict == "unsupported":
                reasons[reason] += 1
            elif reason:
                print(f"{folder.name}: {verdict}: {reason}", flush=True)
    for reason, count in reasons.most_common() if options.verbose else []:
        print(f"{count:5} does not {reason}")
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"{len(folders)} cases of onnx {onnx.__version__}. Hookscope: {counts}.")
    if not options.no_peer:
        print(f"ONNX Runtime {onnxruntime.__version__}: {peer_passes} pass.")
    is_short = not options.words and verdicts["pass"] < FEWEST_PASSES
    return 1 if verdicts["FAULT"] or is_short else 0


if __name__ == "__main__":
    sys.exit(main())
