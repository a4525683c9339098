"""Reads an exported file as the application does, without PyTorch's loader."""

import json
import zipfile

import safetensors.torch

import hookscope


class ExportedFile:
    def __init__(self, path):
        self.path = path
        with zipfile.ZipFile(path) as archive:
            top = archive.namelist()[0].split("/")[0]
            self.manifest = json.loads(archive.read(f"{top}/hookscope/manifest.json"))
            self.tensors = safetensors.torch.load(
                archive.read(f"{top}/hookscope/tensors.safetensors")
            )
            program = json.loads(archive.read(f"{top}/models/model.json"))["graph_module"]
        self.graph = program["graph"]
        self.signatures = {call["fqn"]: call["signature"] for call in program["module_call_graph"]}
        self.variants = self.manifest["variants"]

    def notes(self, kind):
        return {n["module"]: n["text"] for n in self.manifest["notes"] if n["kind"] == kind}

    def boundary(self, module, side):
        """The names of a module's tensor "inputs" or "outputs"."""
        return [a["as_tensor"]["name"] for a in self.signatures[module][side] if "as_tensor" in a]

    def readers(self, name):
        """The modules whose ops read this tensor."""
        return {
            node["metadata"]["nn_module_stack"].split(";")[-1].split(",")[1]
            for node in self.graph["nodes"]
            if {"as_tensor": {"name": name}} in [entry["arg"] for entry in node["inputs"]]
        }

    def open_axes(self, name):
        sizes = self.graph["tensor_values"][name]["sizes"]
        return [axis for axis, size in enumerate(sizes) if "Symbol" in json.dumps(size)]


def export(model, folder, *args, **kwargs):
    hookscope.export(model, folder / "model.pt2", args, kwargs)
    return ExportedFile(folder / "model.pt2")
