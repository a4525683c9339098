"""Files saved by torch.export alone, whose pitfalls the reader has to mend."""

import pytest
import torch
from torch import nn

import application
from eager_session import EagerSession


class StopsGradients(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(self, x):
        with torch.no_grad():
            target = self.layer(x)
        return x.detach() * x + target * self.layer(x)


class Upcast(nn.Module):
    def forward(self, x):
        return x.float() * 2


class DropsThenProjects(nn.Module):
    def __init__(self):
        super().__init__()
        self.dropout = nn.Dropout()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        return self.linear(self.dropout(x.contiguous()))


class SkipsAround(nn.Module):
    """Each skip path reads a tensor that export renames inside the branch."""

    def __init__(self):
        super().__init__()
        self.upcast = Upcast()
        self.branch = DropsThenProjects()

    def forward(self, x):
        x = x.tanh()
        x = self.upcast(x) + x
        return self.branch(x) + x


def check(model, session, folder, decomposed=False, **options):
    inputs = {"x": torch.randn(3, 4, generator=torch.Generator().manual_seed(0))}
    program = torch.export.export(model.eval(), (inputs["x"],), **options)
    torch.export.save(program.run_decompositions() if decomposed else program, folder / "m.pt2")
    session = {**session, "backward": {"loss": "sum(outputs[0] ** 2)", "keep": ["x"]}}
    files = {"model": "m.pt2", "inputs": application.input_file(inputs, folder)}
    actual, _ = application.run_session({**files, **session}, folder)
    errors = application.errors(actual, EagerSession(session).run(model, inputs).arrays())
    assert max(errors.values()) < 1e-5, errors


@pytest.mark.parametrize("decomposed", [False, True])
def test_detach_and_no_grad_stop_gradients(decomposed, tmp_path):
    check(StopsGradients(), {}, tmp_path, decomposed)


@pytest.mark.parametrize("signatures", [(), ("upcast", "branch", "branch.dropout")])
@pytest.mark.parametrize("site", ["upcast", "branch"])
def test_a_pre_hook_leaves_the_skip_path_alone(site, signatures, tmp_path):
    hook = {"name": "h", "kind": "pre", "at": site, "edit": "args[0] = args[0] * 3"}
    check(SkipsAround(), {"hook": [hook]}, tmp_path, preserve_module_call_signature=signatures)


class Around(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body = body
        self.first = nn.Linear(4, 4)
        self.second = nn.Linear(4, 4)
        self.counter = Counts()
        self.identity = nn.Identity()

    def forward(self, x):
        return self.body(self, x)


class Counts(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls.add_(1)
        return x.sin() + self.calls * 0


def frozen_first(model, x):
    with torch.no_grad():
        frozen = model.first(input=x)
    return model.second(x) * frozen


def writes_under_no_grad(model, x):
    hidden = model.first(x)
    with torch.no_grad():
        hidden.mul_(2)
        hidden[0].clamp_(min=0)
    return hidden * x


def writes_through_detach(model, x):
    hidden = model.first(x)
    hidden.detach().mul_(2)
    return hidden * x


def test_a_module_under_no_grad_keeps_its_kwargs(tmp_path):
    hook = {"name": "h", "kind": "pre", "at": "first", "with_kwargs": True}
    hook["edit"] = "kwargs['input'] = kwargs['input'] * 3"
    options = {"preserve_module_call_signature": ("first", "second")}
    check(Around(frozen_first), {"hook": [hook]}, tmp_path, **options)


@pytest.mark.parametrize("body", [writes_under_no_grad, writes_through_detach])
def test_a_write_that_autograd_misses_leaves_the_gradient_alone(body, tmp_path):
    check(Around(body), {}, tmp_path)


def test_an_updated_buffer_is_no_argument(tmp_path):
    hook = {"name": "h", "kind": "pre", "at": "counter", "edit": "args[0] = args[0] * 3"}
    check(Around(lambda m, x: m.counter(m.counter(x))), {"hook": [hook]}, tmp_path)


def test_calls_of_a_module_without_ops_keep_their_order_and_refuse_edits(tmp_path):
    model = Around(lambda m, x: m.identity(x.sin()) + m.identity(x))
    hook = {"name": "h", "kind": "pre", "at": "identity", "capture": "tensor"}
    options = {"preserve_module_call_signature": ("identity",)}
    check(model, {"hook": [hook]}, tmp_path, **options)
    with pytest.raises(application.RunFailed, match="cannot be edited"):
        check(model, {"hook": [{**hook, "edit": "args[0] = args[0] * 3"}]}, tmp_path, **options)
