"""`hookscope diagnose` on faults that real PyTorch shows, and on sound look-alikes."""

import copy
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import application
from numeric_faults import (
    FAULTS,
    ROWS,
    SOUND,
    SQUARES,
    WIDTH,
    Around,
    Case,
    causal,
    gelu_by_hand,
    masked_attention,
    positions_in_the_models_dtype,
    rms_norm,
)

KEPT = ["before.weight", "before.bias", "after.weight"]
HALF = {"policy": "cast-all", "dtype": "float16"}


def run_pytorch(case, model, x, dtype):
    model = copy.deepcopy(model)
    low = getattr(torch, dtype or "float32")
    if case.policy == "cast-all":
        model, x = model.to(low), x.to(low)
    with torch.autocast("cpu", low, enabled=case.policy != "cast-all" and dtype is not None):
        output = model(x).float()
    results = {"output/0": output}
    if case.loss:
        eval(case.loss, {"mean": torch.mean, "outputs": [output]}).backward()
        for name in KEPT:
            parameter = model.get_parameter(name)
            results[f"grad/{name}"] = (
                torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            )
    return {key: value.detach().float().numpy() for key, value in results.items()}


def suffers(case, results, exact):
    if not all(np.isfinite(array).all() and array.any() for array in results.values()):
        return True
    # A gradient that is only noise in float32 has no digits to compare.
    compared = {key: array for key, array in exact.items() if np.abs(array).max() > 1e-7}
    return max(application.errors(results, compared).values()) > (
        5e-2 if case.dtype == "bfloat16" else 2e-2
    )


def save(model, x, folder, form="pt2"):
    """The start of a session for this model."""
    if form == "onnx":
        torch.onnx.export(model, (x,), folder / "model.onnx", input_names=["x"], dynamo=False)
    else:
        torch.export.save(torch.export.export(model, (x,)), folder / "model.pt2")
    return {"model": f"model.{form}", "inputs": application.input_file({"x": x}, folder)}


def session_for(case, model, x, folder, form="pt2"):
    session = save(model, x, folder, form)
    if case.dtype:
        session["precision"] = {"policy": case.policy, "dtype": case.dtype}
    if case.loss:
        session["backward"] = {"loss": case.loss, "keep": KEPT}
    return session


def diagnose(session, folder):
    """The errors, and the whole report."""
    errors, report, summary = application.diagnose_session(session, folder)
    print(summary)
    return errors, report


def run_fixed(folder):
    application.run_command("run", folder / "out/fixed.hooks.toml", "--out", folder / "fixed")
    with np.load(folder / "fixed/tensors.npz") as arrays:
        return dict(arrays)


def type_of(op):
    return re.sub(r"_\d+$", "", op.split("/")[-1]).lower()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("name", "form"), [(name, form) for name, case in FAULTS.items() for form in case.formats]
)
def test_names_the_op_that_starts_a_fault_and_mends_it(name, form, tmp_path):
    case = FAULTS[name]
    model, x = case.build()
    exact = run_pytorch(case, model, x, None)
    assert suffers(case, run_pytorch(case, model, x, case.dtype), exact)

    errors, _ = diagnose(session_for(case, model, x, tmp_path, form), tmp_path)

    first = errors[0]
    assert first["kind"] == case.kind
    assert re.fullmatch(case.op, type_of(first["op"]))
    assert first["path"][0]["op"] == first["op"]
    if case.op != "linear":
        assert [error["module"] for error in errors] == (
            ["fault", "second"] if case.second else ["fault"]
        )
    if case.most_ops is None:
        return
    assert first["fix"]["verified"]
    assert first["fix"]["ops_changed"] <= case.most_ops
    fixed = run_fixed(tmp_path)
    assert not suffers(case, fixed, exact if case.dtype else fixed)


@pytest.mark.parametrize("name", SOUND)
def test_sound_models_raise_no_error(name, tmp_path):
    case = SOUND[name]
    model, x = case.build()
    assert not suffers(
        case, run_pytorch(case, model, x, case.dtype), run_pytorch(case, model, x, None)
    )

    errors, report = diagnose(session_for(case, model, x, tmp_path), tmp_path)

    assert errors == []
    assert [finding["kind"] for finding in report["findings"]] == case.warnings
    assert not (tmp_path / "out/fixed.hooks.toml").exists()


@pytest.mark.parametrize(
    ("case", "op", "words"),
    [
        (Case(positions_in_the_models_dtype, "precision-loss"), "to", "output 0 is off by"),
        (Case(gelu_by_hand, "overflow", loss=SQUARES), "pow_1", "backward pass may make NaN"),
    ],
)
def test_warns_of_a_fault_that_pytorch_has_and_the_file_cannot_show(case, op, words, tmp_path):
    model, x = case.build()
    assert suffers(case, run_pytorch(case, model, x, case.dtype), run_pytorch(case, model, x, None))

    _, report = diagnose(session_for(case, model, x, tmp_path), tmp_path)

    (warning,) = report["findings"]
    assert (warning["severity"], warning["kind"], warning["op"]) == ("warning", case.kind, op)
    assert words in warning["message"]


def plain_session(folder, function=torch.tanh):
    return save(*Case(function).build(), folder)


def test_finds_the_one_batch_that_overflows(tmp_path):
    session = plain_session(tmp_path, lambda x: rms_norm(x / 400))
    rows = torch.randn(3 * ROWS, WIDTH)
    rows[2 * ROWS :] *= 400
    session["inputs"] = application.input_file({"x": rows}, tmp_path)

    (error,), _ = diagnose(
        session | {"precision": HALF, "diagnose": {"batch_size": ROWS}}, tmp_path
    )

    assert (error["kind"], error["op"], error["batch"], error["fix"]["verified"]) == (
        "overflow",
        "pow_1",
        2,
        True,
    )
    assert error["source"]["code"].startswith("return self.function")


def test_finds_the_training_step_with_bad_data(tmp_path):
    session = plain_session(tmp_path)
    rows = torch.randn(4 * ROWS, WIDTH)
    rows[2 * ROWS + 1, 3] = torch.nan
    session["inputs"] = application.input_file({"x": rows}, tmp_path)

    (error,), report = diagnose(
        session | {"backward": {"loss": SQUARES}, "train": {"steps": 4, "batch_size": ROWS}},
        tmp_path,
    )

    assert (error["kind"], error["op"], error["step"], error["fix"]) == (
        "invalid-value",
        "linear",
        2,
        None,
    )
    assert "the input x" in error["message"]
    assert len(report["steps"]) == 4


def test_steps_that_a_scaler_skips_are_no_fault(tmp_path):
    training = {
        "backward": {"loss": SQUARES + " * 100", "keep": KEPT},
        "train": {"steps": 12, "scaler": True},
    }

    errors, report = diagnose(
        plain_session(tmp_path) | training | {"precision": {"policy": "torch-cuda"}}, tmp_path
    )

    assert report["steps"][0]["skipped"]
    assert errors == []


def test_a_fault_in_training_is_mended_for_every_step(tmp_path):
    training = {
        "backward": {"loss": SQUARES},
        "train": {"steps": 3},
        "expect": [{"that": "absmax(outputs[0]) < 9"}],
    }

    (error,), _ = diagnose(
        plain_session(tmp_path, rms_norm) | training | {"precision": HALF}, tmp_path
    )

    assert (error["kind"], error["op"], error["fix"]["verified"]) == ("overflow", "pow_1", True)


def test_blames_a_hook_whose_edit_overflows(tmp_path):
    hook = {"name": "boost", "kind": "forward", "at": "before", "edit": "output = output * 1e5"}
    session = plain_session(tmp_path, lambda x: x / 1e5) | {"precision": HALF, "hook": [hook]}

    (error,), _ = diagnose(session, tmp_path)

    assert (error["kind"], error["module"], error["fix"]["verified"]) == (
        "overflow",
        "before",
        True,
    )
    assert 'hook "boost"' in error["message"]


def test_blames_a_gradient_hook_that_erases_the_gradient(tmp_path):
    hook = {"name": "stop", "kind": "gradient", "at": "fault", "edit": "grad = grad * 0"}

    (error,), _ = diagnose(
        plain_session(tmp_path) | {"hook": [hook], "backward": {"loss": SQUARES, "keep": KEPT}},
        tmp_path,
    )

    assert (error["kind"], error["op"]) == ("gradient-missing", "tanh")
    assert "gradient hook" in error["message"]


def test_an_op_that_autocast_refuses_is_a_dtype_mismatch(tmp_path):
    def entropy(x):
        return F.binary_cross_entropy(torch.sigmoid(x), torch.ones_like(x), reduction="none")

    (error,), _ = diagnose(
        plain_session(tmp_path, entropy) | {"precision": {"policy": "torch-cuda"}}, tmp_path
    )

    assert (error["kind"], error["op"]) == ("dtype-mismatch", "binary_cross_entropy")
    assert (error["fix"]["verified"], error["fix"]["ops_changed"]) == (True, 1)


def test_warns_of_a_product_whose_dtypes_pytorch_would_not_mix(tmp_path):
    with pytest.raises(RuntimeError, match="dtype"):
        nn.Linear(2, 2)(torch.ones(2).half())
    override = {"override": [{"at": "fault", "dtype": "float16"}]}

    _, report = diagnose(plain_session(tmp_path) | {"precision": override}, tmp_path)

    assert [(finding["kind"], finding["module"]) for finding in report["findings"]] == [
        ("dtype-mismatch", "after")
    ]


def test_warns_of_a_write_whose_dtypes_pytorch_would_not_mix(tmp_path):
    def gather_experts(x):
        return torch.zeros(ROWS, WIDTH).index_add(0, torch.arange(ROWS), x)

    with pytest.raises(RuntimeError, match="type"):
        gather_experts(torch.ones(ROWS, WIDTH).half())

    _, report = diagnose(
        plain_session(tmp_path, gather_experts) | {"precision": {"policy": "torch-cuda"}}, tmp_path
    )

    assert [(found["kind"], found["op"]) for found in report["findings"]] == [
        ("dtype-mismatch", "index_add")
    ]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_guard_for_zero_times_an_infinite_mask_keeps_the_mask(tmp_path):
    model, x = Case(
        lambda x: torch.softmax(x @ x.T + (x[:, :ROWS] * 0 + ~causal(ROWS)) * -torch.inf, -1) @ x
    ).build()
    session = save(model, x, tmp_path, "onnx")

    (error,), _ = diagnose(session, tmp_path)

    assert (error["kind"], type_of(error["op"])) == ("invalid-value", "mul")
    model.fault.function = masked_attention
    np.testing.assert_allclose(run_fixed(tmp_path)["output/0"], model(x).detach(), atol=1e-5)


def test_no_guard_hides_an_infinity_in_the_data(tmp_path):
    session, rows = plain_session(tmp_path, lambda x: x), torch.randn(ROWS, WIDTH)
    rows[1, 3] = torch.inf

    (error,), _ = diagnose(
        session | {"inputs": application.input_file({"x": rows}, tmp_path)}, tmp_path
    )

    assert (error["kind"], error["op"], error["fix"]) == ("invalid-value", "linear", None)


def test_an_overflow_comes_before_a_weight_that_gets_no_gradient(tmp_path):
    session = plain_session(tmp_path, lambda x: rms_norm(x.detach()))

    errors, _ = diagnose(
        session | {"precision": HALF, "backward": {"loss": SQUARES, "keep": KEPT}}, tmp_path
    )

    assert [error["kind"] for error in errors] == ["overflow", "gradient-missing"]


def test_an_expectation_that_float32_fails_too_has_no_fix(tmp_path):
    session = plain_session(tmp_path) | {
        "precision": HALF,
        "expect": [{"that": "min(outputs[0]) > 5"}],
    }

    (error,), _ = diagnose(session, tmp_path)

    assert (error["kind"], error["fix"]) == ("expectation", None)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_model_saved_in_float16_gets_a_float32_shadow(tmp_path):
    case = Case(rms_norm)
    model, x = case.build()
    exact = run_pytorch(case, model, x, None)

    (error,), _ = diagnose(save(model.half(), x.half(), tmp_path, "onnx"), tmp_path)

    assert (error["kind"], error["op"], error["fix"]["verified"]) == (
        "overflow",
        "/fault/Pow",
        True,
    )
    assert not suffers(case, run_fixed(tmp_path), exact)


def test_a_mask_that_many_layers_read_is_mended_by_its_constant(tmp_path):
    def layers(x):
        mask = (torch.arange(ROWS) < 2).type_as(x).unsqueeze(-1) * -1e9
        for _ in range(4):
            x = x + torch.softmax(x @ x.T * 1e-3 + mask, -1) @ x
        return x

    model, x = Case(layers).build()
    assert model.half()(x.half()).isnan().any()

    (error,), _ = diagnose(save(model.float(), x, tmp_path) | {"precision": HALF}, tmp_path)

    assert (error["kind"], error["fix"]["verified"], error["fix"]["ops_changed"]) == (
        "overflow",
        True,
        0,
    )
    assert not suffers(Case(layers), run_fixed(tmp_path), {"output/0": model(x).detach().numpy()})


def test_finds_the_iteration_of_a_loop_that_overflows(tmp_path):
    class Doubles(nn.Module):
        def forward(self, x):
            def body(i, y):
                return i + 1, y * 4

            return torch.while_loop(lambda i, y: i < 9, body, (torch.tensor(0), x))[1] / 4**9

    torch.manual_seed(0)
    model, x = Around(Doubles()).requires_grad_(False), torch.randn(ROWS, WIDTH)
    first = next(
        call for call in range(9) if (model.before(x) * 4 ** (call + 1)).half().isinf().any()
    )

    (error,), _ = diagnose(save(model, x, tmp_path) | {"precision": HALF}, tmp_path)

    assert (error["kind"], error["call"], error["fix"]["verified"]) == ("overflow", first, True)
