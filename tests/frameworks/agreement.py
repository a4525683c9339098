"""How closely the application's outputs and gradients agree with eager PyTorch's."""

import copy
import itertools

import torch
from torch import nn

import application
from eager_session import EagerSession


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


def errors_with_shared_relu_signs(model, inputs, file, folder):
    """As measure(), but each of PyTorch's ReLUs passes the elements that the application's did."""
    hook = {"name": "relu", "kind": "forward", "at": "class:ReLU", "capture": "tensor"}
    actual = _run_application(model, inputs, file, folder, hook=[hook])
    twin = copy.deepcopy(model)
    for path, module in twin.named_modules():
        if isinstance(module, nn.ReLU):
            module.forward = _gate(actual, path)
    return _errors(actual, twin, inputs)


def measure(model, inputs, file, folder):
    """The error of each output and gradient, by its key in tensors.npz."""
    return _errors(_run_application(model, inputs, file, folder), model, inputs)


def _gate(captures, path):
    calls = itertools.count()
    return lambda x: x * torch.from_numpy(captures[f"relu/{path}/{next(calls)}/output.0"] > 0)


def _run_application(model, inputs, file, folder, **more):
    session = {
        "model": str(file.resolve()),
        "inputs": application.input_file(inputs, folder),
        "backward": _backward(model, inputs),
        **more,
    }
    return application.run_session(session, folder)[0]


def _errors(actual, model, inputs):
    eager = EagerSession({"backward": _backward(model, inputs)})
    return application.errors(actual, eager.run(model, inputs).arrays())
