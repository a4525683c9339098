"""Peak resident memory, which counts the mapped pages of the model's file too."""

import subprocess
import sys
import tempfile
import weakref
from pathlib import Path

import numpy as np
import onnx
import tomlkit
import torch
import turns
from onnx import helper
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import application

MB = 1e6
# A child's peak starts at its parent's size, so a small process must start it.
PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def _peak_bytes(session, folder, *flags):
    file = folder / "session.hooks.toml"
    file.write_text(tomlkit.dumps({"format": 1, **session}))
    command = [application.binary(), "run", file, "--out", folder, *map(str, flags)]
    return int(subprocess.check_output([sys.executable, "-S", "-c", PRINT_PEAK, *command]))


class LiveActivations(TorchDispatchMode):
    """The most bytes of computed tensors that eager PyTorch holds at once."""

    def __init__(self, weights):
        super().__init__()
        self.live = {tensor.untyped_storage().data_ptr(): 0 for tensor in weights}
        self.peak = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        for leaf in tree_leaves(result):
            if isinstance(leaf, torch.Tensor):
                storage = leaf.untyped_storage()
                if storage.data_ptr() not in self.live:
                    self.live[storage.data_ptr()] = storage.nbytes()
                    weakref.finalize(storage, self.live.pop, storage.data_ptr(), None)
        self.peak = max(self.peak, sum(self.live.values()))
        return result


def peak(table, case, options):
    weights = [*case.model.parameters(), *case.model.buffers()]
    with torch.no_grad(), LiveActivations(weights) as activations:
        case.first_output()
    needed = sum(tensor.nbytes for tensor in weights) + activations.peak
    with tempfile.TemporaryDirectory() as scratch:
        inputs = application.input_file(case.inputs, Path(scratch))
        session = {"model": str(case.file), "inputs": inputs, **turns.STATISTICS}
        flags = ["--histograms", "--threads", options.threads, "--repeat", 2]
        used = _peak_bytes(session, Path(scratch), *flags)
    table.add("memory ÷ weights and activations", case.name, used / MB, needed / MB, 1.3, "MB")


def _write_stack(folder, matrix, layers):
    """An ONNX model of `layers` linear layers, each with its own copy of `matrix` on disk."""
    nodes, weights = [], []
    with (folder / "weights").open("wb") as file:
        for layer in range(layers):
            weight = onnx.TensorProto(name=f"w{layer}", dims=matrix.shape, data_type=1)
            weight.data_location = onnx.TensorProto.EXTERNAL
            place = {"location": "weights", "offset": file.tell(), "length": matrix.nbytes}
            for key, value in place.items():
                weight.external_data.add(key=key, value=str(value))
            file.write(matrix.data)
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"x{layer}", weight.name], [f"x{layer + 1}"]))
    ends = [helper.make_tensor_value_info(f"x{i}", 1, [8, len(matrix)]) for i in (0, layers)]
    graph = helper.make_graph(nodes, "stack", ends[:1], ends[1:], weights)
    (folder / "stack.onnx").write_bytes(helper.make_model(graph).SerializeToString())


def budget(table, options):
    width, layers, allowed = 4096, 120, 2_000_000_000
    random = np.random.default_rng(0)
    matrix = random.standard_normal((width, width), np.float32) / np.float32(width**0.5)
    x = random.standard_normal((8, width), np.float32)
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        folder = Path(scratch)
        _write_stack(folder, matrix, layers)
        np.save(folder / "x.npy", x)
        session = {"model": "stack.onnx", "inputs": {"x0": {"file": "x.npy"}}, **turns.STATISTICS}
        used = _peak_bytes(session, folder, "--memory", allowed, "--threads", options.threads)
        found = np.load(folder / "tensors.npz")["output/0"]
    for _ in range(layers):
        x = x @ matrix
    if not application.relative_error(found, x) <= 1e-4:
        raise application.RunFailed("the output within the budget is not NumPy's")
    table.add("memory ÷ budget", "8 GB of weights", used / MB, allowed / MB, 1.0, "MB")
