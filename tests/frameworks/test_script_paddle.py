"""`hookscope script --for paddle`, run in Paddle."""

import numpy as np
import paddle
import pytest
from paddle import nn

import hookscope
from application import errors, relative_error, run_command, run_session
from scripts import OPERANDS, as_array, hook, load_script, wrong_answers


class Gated(nn.Layer):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(8, 8)

    def forward(self, x, gate=None):
        return x + self.mix(x) * gate


class Tower(nn.Layer):
    def __init__(self):
        super().__init__()
        self.layers = nn.LayerList([Gated(), Gated()])
        self.twice = nn.Linear(8, 8)

    def forward(self, x, gate):
        for layer in self.layers:
            x = layer(x, gate=gate)
        return self.twice(self.twice(x).tanh())


@pytest.fixture
def tower(tmp_path):
    paddle.seed(0)
    model, inputs = Tower(), (paddle.randn([3, 8]), paddle.rand([3, 8]))
    hookscope.export(model, tmp_path / "model", inputs)
    return model, inputs, {"model": "model.json"}


def test_hooks_give_the_engines_outputs_gradients_and_captures(tower, tmp_path):
    model, inputs, session = tower
    session["hook"] = [
        hook("gate", "pre", "layers.*", with_kwargs=True, edit="kwargs['gate'][:, 1] = 0"),
        hook(
            "first", "pre", "layers.0", with_kwargs=True, prepend=True, edit="kwargs['gate'] += 1"
        ),
        hook("second", "forward", "twice", when="call == 1", edit="output *= inputs['x'] > 0"),
        hook("head", "forward", "layers.1", edit="output[..., ::-2] *= [1, 2, 3, 4]"),
        hook("clip", "gradient", "class:Gated", edit="grad = grad * minimum(1, 0.5 / norm(grad))"),
        hook("input", "forward", "value:gate", edit="output = clip(output, 0.2, 0.8)"),
        hook("weight", "forward", "value:twice.weight", edit="output = output * (output > 0)"),
        hook("frozen", "gradient", "value:layers.0.mix.bias", edit="grad[:4] = 0"),
    ]
    session["backward"] = {
        "loss": "sum(outputs[0] ** 2)",
        "keep": ["**.weight", "**.bias"],
        "loss_scale": 8.0,
    }
    expected, _ = run_session(session, tmp_path)
    script = load_script(session, tmp_path, "paddle")
    plain = model(*inputs).numpy()

    with script.apply(model) as applied:
        for _ in range(2):
            output = model(*inputs)
            script.backward(model, (output**2).sum())

    actual = {"output/0": output, **applied.captures}
    actual |= {f"grad/{name}": weight.grad / 2 for name, weight in model.named_parameters()}
    assert actual.keys() == expected.keys()
    assert max(errors({k: as_array(v) for k, v in actual.items()}, expected).values()) < 1e-4
    assert np.array_equal(model(*inputs).numpy(), plain)


def test_state_dict_hooks_and_save_dtype_save_what_the_engine_saves(tower, tmp_path):
    model, _, session = tower
    session["precision"] = {"policy": "paddle", "level": "O1", "save_dtype": "float16"}
    session["hook"] = [
        hook("rename", "state_dict", ".", edit="key = None if 'bias' in key else 'm.' + key"),
        hook("double", "state_dict", "twice", edit="value = value * 2"),
    ]
    script = load_script(session, tmp_path, "paddle")
    run_command("state-dict", tmp_path / "script.hooks.toml", "--out", tmp_path / "saved.npz")
    with script.apply(model), np.load(tmp_path / "saved.npz") as expected:
        actual = {key: value.numpy() for key, value in model.state_dict().items()}
        assert actual.keys() == set(expected)
        for key, value in actual.items():
            np.testing.assert_array_equal(value, expected[key], strict=True)


def test_expressions_keep_numpys_meaning(tmp_path):
    class Four(nn.Layer):
        def forward(self, x, row, ids, odd):
            return x * 2, row * 2, ids * 2, odd * 2

    hookscope.export(Four(), tmp_path / "model", tuple(map(paddle.to_tensor, OPERANDS.values())))
    assert wrong_answers("model.json", tmp_path, "paddle", paddle.to_tensor) == {}


def test_cast_all_leaves_an_overridden_layer_its_weights_and_inputs(tmp_path):
    class Scale(nn.Layer):
        def __init__(self, factor):
            super().__init__()
            self.factor = self.create_parameter(
                [4], default_initializer=nn.initializer.Constant(factor)
            )

        def forward(self, x):
            # A CPU has no 16-bit product.
            return (x.astype("float32") * self.factor.astype("float32")).astype(x.dtype)

    model, x = (
        nn.Sequential(Scale(1e6), Scale(1e-9), Scale(300.0)),
        paddle.to_tensor([1.0, 2, 3, 4]),
    )
    hookscope.export(model, tmp_path / "model", (x,))
    overrides = [{"at": at, "dtype": "float32"} for at in "01"]
    session = {"model": "model.json", "precision": {"policy": "cast-all", "override": overrides}}
    expected = model(x).numpy()
    with load_script(session, tmp_path, "paddle").apply(model):
        assert [layer.factor.dtype for layer in model] == [
            paddle.float32,
            paddle.float32,
            paddle.float16,
        ]
        assert model(x).dtype == paddle.float16
        assert relative_error(model(x).numpy(), expected) < 2e-3
    assert np.array_equal(model(x).numpy(), expected)


def test_auto_cast_is_on_with_the_sessions_options_but_not_in_an_override(
    tower, tmp_path, monkeypatch
):
    """Paddle's own turns itself off on a CPU, so this watches how it is called."""
    model, inputs, session = tower
    options = {"level": "O2", "custom_black_list": ["tanh"], "use_promote": False}
    override = [{"at": "layers.1", "dtype": "float32"}]
    session["precision"] = {
        "policy": "paddle",
        "dtype": "bfloat16",
        **options,
        "override": override,
    }
    expected, entered, real = model(*inputs).numpy(), [], paddle.amp.auto_cast

    def watched(enable, **given):
        entered.append((enable, given))
        return real(enable, **given)

    monkeypatch.setattr(paddle.amp, "auto_cast", watched)
    with load_script(session, tmp_path, "paddle").apply(model):
        assert relative_error(model(*inputs).numpy(), expected) < 5e-2
    assert entered[0] == (True, {"dtype": "bfloat16", **options})
    assert [enable for enable, _ in entered] == [True, False]
