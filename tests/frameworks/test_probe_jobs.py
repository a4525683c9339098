"""A probe without a window: sessions, recordings, faults, and leaving the job as it was."""

import copy
import errno
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
import tomlkit

import hookscope
from application import run_command
from live_support import events_of, hook, recorded, row_of, session_of, values_of

pytestmark = pytest.mark.usefixtures("private_folders")


def modules_of(model):
    return model.modules() if hasattr(model, "zero_grad") else model.sublayers(include_self=True)


def hook_tables(model):
    tables = [t for m in modules_of(model) for name, t in vars(m).items() if "_hooks" in name]
    return [(dict(table), vars(table)) for table in tables if hasattr(table, "move_to_end")]


def test_watching_leaves_the_loss_curve_bit_identical(side):
    expected, model = side.train(side.model(), 5), side.model()
    hooks = [hook(kind, "**", kind, capture="tensor") for kind in ("pre", "forward", "gradient")]
    with hookscope.attach(model, session_of(*hooks), "run.hookrec"):
        assert side.train(model, 5) == expected
    assert not recorded("run.hookrec", "note")
    steps = [message.fields for message in recorded("run.hookrec", "step")]
    assert [(step["step"], step["loss"]) for step in steps] == list(enumerate(expected))
    norm = math.hypot(*(np.linalg.norm(p.grad.numpy()) for p in model.parameters()))
    assert steps[-1]["gradient_norm"] == pytest.approx(norm, 1e-5)


def test_a_step_has_each_modules_output_and_gradient(side):
    model = side.model()
    hooks = (
        hook("forward", "stem", capture="tensor"),
        hook("gradient", "value:head.bias", "g", capture="tensor"),
    )
    with hookscope.attach(model, session_of(*hooks), "run.hookrec"):
        model(*side.batch(0))["loss"].backward()
    hello, _, step, bye = recorded("run.hookrec")
    names = [site["name"] for site in hello.fields["sites"]]
    called = [names[event["site"]] for event in events_of(step, "call")]
    inner = [f"blocks.{i}{part}" for i in (0, 1) for part in (".linear", ".act", "")]
    assert called == ["stem", *inner, "head", "."]
    # In PyTorch, `act` writes in place into the view that `linear` returns.
    assert {names[event["site"]] for event in events_of(step, "gradient")} >= set(called)
    (output,), (gradient,) = (event["captures"] for event in events_of(step, "hook"))
    expected = model.stem(side.batch(0)[0]).detach().numpy()
    np.testing.assert_array_equal(values_of(step, output["tensor"]), expected)
    assert row_of(step, output["tensor"])["max"] == expected.max()
    np.testing.assert_array_equal(values_of(step, gradient["tensor"]), model.head.bias.grad.numpy())
    assert bye.type == "bye"


def test_edits_of_every_kind_reach_the_job(side):
    model, (x, target) = side.model(), side.batch(0)
    hidden = model.stem(x).detach().numpy()
    hidden[..., :2] = 0
    expected = model.head(side.tensor(hidden)).detach().numpy()
    session = session_of(
        hook("pre", "class:Block", "off", with_kwargs=True, edit="kwargs['scale'] = 0"),
        hook("forward", "stem", "cut", edit="output[..., :2] = 0"),
        hook("gradient", "head", "flat", edit="grad = ones_like(grad)"),
        hook("state_dict", "blocks", "drop", edit="key = None"),
        hook("state_dict", ".", "rename", edit="key = 'net.' + key; value = value * 0"),
    )
    with hookscope.attach(model, session):
        output = model(x, target)
        output["loss"].backward()
        saved = model.state_dict()
    np.testing.assert_allclose(output["prediction"].detach().numpy(), expected, 1e-6)
    assert model.head.bias.grad.item() == 6
    assert model.stem.bias.grad.numpy().astype(bool).tolist() == [False] * 2 + [True] * 6
    assert set(saved) == {f"net.{m}.{w}" for m in ("stem", "head") for w in ("weight", "bias")}
    assert not saved["net.stem.weight"].numpy().any()
    assert "stem.weight" in model.state_dict()


@pytest.mark.parametrize(
    ("kind", "edit", "cause"),
    [
        ("forward", "output = output[0]", "keep its shape"),
        ("forward", "output = astype(output, float64)", "keep its dtype"),
        ("forward", "output[9] = 0", "out of bounds"),
        ("pre", "kwargs['scal'] = 2", 'Did you mean "scale"'),
        ("gradient", "grad = None", "stay a tensor"),
    ],
)
def test_a_failing_hook_is_switched_off_and_the_job_goes_on(side, kind, edit, cause):
    expected, model = side.train(side.model(), 2), side.model()
    with hookscope.attach(
        model, session_of(hook(kind, "blocks.*", with_kwargs=True, edit=edit)), "r.hookrec"
    ):
        assert side.train(model, 2) == expected
    (error,) = recorded("r.hookrec", "hook_error")
    assert error.fields["key"] == "edit"
    assert cause in error.fields["message"]


def test_a_session_that_does_not_fit_is_refused_at_once(side):
    model = side.model()
    before = repr(hook_tables(model))
    for table, cause in [
        (hook("forward", "stems"), 'hook "h", at: no module matches "stems". Did you mean "stem"'),
        (hook("pre", "stem", edit="kwargs['a'] = 1"), "no with_kwargs"),
        (hook("forward", "stem", edit="args[0] = 1"), "not assigned"),
        (hook("forward", "stem", edits=""), 'Did you mean "edit"'),
    ]:
        with pytest.raises(hookscope.SessionError, match=cause):
            hookscope.attach(model, session_of(table))
    Path("deep.hooks.toml").write_text("a = " + "[" * 600 + "]" * 600)
    with pytest.raises(hookscope.SessionError, match="nested"):
        hookscope.attach(model, "deep.hooks.toml")
    assert repr(hook_tables(model)) == before


def test_detach_leaves_nothing_and_copies_have_no_hooks(side):
    model = side.model()
    before = repr(hook_tables(model)), side.lib.Tensor.backward, side.lib.autograd.backward
    probe = hookscope.attach(model, session_of(hook("state_dict", ".")), "run.hookrec")
    side.train(model, 1)
    assert repr(hook_tables(model)) != before[0]
    assert repr(hook_tables(copy.deepcopy(model))) == before[0]
    if side.name == "torch":  # Paddle's layers cannot be pickled.
        assert b"hookscope" not in pickle.dumps(model)
    probe.detach()
    probe.detach()
    assert (
        repr(hook_tables(model)),
        side.lib.Tensor.backward,
        side.lib.autograd.backward,
    ) == before
    assert not list(probe.socket.parent.iterdir())


def test_calling_forward_directly_makes_steps_too(side):
    model = side.model()
    with hookscope.attach(model, record="run.hookrec"):
        losses = [model.forward(*side.batch(step))["loss"] for step in range(2)]
        losses.append(model(*side.batch(2))["loss"])
        losses[-1].backward()
        assert copy.deepcopy(model).forward.__self__ is not model
    steps = [message.fields for message in recorded("run.hookrec", "step")]
    assert [step.get("loss") for step in steps] == [None, losses[1].item(), losses[2].item()]
    assert "forward" not in vars(model)


def test_a_recording_is_whole_after_each_step_and_survives_a_restart(side):
    model = side.model()
    with hookscope.attach(model, record="run.hookrec", record_every=2):
        side.train(model, 3)
        Path("killed.hookrec").write_bytes(Path("run.hookrec").read_bytes()[:-1])
        assert [bool(m.fields["events"]) for m in recorded("run.hookrec", "step")] == [
            True,
            False,
            True,
        ]
    assert len(recorded("killed.hookrec", "step")) == 2
    for _ in range(2):
        hookscope.attach(model, record="run.hookrec").detach()
    assert [len(recorded(f"run.old{age}.hookrec", "step")) for age in (1, 2)] == [3, 0]


def test_the_first_fault_is_saved_before_the_optimizer_spoils_the_weights(side):
    model = side.model()
    edit = hook("forward", "stem", when="step == 1", edit="output = output * 2")
    with hookscope.attach(model, session_of(edit), "run.hookrec"):
        side.train(model, 1)
        healthy = model.head.weight.detach().numpy().copy()
        for step in (1, 2):
            side.train_step(model, step, spoilt=step == 1)
    (fault,), (snapshot,) = (recorded("run.hookrec", kind) for kind in ("fault", "snapshot"))
    assert (fault.fields["step"], fault.fields["what"]) == (1, "loss")
    assert "that of stem" in fault.fields["message"]
    saved = snapshot.fields
    assert np.isnan(model.head.weight.detach().numpy()).any()
    np.testing.assert_array_equal(side.lib.load(saved["weights"])["head.weight"].numpy(), healthy)
    np.testing.assert_array_equal(np.load(saved["inputs"])["x"], side.batch(1, True)[0].numpy())
    assert tomlkit.loads(Path(saved["session"]).read_text())["hook"][0]["when"] == "1 == 1"
    assert len(recorded("run.hookrec", "step")) == 3

    run_command("run", saved["session"], "--out", "replay")
    with np.load("replay/tensors.npz") as replay:
        assert not np.isfinite(replay["output/0"])
        assert np.isfinite(replay["output/1"]).sum() == 5


def test_weights_that_do_not_fit_on_the_disk_are_not_left_there(side, monkeypatch):
    def save(_, path):
        Path(path).write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(side.lib, "save", save)
    model = side.model()
    with hookscope.attach(model):
        side.train_step(model, 0, spoilt=True)
    folder = Path("hookscope-fault-step0")
    assert {file.name for file in folder.iterdir()} == {"inputs.npz", "not-exported.txt"}
    assert "No space left" in (folder / "not-exported.txt").read_text()
