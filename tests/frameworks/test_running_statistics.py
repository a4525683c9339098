"""What training steps do to the statistics that batch norms store, against both frameworks."""

import numpy as np
import paddle
import pytest
import torch

import application
import hookscope

STEPS, BATCH, RATE = 4, 6, 0.05
ROWS = np.random.default_rng(0).normal(1, 2, (STEPS * BATCH, 3, 5, 5)).astype(np.float32)


def loss_of(net, x):
    """The norm runs twice in a step."""
    return (net.norm(net.norm(net.conv(x)) ** 2) ** 3).mean()


class TorchNet(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 4, 3)
        self.norm = torch.nn.BatchNorm2d(4, momentum=0.3)

    def forward(self, x):
        return loss_of(self, x)


class PaddleNet(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv = paddle.nn.Conv2D(3, 4, 3)
        self.norm = paddle.nn.BatchNorm2D(4, momentum=0.7)

    def forward(self, x):
        return loss_of(self, x)


def assert_follows(model, step, statistics, folder):
    """`step` trains the framework's net on one batch, and so changes `statistics`."""
    np.save(folder / "x.npy", ROWS)
    watch = {"kind": "forward", "capture": "tensor"}
    session = {
        "model": str(model),
        "inputs": {"x": {"file": "x.npy"}},
        "backward": {"loss": "outputs[0]"},
        "train": {"steps": STEPS, "batch_size": BATCH, "lr": RATE},
        "hook": [{"name": name, "at": f"value:norm.{name}", **watch} for name in statistics],
    }
    arrays, _ = application.run_session(session, folder)
    for index, batch in enumerate(np.split(ROWS, STEPS)):
        for name, stored in statistics.items():
            seen = arrays[f"{name}/value:norm.{name}/{index}/output.0"]
            assert application.relative_error(seen, stored.numpy()) < 1e-4, (name, index)
        step(batch)


@pytest.mark.parametrize("decomposed", [False, True])
def test_pytorch(decomposed, tmp_path):
    torch.manual_seed(0)
    net = TorchNet().train()
    program = torch.export.export(net, (torch.from_numpy(ROWS[:BATCH]),))
    torch.export.save(program.run_decompositions() if decomposed else program, tmp_path / "net.pt2")
    optimizer = torch.optim.SGD(net.parameters(), RATE)

    def step(batch):
        optimizer.zero_grad()
        net(torch.from_numpy(batch)).backward()
        optimizer.step()

    statistics = {"running_mean": net.norm.running_mean, "running_var": net.norm.running_var}
    assert_follows(tmp_path / "net.pt2", step, statistics, tmp_path)


def test_paddle(tmp_path):
    paddle.seed(0)
    net = PaddleNet()
    hookscope.export(net, tmp_path / "net.json", (paddle.to_tensor(ROWS[:BATCH]),))
    optimizer = paddle.optimizer.SGD(RATE, parameters=net.parameters())

    def step(batch):
        optimizer.clear_grad()
        net(paddle.to_tensor(batch)).backward()
        optimizer.step()

    statistics = {"_mean": net.norm._mean, "_variance": net.norm._variance}
    assert_follows(tmp_path / "net.json", step, statistics, tmp_path)
