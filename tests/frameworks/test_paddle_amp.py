"""The `paddle` policy against Paddle's own AMP pass."""

import re
from pathlib import Path

import paddle
import pytest
from paddle.amp import amp_lists

import application
import hookscope
import paddle_layers as layers
from paddle_amp_oracle import under_amp
from paddle_sessions import FUSED_CASES, MODELS, exported

LEVELS = [
    {"level": "OD"},
    {"level": "O1"},
    {"level": "O2"},
    {"level": "O2", "use_promote": False},
]
DTYPES = ["float16", "bfloat16"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


def ledger(model, precision, folder):
    """The forward casts and the sublayers' dtypes, as `under_amp` gives them."""
    watch = [{"name": f"watch{i}", "kind": "forward", "at": at} for i, at in enumerate([".", "**"])]
    session = {"model": str(model), "precision": precision, "hook": watch}
    _, report = application.run_session(session, folder)
    assert report["warnings"] == []
    casts = [
        (c["module"], re.sub(r"_\d+$", "", c["op"]), c["from"], c["to"]) for c in report["casts"]
    ]
    return casts, {c["key"].split("/")[1]: c["dtype"] for c in report["captures"]}


def assert_same_casts(model, layer, inputs, options, folder):
    casts, dtypes = under_amp(layer, inputs, **options)
    assert ledger(model, {"policy": "paddle", **options}, folder) == (casts, dtypes)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("level", LEVELS, ids=str)
@pytest.mark.parametrize("name", ["bert", "llama"])
def test_ledger_has_the_casts_of_paddles_program(name, level, dtype, models, tmp_path):
    assert_same_casts(exported(name, models), *MODELS[name](), {**level, "dtype": dtype}, tmp_path)


# Paddle itself refuses to hand bfloat16 to the fused ops, which O2 without promotion would.
@pytest.mark.parametrize(
    "options",
    [{**level, "dtype": "float16"} for level in LEVELS]
    + [{**level, "dtype": "bfloat16"} for level in LEVELS[:3]],
    ids=str,
)
def test_fused_ops_leave_their_norms_alone(options, models, tmp_path):
    assert_same_casts(exported("fused-bert", models), *MODELS["fused-bert"](), options, tmp_path)


@pytest.mark.parametrize("level", ["OD", "O1", "O2"])
@pytest.mark.parametrize(
    "lists",
    [
        {"custom_white_list": ["elementwise_add", "layer_norm", "softmax", "lookup_table_v2"]},
        {
            "custom_white_list": ["gelu", "reshape", "transpose2"],
            "custom_black_list": ["matmul_v2"],
        },
        {"custom_black_list": ["elementwise_add", "scale", "tanh"]},
    ],
    ids=str,
)
def test_custom_lists_move_ops(lists, level, models, tmp_path):
    options = {"level": level, "dtype": "float16", **lists}
    assert_same_casts(exported("bert", models), *MODELS["bert"](), options, tmp_path)


def convolutional():
    nn = paddle.nn
    return nn.Sequential(
        nn.Conv2D(3, 4, 3),
        nn.BatchNorm2D(4),
        nn.Hardswish(),
        nn.Conv2D(4, 4, 3, groups=4),
        nn.InstanceNorm2D(4),
        nn.Upsample(scale_factor=2),
        nn.Conv2D(4, 4, 1, bias_attr=False),
        nn.GroupNorm(2, 4),
        nn.MaxPool2D(2),
        nn.Flatten(),
        nn.LogSoftmax(),
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("level", LEVELS, ids=str)
def test_convolutions_and_norms_are_cast_as_paddle_casts_them(level, dtype, models, tmp_path):
    inputs = {"input": layers.noise(2, 3, 8, 8)}
    model = models / "convolutional.json"
    if not model.exists():
        hookscope.export(layers.built(convolutional), model, kwargs=inputs)
    options = {**level, "dtype": dtype}
    assert_same_casts(model, layers.built(convolutional), inputs, options, tmp_path)


def test_default_lists_are_the_installed_paddles():
    source = (Path(__file__).parents[2] / "core/amp/paddle_lists.cpp").read_text()

    def listed(constant):
        return set(re.search(rf"{constant} =([^;]*);", source)[1].replace('"', "").split())

    assert listed("kWhite") == amp_lists.WHITE_LIST
    assert listed("kWhiteInFloat16") == amp_lists.ONLY_FP16_WHITE_LIST
    assert listed("kBlackAtO1") == amp_lists.FP16_BLACK_LIST == amp_lists.BF16_BLACK_LIST
    assert listed("kBlackAtO1AndO2") == amp_lists.EXTRA_BLACK_LIST
    for entry in listed("kPirToLegacy"):
        pir, legacy = entry.split("=")
        assert paddle.base.core._get_phi_kernel_name(legacy) == pir


@pytest.mark.parametrize("name", FUSED_CASES)
def test_fused_bert_matches_the_unfused_one_in_both_passes(name, models, tmp_path):
    case = FUSED_CASES[name]()
    session = {"model": str(exported(case.model, models)), **case.session}
    arrays, _ = application.run_session(session, tmp_path)
    errors = application.errors(arrays, case.expected)
    assert max(errors.values()) < case.tolerance, errors


@pytest.mark.parametrize("name", ["bert", "fused-bert"])
def test_torch_policies_apply_to_a_paddle_model(name, models, tmp_path):
    precision = {"policy": "torch-cuda", "dtype": "float16"}
    casts, dtypes = ledger(exported(name, models), precision, tmp_path)
    lowered = {op for _, op, _, to in casts if to == "float16"} - {"cast"}
    assert lowered == {"matmul"} | (
        {"fused_attention", "fused_feedforward"} if name != "bert" else set()
    )
    assert dtypes["layer_norm"] == "float32"
