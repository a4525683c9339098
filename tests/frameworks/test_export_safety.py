"""An export leaves the user's model and files as they were, and says what went wrong."""

import copy
import errno
import inspect
import os
import random

import numpy as np
import pytest
import torch
from torch import distributed, nn

import hookscope
import toy_models
from exported_file import ExportedFile


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(6, 4, max_norm=0.1)  # Rewrites its weight when called.
        self.norm = nn.BatchNorm1d(4)
        self.dropout = nn.Dropout().eval()
        self.calls = 0

    def forward(self, ids, x):
        self.calls += 1
        return self.dropout(self.norm(self.embedding(ids) + x.mul_(2))) + torch.rand(4)


class BranchesOnData(nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            return x
        return -x


def test_model_inputs_and_generator_are_left_as_they_were(tmp_path):
    model, x = Stateful(), torch.ones(3, 4)
    model.norm.bias.requires_grad_(False)
    model.norm.weight.grad = torch.ones(4)
    handle = model.norm.register_forward_hook(lambda *_: None)
    weights, parameters = copy.deepcopy(model.state_dict()), list(model.parameters())
    generator = torch.get_rng_state()

    hookscope.export(model, tmp_path / "model.pt2", (torch.arange(3), x))

    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert list(map(id, model.parameters())) == list(map(id, parameters))
    assert torch.equal(torch.get_rng_state(), generator)
    assert torch.equal(x, torch.ones(3, 4))
    assert torch.equal(model.norm.weight.grad, torch.ones(4))
    assert model.embedding.weight.grad is None and not model.norm.bias.requires_grad
    assert model.training and not model.dropout.training and model.calls == 0
    assert list(model.norm._forward_hooks) == [handle.id]
    handle.remove()
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())
    saved = torch.export.load(tmp_path / "model.pt2").state_dict
    torch.testing.assert_close(dict(saved), dict(weights), rtol=0, atol=0)


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_callers_mode_does_not_reach_the_file(tmp_path, mode):
    model = toy_models.around(nn.Tanh())
    with mode():
        notes = hookscope.export(model, tmp_path / "model.pt2", torch.ones(3, 4))
    stored = ExportedFile(tmp_path / "model.pt2").tensors
    assert notes == []
    assert stored["output/0"].dtype == stored["grad/input"].dtype == torch.float32


def test_failure_names_the_users_line_and_keeps_the_old_file(tmp_path):
    path = tmp_path / "model.pt2"
    path.write_text("earlier export")
    model = toy_models.around(BranchesOnData())
    line = inspect.getsourcelines(BranchesOnData.forward)[1] + 1
    with pytest.raises(hookscope.ExportError, match=rf"safety.py:{line}: if x.sum\(\) > 0"):
        hookscope.export(model, path, torch.ones(3, 4))
    assert path.read_text() == "earlier export"
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())
    assert type(model(torch.ones(3, 4))) is torch.Tensor
    assert not torch.overrides._get_current_function_mode_stack()


def test_full_disk_keeps_the_old_file_and_leaves_no_other(tmp_path, monkeypatch):
    def save(_, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(torch.export, "save", save)
    path = tmp_path / "model.pt2"
    path.write_text("earlier export")
    with pytest.raises(hookscope.ExportError, match="No space left"):
        hookscope.export(nn.Tanh(), path, torch.ones(3))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier export"


@pytest.mark.parametrize(
    ("model", "name", "args", "message"),
    [
        ("bert", "model.pt2", (), "or a paddle.nn.Layer, not str"),
        (nn.Tanh(), ".", torch.ones(3), "is a folder"),
        (nn.Tanh(), "model.pt2", {"input": torch.ones(3)}, "kwargs="),
        (nn.Linear(4, 2), "model.pt2", torch.ones(3), "fails on the example inputs"),
        (nn.LazyLinear(2), "model.pt2", torch.ones(3), "weight has no values"),
        (toy_models.Calls(lambda _, x: None), "model.pt2", torch.ones(3), "returns no tensor"),
    ],
)
def test_bad_input_says_why(tmp_path, model, name, args, message):
    with pytest.raises(hookscope.ExportError, match=message):
        hookscope.export(model, tmp_path / name, args)
    assert list(tmp_path.iterdir()) == []


def test_pythons_and_numpys_generators_are_left_as_they_were(tmp_path):
    model = toy_models.Calls(lambda _, x: x * (random.random() + np.random.rand() < 3))
    before = random.getstate(), np.random.get_state()
    hookscope.export(model, tmp_path / "model.pt2", torch.ones(3))
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "model.pt2")
    with pytest.raises(hookscope.ExportError, match="device or a pipe"):
        hookscope.export(nn.Tanh(), tmp_path / "model.pt2", torch.ones(3))
    assert (tmp_path / "model.pt2").is_fifo()


def test_an_export_never_talks_to_other_ranks(tmp_path, monkeypatch):
    def summed(_, x):
        distributed.all_reduce(total := x.detach().clone())
        return x * total

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    try:
        with pytest.raises(hookscope.ExportError, match=r"talks to other ranks.*allreduce"):
            hookscope.export(toy_models.Calls(summed), tmp_path / "model.pt2", torch.ones(3))
        assert hookscope.export(nn.Linear(3, 1), tmp_path / "model.pt2", torch.ones(2, 3)) == []
    finally:
        distributed.destroy_process_group()
