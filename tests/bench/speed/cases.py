"""The models and input sizes."""

import functools
from dataclasses import dataclass
from pathlib import Path

import torch
from check_models import MODELS
from torch import nn

import hookscope
from hookscope._export.pytorch import pretrained

SIZES = {
    "bert-1x128": ("bert", 1, 128),
    "bert-8x128": ("bert", 8, 128),
    "gpt2-1x256": ("gpt2", 1, 256),
    "resnet50-1": ("resnet50", 1, None),
    "resnet50-8": ("resnet50", 8, None),
    "vit-1": ("vit", 1, None),
    "vit-8": ("vit", 8, None),
    "lstm-1000": ("lstm", 1, 1000),
}


class SmallLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(64, 128, batch_first=True)
        self.head = nn.Linear(128, 10)

    def forward(self, x):
        return self.head(self.lstm(x)[0])


@dataclass
class Case:
    name: str
    model: nn.Module
    inputs: dict
    file: Path

    def first_output(self):
        return first(self.model(**self.inputs))

    def onnx_file(self):
        file = self.file.with_name(f"{self.name}.onnx")
        if not file.exists():
            export_onnx(self.model, self.inputs, file)
        return file


def export_onnx(model, inputs, file):
    """With the older exporter, since the default one can get ResNet's batch norms wrong."""
    wrapper, names = Positional(model, list(inputs)).eval(), list(inputs)
    torch.onnx.export(wrapper, tuple(inputs.values()), file, input_names=names, dynamo=False)


def first(output):
    return output if isinstance(output, torch.Tensor) else output[0]


class Positional(nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *tensors):
        return first(self.model(**dict(zip(self.names, tensors, strict=True))))


@functools.lru_cache(maxsize=1)
def _model(name, file):
    torch.manual_seed(0)
    if name == "lstm":
        model, example = SmallLstm().eval(), {"x": torch.randn(1, 1000, 64)}
    else:
        model, given = pretrained.load(*MODELS[name])
        example = given.kwargs or {"x": given.args[0]}
    if not file.exists():
        hookscope.export(model, file, kwargs=example)
    if hasattr(model, "config"):
        model.config.use_cache = False
    return model, example


def _resized(name, example, batch, length):
    if example.is_floating_point():
        return torch.randn(batch, *example.shape[1:])
    if name == "input_ids":
        return torch.randint(1000, 20000, (batch, length))
    return torch.full((batch, length), int("mask" in name))


def load(name, folder):
    kind, batch, length = SIZES[name]
    file = folder / f"{kind}.pt2"
    model, example = _model(kind, file)
    torch.manual_seed(0)
    inputs = {key: _resized(key, tensor, batch, length) for key, tensor in example.items()}
    return Case(name, model, inputs, file)
