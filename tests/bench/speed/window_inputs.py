"""Huge models and long jobs for the window's rows."""

import contextlib
import json
import math
import socket
import struct
import threading
import zipfile

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

WIDTH = 8
# Ten ops with a residual connection. Each reads the one before it, and perhaps a second value.
LAYER = [
    ("attention/project", "MatMul", "weight"),
    ("attention/project", "Add", "bias"),
    ("attention", "Mul", "mask"),
    ("attention", "Relu", None),
    ("mlp/up", "MatMul", "weight"),
    ("mlp/act", "Relu", None),
    ("mlp/down", "MatMul", "weight"),
    ("mlp", "Tanh", None),
    ("", "Add", "residual"),
    ("", "Tanh", None),
]


def write_onnx(file, ops, has_modules):
    random = np.random.default_rng(0)
    nodes, weights, last = [], [], "x"
    for layer in range(math.ceil(ops / len(LAYER))):
        residual = last
        for module, kind, second in LAYER[: ops - len(nodes)]:
            path = f"layers.{layer}/{module}".rstrip("/")
            name = f"/{path}/{kind}" if has_modules else f"{kind}_{len(nodes)}"
            if second in ("weight", "bias"):
                shape = (WIDTH, WIDTH) if second == "weight" else (WIDTH,)
                second = f"{path.replace('/', '.')}.{second}"
                values = random.normal(0, 0.5, shape).astype(np.float32)
                weights.append(numpy_helper.from_array(values, second))
            reads = [last, residual if second == "residual" else second]
            last = f"{name}_output_0"
            nodes.append(helper.make_node(kind, list(filter(None, reads)), [last], name))
    x, mask, output = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2, WIDTH])
        for name in ("x", "mask", last)
    )
    graph = helper.make_graph(nodes, "stack", [x, mask], [output], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), file)


def write_pt2(file, ops):
    """Tracing so many ops would take minutes, so the nodes of one exported layer are copied."""

    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.act, self.skip = torch.nn.ReLU(), torch.nn.Identity()

        def forward(self, x):
            return torch.tanh(self.skip(self.act(x * 2) - 1) + x)

    model = torch.nn.Sequential(Layer())
    signed = ("0", "0.act", "0.skip")
    example = (torch.randn(2, WIDTH),)
    torch.export.save(
        torch.export.export(model, example, preserve_module_call_signature=signed), file
    )
    with zipfile.ZipFile(file) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    name = next(name for name in entries if "/models/" in name)
    program = json.loads(entries[name])
    _repeat_layer(program["graph_module"], ops)
    entries[name] = json.dumps(program)
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def _repeat_layer(module, ops):
    graph, calls = module["graph"], module["module_call_graph"]
    source, result = (graph[side][0]["as_tensor"]["name"] for side in ("inputs", "outputs"))
    values = {name: meta for name, meta in graph["tensor_values"].items() if name != source}
    template = json.dumps([graph["nodes"], calls[1:]])
    last = result
    for layer in range(1, ops // len(graph["nodes"])):
        names = {name: f"{name}_{layer}" for name in values} | {source: last}
        text = template
        for old, new in names.items():
            text = text.replace(f'{{"name": "{old}"}}', f'{{"name": "{new}"}}')
        for before in ('"fqn": "', ",", "__"):
            for after in '".,_':
                text = text.replace(f"{before}0{after}", f"{before}{layer}{after}")
        nodes, entries = json.loads(text)
        graph["nodes"] += nodes
        calls += entries
        graph["tensor_values"].update({names[name]: meta for name, meta in values.items()})
        last = names[result]
    graph["outputs"][0]["as_tensor"]["name"] = last
    module["signature"]["output_specs"][0]["user_output"]["arg"]["as_tensor"]["name"] = last


def spike_step(steps):
    return steps // 3 + 1


def training_session(model, steps):
    return {
        "model": str(model),
        "backward": {"loss": "mean(outputs[0] ** 2)"},
        # A loss that fell would leave the spike lower than the first step.
        "train": {"steps": steps, "lr": 0.0},
        "hook": [
            {"name": "watch", "kind": "forward", "at": "layers.*.attention"},
            {"name": "slope", "kind": "gradient", "at": "layers.*"},
            {
                "name": "spike",
                "kind": "forward",
                "at": ".",
                "when": f"step == {spike_step(steps)}",
                "edit": "output = output * 3",
            },
        ],
    }


def _frame(message, payload=b""):
    text = json.dumps({"rank": 0, **message}).encode()
    return struct.pack("<II", len(text), len(payload)) + text + payload


def _job_stream(steps, modules=4):
    """As docs/live-protocol.md describes it."""
    sites = [
        {"kind": "module", "name": str(site or "."), "type": "Block", "parent": 0 if site else -1}
        for site in range(modules)
    ]
    job = {"id": "bench", "name": "train.py", "model": "Stack", "framework": "torch", "pid": 1}
    job |= {"framework_version": "2.10.0", "host": "bench", "device": "cpu"}
    yield b"HOOKREC\n"
    yield _frame({"type": "hello", "version": 1, "ranks": 1, "step": 0, "sites": sites, **job})
    yield _frame({"type": "hooks", "step": 0, "hooks": []})
    tensors = [{"dtype": "float32", "shape": [WIDTH]}] * modules
    events = [
        {"event": "call", "site": site, "call": 0, "seconds": 0.001, "output": {"tensor": site}}
        for site in reversed(range(modules))
    ]
    for step, noise in enumerate(np.random.default_rng(0).random(steps).tolist()):
        loss = 9.0 if step == spike_step(steps) else 2 * math.exp(-3 * step / steps) + noise / 4
        row = struct.pack("<10d", WIDTH, 0, 0, 0, -1, 1 + noise, 0, 1, 3, 0.1)
        message = {"type": "step", "step": step, "seconds": 0.01, "dropped": 0, "loss": loss}
        yield _frame({**message, "tensors": tensors, "events": events}, row * modules)
    yield _frame({"type": "bye", "step": steps, "dropped": 0})


@contextlib.contextmanager
def running_job(file, steps):
    """A socket at `file` that sends these steps as fast as the window takes them."""
    stream = b"".join(_job_stream(steps))

    def serve():
        with server.accept()[0] as window:
            window.sendall(stream)
            while window.recv(1 << 16):
                pass

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(file))
        server.listen()
        threading.Thread(target=serve, daemon=True).start()
        yield file
    file.unlink()
