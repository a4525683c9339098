"""Activation patching and sweeps give what the same hooks give in PyTorch."""

import json

import pytest
import tomlkit
import torch
from torch import nn

import hookscope
from application import relative_error, run_command, run_session

CLEAN, CORRUPT = torch.randn(2, 2, 5, 8, generator=torch.Generator().manual_seed(0))
LOSS = {"loss": "sum(outputs[0] ** 2)", "keep": ["x"]}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.mlp = nn.Linear(8, 8)

    def forward(self, x, gate):
        return x + torch.tanh(self.mlp(x)).cumsum(1) * gate


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(4))

    def forward(self, x):
        for block in [*self.blocks, self.blocks[0]]:
            x = block(x, gate=torch.sigmoid(x))
        return x


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    torch.manual_seed(1)
    model, folder = Stack().eval(), tmp_path_factory.mktemp("patching")
    hookscope.export(model, folder / "stack.pt2", (CLEAN,))
    clean = {"format": 1, "model": "stack.pt2", "backward": LOSS}
    (folder / "clean.hooks.toml").write_text(tomlkit.dumps(clean))
    return model, folder


def session_with(folder, **hook):
    return {
        "model": str(folder / "stack.pt2"),
        "inputs": {"x": {"values": CORRUPT.tolist()}},
        "compare": {"with": str(folder / "clean.hooks.toml")},
        "backward": LOSS,
        "hook": [{"name": "patch", **hook}],
    }


def eager(model, x, handle):
    x = x.clone().requires_grad_()
    output = model(x)
    (output**2).sum().backward()
    handle.remove()
    return output.detach().numpy(), x.grad.numpy()


def patch_position(model, name):
    module, seen = model.get_submodule(name), []
    eager(model, CLEAN, module.register_forward_hook(lambda m, a, y: seen.append(y.detach())))

    def patch(module, args, output):
        output = output.clone()
        output[:, 3] = seen.pop(0)[:, 3]
        return output

    return eager(model, CORRUPT, module.register_forward_hook(patch))


def check(session, expected, folder):
    arrays, _ = run_session(session, folder)
    assert relative_error(arrays["output/0"], expected[0]) < 1e-5
    assert relative_error(arrays["grad/x"], expected[1]) < 1e-5


def test_forward_hook_patches_each_call_from_the_same_call(exported, tmp_path):
    model, folder = exported
    edit = "output[:, 3] = other[:, 3]"
    session = session_with(folder, kind="forward", at="blocks.0.mlp", edit=edit)
    check(session, patch_position(model, "blocks.0.mlp"), tmp_path)


def test_pre_hook_patches_args_and_kwargs(exported, tmp_path):
    model, folder = exported
    register, seen = model.blocks[2].register_forward_pre_hook, []
    eager(model, CLEAN, register(lambda m, a, k: seen.extend([a[0], k["gate"]]), with_kwargs=True))

    def patch(module, args, kwargs):
        return ((args[0] + seen[0].detach()) / 2,), {"gate": seen[1].detach()}

    edit = "args[0] = (args[0] + other[0]) / 2; kwargs['gate'] = other_kwargs['gate']"
    session = session_with(folder, kind="pre", at="blocks.2", with_kwargs=True, edit=edit)
    check(session, eager(model, CORRUPT, register(patch, with_kwargs=True)), tmp_path)


def test_gradient_hook_patches_the_gradient(exported, tmp_path):
    model, folder = exported

    def on_gradient(hook):
        def attach(module, args, output):
            output.register_hook(hook)

        return model.blocks[1].mlp.register_forward_hook(attach)

    seen = []
    eager(model, CLEAN, on_gradient(seen.append))
    session = session_with(folder, kind="gradient", at="blocks.1.mlp", edit="grad = other")
    check(session, eager(model, CORRUPT, on_gradient(lambda grad: seen[0])), tmp_path)


def test_sweep_patches_one_site_at_a_time_and_starts_there(exported, tmp_path):
    model, folder = exported
    edit = "output[:, 3] = other[:, 3]"
    session = session_with(folder, kind="forward", at="blocks.*.mlp", edit=edit)
    file = tmp_path / "sweep.hooks.toml"
    file.write_text(tomlkit.dumps({"format": 1, **session}))
    value = "outputs[0][0, 4, 2]"
    run_command("sweep", file, "--hook", "patch", "--value", value, "--out", tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())

    names = [f"blocks.{i}.mlp" for i in range(4)]
    expected = {name: patch_position(model, name)[0][0, 4, 2] for name in names}
    found = {site["site"]: site["value"] for site in report["sites"]}
    assert found == pytest.approx(expected, abs=1e-5)
    assert report["baseline"] == pytest.approx(model(CORRUPT)[0, 4, 2].item(), abs=1e-5)
    assert report["other"] == pytest.approx(model(CLEAN)[0, 4, 2].item(), abs=1e-5)
    assert report["sites"][3]["ops_run"] < report["sites"][0]["ops_run"]
