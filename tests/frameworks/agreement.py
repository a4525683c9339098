"""How closely the application's outputs and gradients agree with eager PyTorch's."""

import copy

from torch import nn

import application
from eager_session import EagerSession

OUTPUT_LIMIT = 1e-4
GRADIENT_LIMIT = 1e-3


def limit(key):
    return GRADIENT_LIMIT if key.startswith("grad/") else OUTPUT_LIMIT


def _gradient_sources(model, inputs):
    """The float inputs, and the first embedding of a model that reads tokens."""
    names = [name for name, tensor in inputs.items() if tensor.is_floating_point()]
    if any(name.endswith("input_ids") for name in inputs):
        tables = (
            f"{path}.weight"
            for path, module in model.named_modules()
            if isinstance(module, nn.Embedding) and module.weight.requires_grad
        )
        names.append(next(tables))
    return names


def _backward(model, inputs):
    loss = "sum(outputs[0] * sqrt(abs(outputs[0]) + 1))"
    return {"loss": loss, "keep": _gradient_sources(model, inputs)}


def pytorch_own_errors(model, inputs):
    """How far PyTorch's float32 results are from its float64 ones."""
    session = {"backward": _backward(model, inputs)}
    wide = {name: t.double() if t.is_floating_point() else t for name, t in inputs.items()}
    exact = EagerSession(session).run(copy.deepcopy(model).double(), wide).arrays()
    return application.errors(EagerSession(session).run(model, inputs).arrays(), exact)


def measure(model, inputs, file, folder):
    """The error of each output and gradient, by its key in tensors.npz."""
    session = {
        "model": str(file.resolve()),
        "inputs": application.input_file(inputs, folder),
        "backward": _backward(model, inputs),
    }
    actual, _ = application.run_session(session, folder)
    return application.errors(actual, EagerSession(session).run(model, inputs).arrays())
