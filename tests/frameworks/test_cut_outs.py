"""The ONNX models that `hookscope diagnose` cuts out show the fault in ONNX Runtime."""

import html
import json
import re

import numpy as np
import onnx
import onnxruntime
import paddle
import pytest
import tomlkit
import torch
from paddle.nn import functional as P
from torch import nn
from torch.nn import functional as F

import application
import paddle_cases
from numeric_faults import Step

SHAPE = (2, 4, 6, 6)
X = np.random.default_rng(0).normal(size=SHAPE).astype(np.float16).astype(np.float32)
# Any result of 0.001 or more overflows float16 when it is multiplied by this.
HUGE = 1e8


class Overflowing(Step):
    def forward(self, x):
        return self.function(x) * HUGE


class Report:
    """Diagnoses a model with the input `x`, and runs the first finding's cut-out."""

    def __init__(self, model, x=X, policy="cast-all", dtype="float16", **tables):
        folder = model.parent
        np.save(folder / "x.npy", x)
        session = {"format": 1, "model": model.name, "inputs": {"x": {"file": "x.npy"}}, **tables}
        session["precision"] = {"policy": policy, "dtype": dtype}
        (folder / "s.hooks.toml").write_text(tomlkit.dumps(session))
        with pytest.raises(application.RunFailed, match="exit status 1"):
            application.run_command("diagnose", folder / "s.hooks.toml", "--out", folder)
        self.finding = json.loads((folder / "report.json").read_text())["findings"][0]
        self.page = html.unescape((folder / "report.html").read_text())
        self.file = folder / "report-finding-1.onnx"

    def run(self):
        """Each op's result in ONNX Runtime, checked against Hookscope's."""
        onnx.checker.check_model(self.file, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(self.file, options)
        with np.load(self.file.with_suffix(".npz")) as arrays:
            fed = {value.name: arrays[f"input/{value.name}"] for value in session.get_inputs()}
            names = [value.name for value in session.get_outputs()]
            results = dict(zip(names, session.run(None, fed), strict=True))
            for name, result in results.items():
                assert application.relative_error(result, arrays[f"output/{name}"]) < 1e-2, name
        return results


def exported(module, folder, x=X):
    program = torch.export.export(module.eval(), (torch.from_numpy(x),))
    torch.export.save(program, folder / "model.pt2")
    return folder / "model.pt2"


def assert_holds_the_op_and_overflows(report, expected):
    assert "left out" not in report.page
    *_, before, overflowed = report.run().values()
    assert application.relative_error(before, expected) < 1e-2
    assert np.isinf(overflowed).any()


def with_statistics(norm):
    for tensor in (norm.running_mean, norm.running_var, norm.weight.data, norm.bias.data):
        tensor.uniform_(0.5, 2)
    return norm


TORCH = {
    "arithmetic": lambda: lambda x: (2 - torch.add(x, x, alpha=3)) / 7,
    "powers": lambda: lambda x: torch.rsqrt(x.pow(2) + 1),
    "logarithms": lambda: lambda x: torch.log1p(torch.exp(x)).log2(),
    "clamp": lambda: lambda x: torch.maximum(x.clamp(-1, 0.5), -x),
    "where": lambda: lambda x: torch.where(x > 0, x, 0.25),
    "masked_fill": lambda: lambda x: x.masked_fill(x < 0, -3.0),
    "gelus": lambda: lambda x: F.gelu(F.gelu(F.silu(x)), approximate="tanh"),
    "rectifiers": lambda: lambda x: F.relu6(F.leaky_relu(F.elu(x), 0.2) + 1),
    "softmax": lambda: lambda x: x.softmax(1).log_softmax(-1),
    "reductions": lambda: lambda x: x.amax(3).sum(1, keepdim=True).mean((0, 2)),
    "spread": lambda: lambda x: x.var(-1).std(1, correction=0).norm(),
    "running": lambda: lambda x: x.cumsum(2).logsumexp(1),
    "casts": lambda: lambda x: x.float().tanh().to(x.dtype),
    "views": lambda: lambda x: x.permute(0, 3, 1, 2).reshape(12, -1)[1::2],
    "expand": lambda: lambda x: x[0].unsqueeze(1).expand(4, 3, 6, 6),
    "joining": lambda: lambda x: torch.cat(x.chunk(2, 1)[::-1], -1),
    "matmul": lambda: lambda x: torch.einsum("bhij,bhjk->bik", x @ x, x),
    "baddbmm": lambda: lambda x: torch.baddbmm(x[0], x[1], x[1], beta=2, alpha=0.5),
    "linear": lambda: nn.Linear(6, 5),
    "convolution": lambda: nn.Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(1, 0), groups=2),
    "same_padding": lambda: nn.Conv2d(4, 2, 3, padding="same", dilation=2),
    "transposed": lambda: nn.ConvTranspose2d(4, 2, 3, stride=2, padding=1, output_padding=1),
    "pooling": lambda: nn.Sequential(
        nn.MaxPool2d(2), nn.AvgPool2d(2, 1, 1), nn.AdaptiveAvgPool2d(1)
    ),
    "norms": lambda: nn.Sequential(nn.LayerNorm((6, 6)), nn.GroupNorm(2, 4), nn.RMSNorm(6, 1e-6)),
    "batch_norm": lambda: with_statistics(nn.BatchNorm2d(4)),
    "causal_attention": lambda: lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True),
    "grouped_attention": lambda: (
        lambda x: F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], x > 0, enable_gqa=True)
    ),
}


@pytest.mark.parametrize("name", TORCH)
def test_pytorch_op_is_cut_out(name, tmp_path):
    torch.manual_seed(0)
    module = Overflowing(TORCH[name]())
    report = Report(exported(module, tmp_path))
    assert_holds_the_op_and_overflows(report, module.function(torch.from_numpy(X)).detach().numpy())


PADDLE = {
    "arithmetic": lambda x: paddle.clip(paddle.scale(x, 2, 1) - x, -1, 2),
    "powers": lambda x: paddle.rsqrt(paddle.pow(x, 2) + 1),
    "activations": lambda x: P.softmax(P.gelu(P.swish(x), approximate=True), 1),
    "reductions": lambda x: paddle.linalg.norm(x.sum(1, keepdim=True).mean(-1), axis=-1),
    "matmul": lambda x: paddle.matmul(
        x.transpose([0, 2, 1, 3]), x.reshape([2, 6, 4, 6]), False, True
    ),
    "convolution": lambda x: P.conv2d(x, x[:, :, :2, :3], stride=2, padding=[1, 0, 0, 2]),
    "channels_last": lambda x: P.max_pool2d(x, 2, data_format="NHWC"),
    "layer_norm": lambda x: P.layer_norm(x, [6, 6]),
    "batch_norm": lambda x: P.batch_norm(x, *[paddle.full([4], v) for v in (0.5, 2.0, 3.0, 1.0)]),
}


@pytest.mark.parametrize("name", PADDLE)
def test_paddle_op_is_cut_out(name, tmp_path):
    # Paddle may hold a factor as a tensor, so it stays within float16.
    paddle_cases.save_function(lambda x: PADDLE[name](x) * 6e4 * 6e4, {"x": X}, tmp_path / "model")
    report = Report(tmp_path / "model.json")
    assert "left out" not in report.page
    results = report.run().values()
    expected = PADDLE[name](paddle.to_tensor(X)).numpy()
    assert min(application.relative_error(result, expected) for result in results) < 1e-2
    assert any(np.isinf(result).any() for result in results)


def hand_written_norm(x):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)


@pytest.mark.parametrize("opset", [None, 11, 17])
def test_norm_whose_square_overflows_gives_zeros_as_in_pytorch(opset, tmp_path):
    x = X * 1024
    module = Step(hand_written_norm)
    model = tmp_path / "model.onnx" if opset else exported(module, tmp_path, x)
    if opset:
        options = {"input_names": ["x"], "opset_version": opset, "dynamo": False}
        torch.onnx.export(module, (torch.from_numpy(x),), model, **options)
    *_, last = Report(model, x).run().values()
    in_half = hand_written_norm(torch.from_numpy(x).half()).numpy()
    assert (in_half == 0).mean() > 0.9
    np.testing.assert_allclose(last, in_half, rtol=1e-2)


def test_weight_that_overflows_in_its_cast_is_kept_in_float32(tmp_path):
    linear = nn.Linear(6, 3)
    linear.weight.data[1, 2] = 1e5
    report = Report(exported(Step(linear), tmp_path), policy="torch-cuda")
    weights = [onnx.numpy_helper.to_array(t) for t in onnx.load(report.file).graph.initializer]
    assert any(1e5 in weight for weight in weights)
    (result,) = report.run().values()
    assert np.isinf(result[..., 1]).all() and np.isfinite(result[..., 0]).all()


def test_bfloat16_cancellation_is_reproduced(tmp_path):
    def cancelling(x):
        return (x + 300) - 300

    report = Report(exported(Step(cancelling), tmp_path), dtype="bfloat16")
    *_, last = report.run().values()
    np.testing.assert_array_equal(last, cancelling(torch.from_numpy(X).bfloat16()).float())


def test_op_without_an_onnx_form_is_named(tmp_path):
    report = Report(exported(Overflowing(lambda x: torch.lgamma(x.abs() + 3)), tmp_path))
    assert re.search(r"lgamma \S+ is left out: Hookscope has no ONNX form", report.page)
    assert list(report.run()) == [report.finding["op"]]


def test_op_whose_option_the_onnx_form_lacks_is_left_out(tmp_path):
    module = Overflowing(lambda x: torch.div(x, 0.25, rounding_mode="floor"))
    report = Report(exported(module, tmp_path))
    assert re.search(r"div \S+ is left out: its ONNX form gives other values", report.page)
