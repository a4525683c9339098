"""`hookscope.export` of a Paddle layer, and hooks on what it writes."""

import dataclasses
import json
import threading
import zipfile

import numpy as np
import paddle
import pytest
import safetensors.numpy
from paddle import nn

import application
import hookscope
import paddle_layers as layers
from paddle_sessions import HOOK_CASES, MODELS, exported


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


def side_file(program):
    with zipfile.ZipFile(program.with_suffix(".hookscope.zip")) as archive:
        arrays = safetensors.numpy.load(archive.read("hookscope/tensors.safetensors"))
        return json.loads(archive.read("hookscope/manifest.json")), arrays


def export(layer, folder, *args, **kwargs):
    """The kinds of its notes."""
    return [note.kind for note in hookscope.export(layer, folder / "model.json", args, kwargs)]


def run(folder, *hooks, **tables):
    named = [{"name": f"hook{index}", **hook} for index, hook in enumerate(hooks)]
    return application.run_session({"model": "model.json", "hook": named, **tables}, folder)[0]


def assert_close(actual, expected):
    assert application.relative_error(actual, expected.numpy()) < 1e-5


@pytest.mark.parametrize("name", HOOK_CASES)
def test_hooks_act_as_they_do_in_eager_paddle(name, models, tmp_path):
    case = HOOK_CASES[name]()
    session = {"model": str(exported(case.model, models)), **case.session}
    errors = application.errors(application.run_session(session, tmp_path)[0], case.expected)
    assert max(errors.values()) < case.tolerance, errors


def test_side_file_names_layers_weights_and_source_lines(models):
    manifest, _ = side_file(exported("llama", models))
    layer, _ = MODELS["llama"]()
    assert manifest["notes"] == []
    assert manifest["classes"]["layers.1.self_attn"] == "LlamaAttention"
    call = next(call for call in manifest["calls"] if call["path"] == "layers.1.self_attn")
    assert [name for name, _ in call["kwargs"]] == ["attention_mask", "rotation"]
    in_state = [w["names"][0] for w in manifest["weights"].values() if w["role"] != "constant"]
    assert in_state == list(layer.state_dict())
    frames = [frame for source in manifest["sources"] for frame in source["frames"]]
    assert any(
        file.endswith("paddle_layers.py") and "F.softmax" in code for file, _, code in frames
    )
    assert not any(file.startswith("/") for file, _, _ in frames)


def test_side_file_holds_eager_paddles_answers(models):
    _, arrays = side_file(exported("mlp", models))
    layer, inputs = MODELS["mlp"]()
    inputs["x"].stop_gradient = False
    output = layer(**inputs)
    output.backward(paddle.to_tensor(arrays["cotangent/0"]))
    assert_close(arrays["input/x"], inputs["x"])
    assert_close(arrays["output/0"], output)
    assert_close(arrays["grad/x"], inputs["x"].grad)
    assert_close(arrays["grad/first.weight"], layer.first.weight.grad)


@pytest.mark.parametrize("name", ["bert", "llama"])
def test_other_batch_sizes_and_lengths_run_here_and_in_paddle(name, models, tmp_path):
    layer, example = MODELS[name]()
    inputs = dict(zip(example, layers.tokens(rows=3, length=9), strict=True))
    program = exported(name, models)
    session = {"model": str(program), "inputs": application.input_file(inputs, tmp_path)}
    assert_close(application.run_session(session, tmp_path)[0]["output/0"], layer(**inputs))
    loaded = paddle.jit.load(str(program.with_suffix("")))
    assert_close(loaded(*inputs.values()).numpy(), layer(**inputs))


def test_a_signal_keeps_its_length_open(tmp_path):
    layer, longer = layers.built(nn.Conv1D, 3, 4, 2), layers.noise(2, 3, 11)
    assert export(layer, tmp_path, layers.noise(1, 3, 8)) == []
    inputs = application.input_file({"x": longer}, tmp_path)
    assert_close(run(tmp_path, inputs=inputs)["output/0"], layer(longer))


class Twice(nn.Layer):
    def __init__(self):
        super().__init__()
        self.add, self.same = layers.Add(), nn.Identity()

    def forward(self, x):
        return self.add(x, y=x), self.same(x) * x


def test_one_tensor_in_two_roles_is_edited_in_one(tmp_path):
    x = layers.noise(2, 3)
    assert export(Twice(), tmp_path, x) == []
    arrays = run(
        tmp_path,
        {"kind": "pre", "at": "add", "with_kwargs": True, "edit": "kwargs['y'] = kwargs['y'] * 3"},
        {"kind": "forward", "at": "same", "edit": "output = output + 1"},
    )
    assert_close(arrays["output/0"], x * 4)
    assert_close(arrays["output/1"], (x + 1) * x)


class Doubling(nn.Layer):
    def __init__(self):
        super().__init__()
        self.step, self.last = layers.Add(), nn.Tanh()

    def forward(self, x):
        while x.sum() < 20:
            x = self.step(x, y=x)
        if x.mean() > 0:
            x = self.last(x / 20)
        return x


def test_calls_inside_loops_and_branches_keep_their_kwargs(tmp_path):
    layer, x = Doubling(), paddle.ones([1, 2])
    assert export(layer, tmp_path, x) == []
    layer.step.register_forward_pre_hook(
        lambda _, args, kwargs: (args, {"y": kwargs["y"] * 2}), with_kwargs=True
    )
    edit = "kwargs['y'] = kwargs['y'] * 2"
    arrays = run(tmp_path, {"kind": "pre", "at": "step", "with_kwargs": True, "edit": edit})
    assert_close(arrays["output/0"], layer(x))


@dataclasses.dataclass
class Pair:
    left: paddle.Tensor
    right: paddle.Tensor


class Nested(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(3, 3), nn.Linear(3, 3)
        self.second.weight = self.first.weight

    def forward(self, pair, scale=1.0, extras=None):
        return {
            "z": self.first(pair.left) * scale,
            "a": [None, self.second(pair.right + extras["b"])],
        }


def test_nested_inputs_and_outputs_and_tied_weights(tmp_path):
    layer = layers.built(Nested)
    pair = Pair(layers.noise(2, 3), layers.noise(2, 3, seed=1))
    kwargs = {"scale": 2.0, "extras": {"b": layers.noise(3)}}
    assert export(layer, tmp_path, pair, **kwargs) == []
    manifest, arrays = side_file(tmp_path / "model.json")
    assert {"input/pair_left", "input/pair_right", "input/extras_b"} < set(arrays)
    assert ["first.weight", "second.weight"] in [w["names"] for w in manifest["weights"].values()]
    expected, found = layer(pair, **kwargs), run(tmp_path)
    assert_close(found["output/0"], expected["a"][1])
    assert_close(found["output/1"], expected["z"])


def test_an_lstm_in_evaluation_mode_has_reference_gradients(tmp_path):
    layer, x = layers.built(nn.LSTM, 4, 5, 2, direction="bidirect"), layers.noise(2, 3, 4)
    assert export(layer, tmp_path, x) == []
    _, arrays = side_file(tmp_path / "model.json")
    loss = " + ".join(f"sum(outputs[{i}] * inputs['c{i}'])" for i in range(3))
    cotangents = {f"c{i}": paddle.to_tensor(arrays[f"cotangent/{i}"]) for i in range(3)}
    inputs = application.input_file(cotangents, tmp_path)
    found = run(tmp_path, inputs=inputs, backward={"loss": loss, "keep": ["inputs"]})
    assert application.relative_error(found["grad/inputs"], arrays["grad/inputs"]) < 1e-4


class Stateful(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear, self.norm, self.drop = nn.Linear(3, 3), nn.BatchNorm1D(3), nn.Dropout()
        self.lock, self.seen, self.last = threading.Lock(), [], None

    def forward(self, x):
        self.last = "ran"
        self.seen.append(1)
        return self.drop(self.norm(self.linear(x)))


def test_the_layer_is_left_as_it_was(tmp_path):
    layer, x = Stateful(), layers.noise(4, 3)
    layer.linear.weight.sum().backward()
    layer.linear.register_forward_post_hook(lambda _, args, output: output * 2)
    before = {key: tensor.numpy().copy() for key, tensor in layer.state_dict().items()}
    attributes = set(vars(layer))
    paddle.seed(5)
    draw = paddle.rand([3]).numpy()
    paddle.seed(5)

    assert export(layer, tmp_path, x) == ["hooks-baked"]
    np.testing.assert_array_equal(paddle.rand([3]).numpy(), draw)
    np.testing.assert_equal({k: t.numpy() for k, t in layer.state_dict().items()}, before)
    np.testing.assert_array_equal(layer.linear.weight.grad.numpy(), np.ones((3, 3)))
    assert (layer.training, layer.seen, layer.last, set(vars(layer))) == (
        True,
        [],
        None,
        attributes,
    )
    assert x.stop_gradient
    assert layer.linear.bias.grad is None
    assert isinstance(layer(x), paddle.Tensor)
    manifest, _ = side_file(tmp_path / "model.json")
    assert manifest["training"]
    assert manifest["random"]


class Reverses(nn.Layer):
    def forward(self, x):
        y = x * 2
        y.register_hook(lambda gradient: -gradient)
        return y


def test_gradient_hook_registered_inside_forward_is_noted_and_left_out(tmp_path):
    assert export(Reverses(), tmp_path, paddle.ones([2, 3])) == ["hooks-dropped"]
    _, arrays = side_file(tmp_path / "model.json")
    np.testing.assert_array_equal(arrays["grad/x"], 2 * arrays["cotangent/0"])


def test_a_layer_that_talks_to_other_ranks_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setattr(paddle.distributed, "get_world_size", lambda: 2)
    with pytest.raises(hookscope.ExportError, match="0 is a SyncBatchNorm"):
        export(nn.Sequential(nn.SyncBatchNorm(3)), tmp_path, paddle.ones([2, 3]))


class Cache:
    def __init__(self, keys):
        self.keys = keys


class Reader(nn.Layer):
    def forward(self, x, cache):
        return x * cache.keys


class Cached(nn.Layer):
    def __init__(self):
        super().__init__()
        self.reader = Reader()

    def forward(self, x):
        return paddle.concat(paddle.unbind(self.reader(x, Cache(x + 1))))


def test_notes_say_what_the_file_cannot_hold(tmp_path):
    x = layers.noise(2, 3)
    assert sorted(export(Cached(), tmp_path, x)) == ["no-signature", "static-shape"]
    assert_close(run(tmp_path)["output/0"], (x * (x + 1)).flatten())


class ThroughNumpy(nn.Layer):
    def forward(self, x):
        return paddle.to_tensor(np.sort(x.numpy()))


@pytest.mark.parametrize(
    ("layer", "width", "message"),
    [
        (ThroughNumpy, 8, r"needs the value of a tensor.*\n.*test_paddle_export.py:\d+: .*np.sort"),
        (layers.Mlp, 5, r"fails on the example inputs\n.*paddle_layers.py:\d+: .*self.first\(x\)"),
    ],
)
def test_a_failure_names_the_users_line_and_keeps_the_old_files(layer, width, message, tmp_path):
    (tmp_path / "model.json").write_text("earlier")
    with pytest.raises(hookscope.ExportError, match=message):
        export(layer(), tmp_path, layers.noise(2, width))
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("model.json", "earlier")
    ]
    assert paddle.in_dynamic_mode()


def test_the_path_may_be_a_prefix_but_not_another_format(tmp_path):
    layer, inputs = MODELS["sum"]()
    hookscope.export(layer, tmp_path / "sum.v2", kwargs=inputs)
    names = sorted(file.name for file in tmp_path.iterdir())
    assert names == ["sum.v2.hookscope.zip", "sum.v2.json", "sum.v2.pdiparams"]
    with pytest.raises(hookscope.ExportError, match=r"Name it sum\.json"):
        hookscope.export(layer, tmp_path / "sum.pdmodel", kwargs=inputs)
