"""`hookscope compare` on two files of one model. The frameworks say which files are wrong."""

import json
from collections import OrderedDict

import numpy as np
import onnx
import onnxruntime
import paddle
import pytest
import torch
import torchvision

import hookscope
from application import RunFailed, relative_error, run_command

pytestmark = pytest.mark.filterwarnings("ignore")


def compare(a, b, folder):
    try:
        run_command("compare", a, b, "--out", folder, "--threads", "1")
        diverges = False
    except RunFailed as failure:
        assert str(failure).startswith("exit status 1:")
        diverges = True
    report = json.loads((folder / "report.json").read_text())
    assert diverges == (report["first_divergence"] is not None)
    return report


def row_of(report, module):
    return next(row for row in report["modules"] if row["module"] == module)


def runtime_output(file, *inputs):
    session = onnxruntime.InferenceSession(file)
    feeds = {given.name: x.numpy() for given, x in zip(session.get_inputs(), inputs, strict=True)}
    return session.run(None, feeds)[0]


def share_biases(file, broken):
    """Plants the fault of onnxscript before 0.5.7, which names a folded bias after the
    convolution's input: two convolutions that read one tensor then share a bias."""
    model = onnx.load(file)
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    biases = {node.input[0]: node.input[2] for node in convolutions}
    for node in convolutions:
        node.input[2] = biases[node.input[0]]
    onnx.save(model, broken)


def test_resnet_export_is_blamed_where_it_goes_wrong_and_not_for_folding(tmp_path):
    torch.manual_seed(0)
    model = torchvision.models.resnet18(num_classes=10).eval()
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.running_mean.normal_(0, 0.3)
            norm.running_var.uniform_(0.5, 2)
    image = torch.randn(1, 3, 32, 32)
    expected = model(image).detach().numpy()
    pt2 = tmp_path / "net.pt2"
    default, legacy, wrong = (tmp_path / f"{name}.onnx" for name in ("default", "legacy", "wrong"))
    torch.export.save(torch.export.export(model, (image,)), pt2)
    torch.onnx.export(model, (image,), default, verbose=False)
    torch.onnx.export(model, (image,), legacy, dynamo=False, input_names=["picture"])

    for right in (default, legacy):
        assert relative_error(runtime_output(right, image), expected) < 1e-5
        report = compare(pt2, right, tmp_path)
        assert report["first_divergence"] is None
        statuses = [row["status"] for row in report["modules"] if row["match"] != "folded"]
        assert statuses == ["agrees"] * (len(report["modules"]) - 20)

        share_biases(right, wrong)
        error = relative_error(runtime_output(wrong, image), expected)
        report = compare(pt2, wrong, tmp_path)
        assert report["outputs"][0]["error"] == pytest.approx(error, rel=1e-3)
        assert report["first_divergence"]["module"] == "layer2.0.bn1"
        assert row_of(report, "conv1")["match"] == "folded"
    assert compare(wrong, pt2, tmp_path)["first_divergence"]["module"] == "layer2.0.bn1"


class Attention(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out, self.scale = torch.nn.Linear(8, 24), torch.nn.Linear(8, 8), 0.5

    def forward(self, x, mask):
        q, k, v = self.qkv(x).view(2, 6, 3, 2, 4).permute(2, 0, 3, 1, 4).unbind()
        mixed = torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, scale=self.scale)
        return self.out(mixed.transpose(1, 2).reshape(2, 6, 8))


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(40, 8)
        self.attention = torch.nn.ModuleList([Attention(), Attention()])
        self.norm = torch.nn.ModuleList([torch.nn.LayerNorm(8), torch.nn.LayerNorm(8)])

    def forward(self, ids, mask):
        x = self.embed(ids)
        for attention, norm in zip(self.attention, self.norm, strict=True):
            x = norm(x + attention(x, mask[:, None, None] > 0))
        return x


@pytest.mark.parametrize("dynamo", [True, False])
def test_transformer_against_its_onnx_export(dynamo, tmp_path):
    torch.manual_seed(0)
    model = Encoder().eval()
    inputs = (torch.randint(40, (2, 6)), torch.tensor([[1] * 6, [1] * 4 + [0] * 2]))
    pt2, file = tmp_path / "encoder.pt2", tmp_path / "encoder.onnx"
    torch.onnx.export(model, inputs, file, dynamo=dynamo, input_names=["a", "b"], verbose=False)

    def first_divergence():
        torch.export.save(torch.export.export(model, inputs), pt2)
        return compare(pt2, file, tmp_path)["first_divergence"]

    assert first_divergence() is None
    model.attention[1].scale = 2.0
    assert first_divergence()["module"] == "attention.1"
    model.norm[0].eps = 0.1
    assert first_divergence()["module"] == "norm.0"


def layers(nn, names):
    made = (nn.Linear(6, 8), nn.LayerNorm(8), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 3))
    return zip(names, made, strict=True)


NAMES = ["embed", "norm", "mix", "act", "head"]


@pytest.mark.parametrize("names", [NAMES, ["a", "b", "c", "d", "e"]])
def test_paddle_port_with_a_weight_left_untransposed(names, tmp_path):
    torch.manual_seed(0)
    original = torch.nn.Sequential(OrderedDict(layers(torch.nn, NAMES))).eval()
    port = paddle.nn.Sequential(*layers(paddle.nn, names))
    port.eval()
    for ported, weight in zip(port.parameters(), original.parameters(), strict=True):
        ported.set_value(np.ascontiguousarray(weight.detach().numpy().T))
    torch.export.save(
        torch.export.export(original, (torch.randn(4, 6),)), tmp_path / "original.pt2"
    )
    sessions = [tmp_path / "original.hooks.toml", tmp_path / "port.hooks.toml"]
    for session, model in zip(sessions, ["original.pt2", "port.json"], strict=True):
        backward = "[backward]\nloss = 'sum(outputs[0] ** 2)'\nkeep = ['**']"
        session.write_text(f"format = 1\nmodel = '{model}'\n{backward}")

    hookscope.export(port, tmp_path / "port.json", (paddle.randn([4, 6]),))
    report = compare(*sessions, tmp_path)
    assert report["first_divergence"] is None
    assert [row["gradient"]["status"] for row in report["modules"]] == ["agrees"] * 5
    assert len(report["gradients"]) == (8 if names == NAMES else 0)

    getattr(port, names[2]).weight.set_value(original.mix.weight.detach().numpy())
    hookscope.export(port, tmp_path / "port.json", (paddle.randn([4, 6]),))
    first = compare(*sessions, tmp_path)["first_divergence"]
    assert (first["a"]["site"], first["b"]["site"]) == ("mix", names[2])
