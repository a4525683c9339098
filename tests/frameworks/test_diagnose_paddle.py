"""`hookscope diagnose` on Paddle layers, whose faults Paddle itself confirms."""

import numpy as np
import paddle
from paddle.static import InputSpec

import application

SHAPE = [8, 16]


class Normalises(paddle.nn.Layer):
    def __init__(self, gain, kept_rows):
        super().__init__()
        paddle.seed(0)
        self.linear = paddle.nn.Linear(SHAPE[1], SHAPE[1])
        self.gain = gain
        self.register_buffer(
            "kept", paddle.to_tensor(np.arange(SHAPE[0])[:, None] < kept_rows, "float32")
        )

    def squares(self, x):
        return (self.linear(x) * self.kept * self.gain).square()

    def forward(self, x):
        return x / (self.squares(x).mean(-1, keepdim=True).sqrt() + 1)


def saved(layer, x, folder):
    static = paddle.jit.to_static(layer, input_spec=[InputSpec(SHAPE, name="x")], full_graph=True)
    paddle.jit.save(static, str(folder / "model"))
    return {"model": "model.json", "inputs": application.input_file({"x": x}, folder)}


def rows():
    return paddle.to_tensor(np.random.default_rng(0).normal(size=SHAPE), "float32")


def test_a_square_that_overflows_at_level_o2(tmp_path):
    layer, x = Normalises(400, SHAPE[0]), rows()
    exact = layer(x).numpy()
    assert layer.squares(x).astype("float16").astype("float32").isinf().any()
    precision = {"policy": "paddle", "level": "O2", "use_promote": False}

    (error,), _, _ = application.diagnose_session(
        saved(layer, x, tmp_path) | {"precision": precision}, tmp_path
    )

    assert (error["kind"], error["fix"]["verified"]) == ("overflow", True)
    assert error["op"].startswith("square")
    application.run_command("run", tmp_path / "out/fixed.hooks.toml", "--out", tmp_path)
    with np.load(tmp_path / "tensors.npz") as fixed:
        assert application.relative_error(fixed["output/0"], exact) < 2e-2


def test_a_root_at_zero_spoils_the_gradient(tmp_path):
    layer, x = Normalises(1, SHAPE[0] - 1), rows()
    layer(x).sum().backward()
    assert layer.linear.weight.grad.isnan().any()

    session = saved(layer, x, tmp_path) | {"backward": {"loss": "sum(outputs[0])"}}
    (error,), _, _ = application.diagnose_session(session, tmp_path)

    assert (error["kind"], error["fix"]["verified"]) == ("gradient-nan", True)
    assert error["op"].startswith("sqrt")
