"""Training steps and state dicts against Paddle's."""

import numpy as np
import paddle
import pytest
import tomlkit
from paddle.amp.auto_cast import StateDictHook, amp_initialize

import application
import hookscope
import paddle_layers as layers
from paddle_kernels import add_placeholder_kernels
from paddle_sessions import MODELS, exported

STEPS, BATCH = 20, 8
OPTIMIZERS = {"sgd": (paddle.optimizer.SGD, 0.05), "adamw": (paddle.optimizer.AdamW, 0.003)}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


def dataset():
    ids, mask = layers.tokens(rows=3 * BATCH)
    return {"input_ids": ids, "attention_mask": mask, "labels": ids[:, 0] % 2}


def paddle_losses(name):
    model, rows = layers.built(layers.Bert), dataset()
    kind, rate = OPTIMIZERS[name]
    optimizer = kind(rate, parameters=model.parameters())
    losses = []
    for step in range(STEPS):
        first = step % 3 * BATCH
        loss, _ = model(**{key: tensor[first : first + BATCH] for key, tensor in rows.items()})
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(float(loss))
    assert np.mean(losses[-3:]) < 0.8 * np.mean(losses[:3])
    return losses


def steps_of(name, models, folder, fused=False, scaler=False, **tables):
    model = models / f"classifier-{fused}.json"
    if not model.exists():
        add_placeholder_kernels()
        plain = layers.built(layers.Bert)
        hookscope.export(layers.fused_twin(plain) if fused else plain, model, kwargs=dataset())
    train = {"steps": STEPS, "batch_size": BATCH, "optimizer": name, "lr": OPTIMIZERS[name][1]}
    session = {"model": str(model), "train": {**train, "scaler": scaler}, **tables}
    session["inputs"] = application.input_file(dataset(), folder)
    session.setdefault("backward", {"loss": "outputs[0]"})
    return application.run_session(session, folder)[1]["steps"]


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_twenty_steps_follow_paddles_loss_curve(name, fused, models, tmp_path):
    losses = [step["loss"] for step in steps_of(name, models, tmp_path, fused)]
    np.testing.assert_allclose(losses, paddle_losses(name), rtol=1e-4)


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_float16_with_master_weights_stays_on_the_curve(level, models, tmp_path):
    precision = {"policy": "paddle", "level": level, "dtype": "float16"}
    steps = steps_of("adamw", models, tmp_path, fused=True, precision=precision)
    np.testing.assert_allclose([step["loss"] for step in steps], paddle_losses("adamw"), rtol=2e-2)


def test_scaler_skips_the_step_whose_float16_loss_gradient_overflows(models, tmp_path):
    precision = {"policy": "paddle", "level": "O2", "dtype": "float16"}
    steps = steps_of("adamw", models, tmp_path, fused=True, scaler=True, precision=precision)
    assert [step["scale"] for step in steps[:2]] == [65536, 32768]
    assert steps[0]["skipped"]
    assert not steps[-1]["skipped"]


def saved(models, folder, *flags, **tables):
    """What `paddle.load` makes of the file that `hookscope state-dict` writes."""
    session = folder / "weights.hooks.toml"
    session.write_text(tomlkit.dumps({"model": str(exported("mlp", models)), **tables}))
    application.run_command("state-dict", session, "--out", folder / "saved.pdparams", *flags)
    return paddle.load(str(folder / "saved.pdparams"))


def assert_same_weights(actual, expected):
    assert actual.keys() == expected.keys()
    for key, tensor in expected.items():
        assert actual[key].dtype == tensor.dtype, key
        np.testing.assert_array_equal(actual[key].numpy(), tensor.numpy(), key)


def on_each_value(change):
    def hook(state):
        state.update({key: change(tensor) for key, tensor in state.items()})

    return hook


def state_hook(name, at, edit, **options):
    return {"name": name, "kind": "state_dict", "at": at, "edit": edit, **options}


def test_inner_hooks_run_first_and_no_hooks_gives_the_real_weights(models, tmp_path):
    layer, _ = MODELS["mlp"]()
    layer.register_state_dict_hook(on_each_value(lambda tensor: tensor * 2))
    layer.first.register_state_dict_hook(on_each_value(lambda tensor: tensor + 1))
    hooks = [
        state_hook("double", ".", "value = value * 2"),
        state_hook("shift", "first", "value = value + 1"),
    ]
    assert_same_weights(saved(models, tmp_path, hook=hooks), layer.state_dict())
    real = saved(models, tmp_path, "--no-hooks", hook=hooks)
    assert_same_weights(real, layer.state_dict(use_hook=False))


def test_hooks_rename_and_drop_keys(models, tmp_path):
    layer, _ = MODELS["mlp"]()
    layer.register_state_dict_hook(
        lambda state: {f"net.{k}": v for k, v in state.items() if not k.startswith("head.")}
    )
    hooks = [
        state_hook("drop", "head", "key = None"),
        state_hook("name", ".", "key = 'net.' + key"),
    ]
    assert_same_weights(saved(models, tmp_path, hook=hooks), layer.state_dict())


@pytest.mark.parametrize("save_dtype", [None, "float32", "float16", "bfloat16"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_decorated_weights_are_saved_as_paddle_saves_them(dtype, save_dtype, models, tmp_path):
    layer, _ = MODELS["mlp"]()
    precision = {"policy": "paddle", "level": "O2", "dtype": dtype}
    # The two parts of `decorate`, which as a whole does nothing without a GPU.
    amp_initialize([layer], dtype, None)
    if save_dtype:
        precision["save_dtype"] = save_dtype
        for sublayer in layer.sublayers(include_self=True):
            sublayer.register_state_dict_hook(StateDictHook(save_dtype))
    assert_same_weights(saved(models, tmp_path, precision=precision), layer.state_dict())
    real = saved(models, tmp_path, "--no-hooks", precision=precision)
    assert_same_weights(real, layer.state_dict(use_hook=False))


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_loading_reaches_the_real_parameters_whatever_the_hooks(protocol, models, tmp_path):
    other, inputs = MODELS["mlp"]()
    for index, weight in enumerate(other.parameters()):
        weight.set_value(layers.noise(*weight.shape, seed=index))
    paddle.save(other.state_dict(), str(tmp_path / "other.pdparams"), protocol=protocol)
    layer, _ = MODELS["mlp"]()
    layer.register_state_dict_hook(on_each_value(lambda tensor: tensor * 2))
    layer.set_state_dict(paddle.load(str(tmp_path / "other.pdparams")))

    tables = {"weights": {"load": "other.pdparams"}}
    tables["hook"] = [state_hook("double", ".", "value = value * 2")]
    assert_same_weights(saved(models, tmp_path, **tables), layer.state_dict())
    arrays, _ = application.run_session({"model": str(exported("mlp", models)), **tables}, tmp_path)
    assert application.relative_error(arrays["output/0"], layer(**inputs).numpy()) < 1e-5


def test_a_bfloat16_checkpoint_loads_into_the_decorated_model(models, tmp_path):
    layer, _ = MODELS["mlp"]()
    layer.first.weight.set_value(layers.noise(8, 16))
    amp_initialize([layer], "bfloat16", None)
    paddle.save(layer.state_dict(), str(tmp_path / "low.pdparams"))
    precision = {"policy": "paddle", "level": "O2", "dtype": "bfloat16"}
    again = saved(models, tmp_path, precision=precision, weights={"load": "low.pdparams"})
    assert_same_weights(again, layer.state_dict())
