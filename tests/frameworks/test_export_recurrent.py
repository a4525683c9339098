"""Recurrent layers export without being unrolled."""

import pytest
import torch
from torch import nn

import application
import hookscope
from exported_file import ExportedFile


@pytest.mark.parametrize(
    ("layer", "settings"),
    [
        (nn.LSTM, {"batch_first": True, "bidirectional": True, "num_layers": 2, "proj_size": 3}),
        (nn.GRU, {}),
        (nn.RNN, {"nonlinearity": "relu", "batch_first": True}),
    ],
)
def test_a_long_sequence_keeps_its_length_open(tmp_path, layer, settings):
    torch.manual_seed(0)
    model = layer(4, 6, **settings).eval()
    kernels = dict(torch.ops.aten.lstm.input.py_kernels)
    shape = (2, 300, 4) if model.batch_first else (300, 2, 4)
    assert hookscope.export(model, tmp_path / "m.pt2", torch.randn(shape)) == []
    assert ExportedFile(tmp_path / "m.pt2").open_axes("input") == [0, 1]
    assert torch.ops.aten.lstm.input.py_kernels == kernels

    other = torch.randn(5, 7, 4)
    session = {"model": "m.pt2", "inputs": application.input_file({"input": other}, tmp_path)}
    arrays, _ = application.run_session(session, tmp_path)
    assert application.relative_error(arrays["output/0"], model(other)[0].detach().numpy()) < 1e-5
