"""LSTM, GRU, plain RNN and while_loop, against eager PyTorch."""

import numpy as np
import pytest
import torch
from torch._higher_order_ops import while_loop

import application
from op_harness import Case, comparison_test, normal

STEPS, BATCH, FEATURES, SIZE = 4, 2, 3, 5
GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}


def recurrent(name, layers=1, both_ways=False, biases=True, batch_first=False, projection=0):
    directions, hidden, stacked = 1 + both_ways, projection or SIZE, GATES[name] * SIZE
    weights = []
    for layer in range(layers):
        for _ in range(directions):
            weights += [normal(stacked, hidden * directions if layer else FEATURES)]
            weights += [normal(stacked, hidden)]
            weights += [normal(stacked), normal(stacked)] if biases else []
            weights += [normal(projection, SIZE)] if projection else []
    states = [normal(layers * directions, BATCH, hidden)]
    states += [normal(layers * directions, BATCH, SIZE)] if name == "lstm" else []

    def function(x, *rest):
        start = rest[:2] if name == "lstm" else rest[0]
        settings = (biases, layers, 0.0, False, both_ways, batch_first)
        return getattr(torch, name)(x, start, rest[len(states) :], *settings)

    x = normal(BATCH, STEPS, FEATURES) if batch_first else normal(STEPS, BATCH, FEATURES)
    label = f"{name}-{layers}x{directions}-projection{projection}"
    return Case(label, function, x, *states, *(w * 0.5 for w in weights), decomposed=False)


test_matches_pytorch = comparison_test(
    [recurrent(name) for name in GATES]
    + [recurrent(name, 2, both_ways=True, batch_first=True) for name in GATES]
    + [recurrent("gru", 3, biases=False), recurrent("lstm", 2, both_ways=True, projection=2)]
)


@pytest.mark.parametrize("batch", [1, 5])
def test_watching_an_lstm_s_steps_changes_no_bit_of_its_output(tmp_path, batch):
    torch.manual_seed(0)
    model, x = torch.nn.LSTM(3, 37, bidirectional=True), torch.randn(9, batch, 3)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "lstm.pt2")
    loss = "sum(outputs[0] ** 2) + sum(outputs[1]) + sum(outputs[2] ** 2)"
    session = {"model": "lstm.pt2", "backward": {"loss": loss, "keep": ["weight_hh_l0_reverse"]}}
    hook = {"name": "steps", "kind": "forward", "at": "op:*/gates*"}
    whole, _ = application.run_session(session, tmp_path)
    stepped, report = application.run_session({**session, "hook": [hook]}, tmp_path)
    assert report["hooks"][0]["calls"] == 18
    for index in range(3):
        np.testing.assert_array_equal(whole[f"output/{index}"], stepped[f"output/{index}"])
    assert max(application.errors(whole, stepped).values()) < 1e-5


class GrowsUntilLarge(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rate = torch.nn.Parameter(torch.tensor([1.5, 2.0]))

    def forward(self, x):
        return while_loop(
            lambda count, h: h.sum() < 20,
            lambda count, h: (count + 1, torch.cosh(h * 0) * h * self.rate),
            (torch.zeros((), dtype=torch.int64), x),
        )


def test_while_loop_takes_hooks_and_gradients_at_each_iteration(tmp_path):
    model = GrowsUntilLarge()
    torch.export.save(torch.export.export(model, (torch.ones(2),)), tmp_path / "loop.pt2")
    for start, count in ((1.0, 4), (30.0, 0)):
        x = torch.full((2,), start)
        session = {
            "model": "loop.pt2",
            "inputs": application.input_file({"x": x}, tmp_path),
            "hook": [{"name": "body", "kind": "forward", "at": "type:cosh"}],
            "backward": {"loss": "sum(outputs[1])", "keep": ["x"]},
        }
        arrays, report = application.run_session(session, tmp_path)
        growth = model.rate.detach().numpy() ** count
        assert arrays["output/0"] == report["hooks"][0]["calls"] == count
        np.testing.assert_allclose(arrays["output/1"], start * growth)
        np.testing.assert_allclose(arrays["grad/x"], growth)
