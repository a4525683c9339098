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
