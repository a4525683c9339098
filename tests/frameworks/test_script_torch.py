"""`hookscope script --for torch`, run in PyTorch."""

import ast
import copy

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import hookscope
from application import errors, input_file, relative_error, run_command, run_session
from numeric_faults import Step
from scripts import OPERANDS, as_array, hook, load_script, wrong_answers


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(8)
        self.mix = nn.Linear(8, 8)

    def forward(self, x, gate=None):
        mixed = self.mix(self.norm(x)) * gate
        return x + mixed, mixed.sum(-1)


class Tower(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([Mixer(), Mixer()])
        self.twice = nn.Linear(8, 8)

    def forward(self, x, gate):
        total = 0
        for layer in self.layers:
            x, sums = layer(x, gate=gate)
            total = total + sums
        return {"last": self.twice(self.twice(x).tanh()), "total": total}


def exported(model, folder, **inputs):
    hookscope.export(model.eval(), folder / "model.pt2", tuple(inputs.values()))
    return {"model": str(folder / "model.pt2"), "inputs": input_file(inputs, folder)}


@pytest.fixture(scope="module")
def tower(tmp_path_factory):
    torch.manual_seed(0)
    model, folder = Tower(), tmp_path_factory.mktemp("tower")
    inputs = {"x": torch.randn(2, 3, 8), "gate": torch.rand(2, 3, 8)}
    return model, inputs, exported(model, folder, **inputs), folder


HOOKS = [
    hook("gate", "pre", "layers.*", with_kwargs=True, edit="kwargs['gate'][:, 1] = 0"),
    hook("first", "pre", "layers.0", with_kwargs=True, prepend=True, edit="kwargs['gate'] += 1"),
    hook("head", "forward", "layers.1", edit="output[0][..., ::-2] *= [1, 2, 3, 4]; output[1] = 2"),
    hook("second", "forward", "twice", when="call == 1", edit="output = output - mean(args[0])"),
    hook(
        "sum",
        "forward",
        "class:LayerNorm",
        edit="sum = std(output, -1, keepdims=True); output /= sum",
    ),
    hook("root", "forward", ".", edit="output[0] = output.last * inputs['gate']"),
    hook("off", "forward", "twice", enabled=False, edit="output = 0"),
    hook("clip", "gradient", "layers.*", edit="grad = grad * minimum(1, 0.5 / norm(grad))"),
    hook("early", "gradient", "layers.0", prepend=True, edit="grad = grad + 1"),
    hook("input", "forward", "value:x", edit="output = clip(output, -1, 1)"),
    hook("weight", "forward", "value:twice.weight", edit="output = output * (output > 0)"),
    hook("frozen", "gradient", "value:layers.0.mix.bias", edit="grad[:4] = 0"),
]


def test_hooks_give_the_engines_outputs_gradients_and_captures(tower):
    model, inputs, session, folder = tower
    backward = {"loss": "sum(outputs[0] ** 2) + sum(outputs[1])", "keep": ["**.weight", "**.bias"]}
    session = {**session, "hook": HOOKS, "backward": {**backward, "loss_scale": 64.0}}
    expected, _ = run_session(session, folder)
    script = load_script(session, folder, "torch")
    model = copy.deepcopy(model)
    plain = model(**inputs)["last"]

    with script.apply(model) as applied:
        for _ in range(2):
            model.zero_grad()
            output = model(inputs["x"], gate=inputs["gate"])
            script.backward(model, (output["last"] ** 2).sum() + output["total"].sum())

    actual = {"output/0": output["last"], "output/1": output["total"], **applied.captures}
    actual |= {f"grad/{name}": weight.grad for name, weight in model.named_parameters()}
    assert actual.keys() == expected.keys()
    assert max(errors({k: as_array(v) for k, v in actual.items()}, expected).values()) < 1e-4
    assert torch.equal(model(**inputs)["last"], plain)


def test_statistics_pauses_steps_and_failed_calls(tower):
    model, inputs, session, folder = tower
    hooks = [
        hook("look", "forward", "layers.0.mix", capture="stats", pause_if="step == 1"),
        hook("failed", "forward", "layers.0", always_call=True, edit="output[1] = 0"),
    ]
    _, report = run_session({**session, "hook": hooks}, folder)
    pauses = []
    with load_script({**session, "hook": hooks}, folder, "torch").apply(model) as applied:
        applied.on_pause = pauses.append
        model(**inputs)
        with pytest.raises(TypeError):
            model(inputs["x"], None)
    assert pauses == ["pause_if holds at look/layers.0.mix/0, step 1"]
    assert torch.equal(applied.captures["failed/layers.0/0/args.0"], inputs["x"])
    expected = next(entry for entry in report["captures"] if entry["key"].startswith("look"))
    for key in ("min", "max", "mean", "std", "nan", "inf", "zeros"):
        assert applied.captures[expected["key"]][key] == pytest.approx(expected[key], abs=1e-5)


def test_state_dict_hooks_save_what_the_engine_saves(tower):
    model, _, session, folder = tower
    hooks = [
        hook("rename", "state_dict", ".", edit="key = 'm.' + key.removeprefix('layers.')"),
        hook(
            "drop", "state_dict", "class:LayerNorm", when="key.endswith('bias')", edit="key = None"
        ),
        hook("half", "state_dict", "layers", edit="value = astype(value + call, 'fp16')"),
        hook("turn", "state_dict", "value:twice.weight", edit="value = value.T"),
    ]
    script = load_script({**session, "hook": hooks}, folder, "torch")
    run_command("state-dict", folder / "script.hooks.toml", "--out", folder / "saved.safetensors")
    with script.apply(model):
        torch.testing.assert_close(
            dict(model.state_dict()), safetensors.torch.load_file(folder / "saved.safetensors")
        )


def test_expressions_keep_numpys_meaning(tmp_path):
    class Four(nn.Module):
        def forward(self, x, row, ids, odd):
            return x + 0, row + 0, ids + 0, odd + 0

    session = exported(Four(), tmp_path, **{k: torch.tensor(v) for k, v in OPERANDS.items()})
    assert wrong_answers(session["model"], tmp_path, "torch", torch.tensor) == {}


def test_text_stays_text_and_only_needed_helpers_are_printed(tower):
    model, inputs, session, folder = tower
    text = 'a\'b"""\\\nraise SystemExit\r\u2028raise SystemExit # é'
    name = "import 'os\" \\"
    edit = "text = 'a\"\\nb'; torch = len(text); output = output * 0 + torch"
    hooks = [hook(name, "forward", "twice", note=text, edit=edit)]
    script = load_script({**session, "hook": hooks}, folder, "torch")
    with script.apply(model) as applied:
        assert (model(**inputs)["last"] == 4).all()
    assert f"{name}/twice/0/output.0" in applied.captures
    assert "SystemExit" not in ast.unparse(ast.parse(script.text))
    assert not hasattr(script, "run_regions") and not hasattr(script, "on_state_dict")


def test_an_op_hook_moves_to_its_module_or_is_said_to_be_left_out(tower):
    model, inputs, session, folder = tower
    moved = hook("moved", "forward", "type:layer_norm", edit="output = output * 2")
    inside = hook("inside", "forward", "op:tanh", edit="output = output * 3")
    expected, _ = run_session({**session, "hook": [moved]}, folder)
    script = load_script({**session, "hook": [moved, inside]}, folder, "torch")
    with script.apply(model):
        assert relative_error(as_array(model(**inputs)["last"]), expected["output/0"]) < 1e-5
    for said in (script.text, script.said):
        assert 'Hook "inside" is not carried over at op:tanh' in said


def test_a_model_that_does_not_fit_is_left_as_it_was(tower):
    _, _, session, folder = tower
    precision = {"policy": "cast-all", "override": [{"at": "twice", "dtype": "float32"}]}
    script = load_script({**session, "precision": precision}, folder, "torch")
    other = nn.Linear(3, 3)
    weight = other.weight.detach().clone()
    with pytest.raises(LookupError, match="twice"):
        script.apply(other)
    assert torch.equal(other.weight, weight) and not other._forward_pre_hooks


class Residual(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8))
        self.body[0].weight.data *= scale
        self.body[2].weight.data *= scale

    def forward(self, x):
        return x + self.body(x)


class Rotary(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rates", torch.rand(1, 8))

    def forward(self, positions):
        return (positions @ self.rates).cos()


class TiedAtTheRoot(nn.Module):
    """Its own code overflows, and reads the weight of a layer that also runs."""

    def __init__(self):
        super().__init__()
        self.embed, self.other = nn.Linear(8, 8), nn.Linear(8, 8)

    def forward(self, x):
        large = self.other(self.embed(x)) * 1e3 @ self.embed.weight * 1e3
        return large / large.abs().amax(-1, keepdim=True)


def between_layers(*middle):
    return nn.Sequential(
        nn.Linear(8, 8, bias=False), *middle, nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8)
    )


def tiny_weights():
    layer = nn.Linear(8, 8, bias=False)
    layer.weight.data *= 1e-7
    return between_layers(layer, Step(lambda x: x * 1e7))


def rows():
    return torch.cat([torch.randn(3, 8), torch.zeros(1, 8)])


def positions():
    return torch.arange(3001.0, 3005.0)[:, None]


HALF = {"policy": "cast-all", "dtype": "float16"}
FAULTS = {
    "overflow across modules": (lambda: between_layers(Residual(2e3), nn.LayerNorm(8)), rows, HALF),
    "flushed epsilon": (lambda: between_layers(Step(nn.functional.normalize)), rows, HALF),
    "flushed weights": (tiny_weights, rows, HALF),
    "rounded input": (lambda: nn.Sequential(Rotary(), between_layers()), positions, HALF),
    "autocast": (
        lambda: nn.Sequential(Rotary(), between_layers()),
        positions,
        {"policy": "torch-cpu"},
    ),
    "op of the root": (TiedAtTheRoot, rows, HALF),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_diagnosed_fix_mends_the_eager_model(fault, tmp_path):
    build, make_input, precision = FAULTS[fault]
    torch.manual_seed(0)
    model, x = build(), make_input()
    hookscope.export(model.eval(), tmp_path / "model.pt2", (x,))
    session = {"model": "model.pt2", "precision": precision}
    weights, expected = copy.deepcopy(model.state_dict()), as_array(model(x))
    tolerance = 2e-2 if precision is HALF else 5e-2

    with load_script(session, tmp_path, "torch").apply(model):
        assert relative_error(as_array(model(x)), expected) > tolerance
    run_command("diagnose", tmp_path / "script.hooks.toml", "--out", tmp_path, statuses=(1,))
    script = load_script(tmp_path / "fixed.hooks.toml", tmp_path, "torch")
    assert "Verified" in script.said and "# Verified" in script.text

    dtypes = set()
    for module in model.modules():
        module.register_forward_hook(lambda _, __, output: dtypes.add(output.dtype))
    with script.apply(model):
        assert relative_error(as_array(model(x)), expected) < tolerance
        with torch.inference_mode():
            assert relative_error(as_array(model(x)), expected) < tolerance
    assert dtypes > {torch.float32}
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert np.array_equal(as_array(model(x)), expected)


def test_float32_takes_the_place_of_a_clamp_that_cannot_be_carried_over(tmp_path):
    torch.manual_seed(0)
    model, x = between_layers(Step(nn.functional.normalize)), rows()
    hookscope.export(model.eval(), tmp_path / "model.pt2", (x,))
    clamp = hook("floor", "pre", "op:clamp_min", with_kwargs=True, edit="kwargs['min'] = 1e-4")
    script = load_script(
        {"model": "model.pt2", "precision": HALF, "hook": [clamp]}, tmp_path, "torch"
    )
    expected = as_array(model(x))
    with script.apply(model):
        assert relative_error(as_array(model(x)), expected) < 2e-2
    assert "float32 takes their place in all of 1" in script.said


def test_float32_is_widened_further_while_the_check_fails(tmp_path):
    torch.manual_seed(0)
    scaled = nn.Sequential(Step(lambda x: -(x * 1e6)), nn.LayerNorm(8))
    model, x = between_layers(scaled), rows()
    hookscope.export(model.eval(), tmp_path / "model.pt2", (x,))
    smaller = hook("smaller", "pre", "op:mul", edit="args[1] = 1e3")
    script = load_script(
        {"model": "model.pt2", "precision": HALF, "hook": [smaller]}, tmp_path, "torch"
    )
    expected = as_array(model(x))
    with script.apply(model):
        assert relative_error(as_array(model(x)), expected) < 2e-2
        assert (scaled[1].weight.dtype, model[2].weight.dtype) == (torch.float32, torch.float16)
    assert "widened further" in script.said and "Verified" in script.said
