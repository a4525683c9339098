"""`hookscope save-onnx`, held to ONNX's checker and run in ONNX Runtime."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
import tomlkit
from onnx import numpy_helper

from application import RunFailed, relative_error, run_command, run_session

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/onnx"
HALF = {"policy": "cast-all", "dtype": "float16"}
X = np.array([[1, -2, 3, 0.5], [0, 0, 0, 0]], np.float32)


def write_model(folder, body, functions="", **weights):
    text = '<ir_version: 9, opset_import: ["" : 18, "mine" : 1]>\n'
    model = onnx.parser.parse_model(
        text + "g (float[N,4] x) => (float[N,4] y) {" + body + "}" + functions
    )
    for name, values in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.float32(values), name))
    for node in model.graph.node:
        node.name = node.output[0]
    onnx.save(model, folder / "model.onnx")
    return {"model": "model.onnx", "inputs": {"x": {"values": X.tolist()}}}


def save(session, folder, *flags):
    """The checked model, and all that the command said."""
    file = session if isinstance(session, Path) else folder / "save.hooks.toml"
    if file is not session:
        file.write_text(tomlkit.dumps({"format": 1, **session}))
    done = run_command("save-onnx", file, "--out", folder / "mixed.onnx", *flags)
    model = onnx.load(folder / "mixed.onnx")
    if all(output.HasField("type") for output in model.graph.output):
        onnx.checker.check_model(folder / "mixed.onnx", full_check=True)
    else:  # The checker refuses the source too.
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    return model, done.stdout + done.stderr


def run(file, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(file, options).run(None, inputs)


def in_float32(*sites):
    return {**HALF, "override": [{"at": site, "dtype": "float32"} for site in sites]}


CASES = ["attention", "control-flow", "exported-rnn", "images", "quantized", "recurrent"]
CASES += ["tower-dynamo-hooks", "tower-legacy-hooks", "float16"]
POLICIES = [HALF, {"policy": "torch-cuda"}, {"policy": "paddle", "level": "O2"}]


@pytest.mark.parametrize("case", CASES)
def test_every_policy_gives_a_valid_model_with_the_sessions_numbers(case, tmp_path):
    shutil.copytree(FIXTURES / case, tmp_path, dirs_exist_ok=True)
    stored = tomlkit.parse((tmp_path / "session.hooks.toml").read_text()).unwrap()
    session = {"model": str(FIXTURES / case / stored["model"]), "inputs": stored.get("inputs", {})}
    original = onnx.load(session["model"])
    inputs = {k: np.load(tmp_path / v["file"])[v["key"]] for k, v in session["inputs"].items()}
    for precision in POLICIES:
        model, said = save({**session, "precision": precision}, tmp_path)
        assert "exactly" in said or (precision is not HALF and "are within" in said)
        assert (model.graph.input, model.graph.output) == (
            original.graph.input,
            original.graph.output,
        )
        assert len(run(tmp_path / "mixed.onnx", inputs)) == len(model.graph.output)

    session["precision"] = {"policy": "cast-all", "dtype": "bfloat16"}
    assert "exactly" in save(session, tmp_path)[1]
    assert "exactly" in save(session, tmp_path, "--emulate")[1]


@pytest.mark.parametrize("precision", [HALF, {"policy": "torch-cuda"}])
def test_an_output_keeps_its_type_after_the_files_own_casts(precision, tmp_path):
    body = "low = Cast<to = 10>(x) wide = Cast<to = 1>(low) y = MatMul(wide, w)"
    session = write_model(tmp_path, body, w=np.eye(4))

    save(session | {"precision": precision}, tmp_path)

    np.testing.assert_array_equal(run(tmp_path / "mixed.onnx", {"x": X})[0], X, strict=True)


NORM = """
    axes = Constant<value = int64[1] {-1}>()
    h = MatMul(x, w) s = Mul(h, h) m = ReduceMean(s, axes)
    e = Add(m, tiny) r = Sqrt(e) y = Div(h, r)
"""
FAULTS = {
    "square overflows": (NORM, "float16", {"w": np.eye(4) * 300, "tiny": 1e-3}),
    "epsilon is flushed": (NORM, "float16", {"w": np.eye(4), "tiny": 1e-12}),
    "mask constant": (
        "z = Sub(x, x) m = Mul(z, lowest) s = Add(x, m) y = Softmax(s)",
        "bfloat16",
        {"lowest": np.finfo(np.float32).min},
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_diagnosed_fix_mends_the_model_in_onnx_runtime(fault, tmp_path):
    body, dtype, weights = FAULTS[fault]
    session = write_model(tmp_path, body, **weights) | {"precision": {**HALF, "dtype": dtype}}
    expected = run(tmp_path / "model.onnx", {"x": X})[0]

    def error_of(saved, *flags):
        save(saved, tmp_path, *flags)
        return relative_error(run(tmp_path / "mixed.onnx", {"x": X})[0], expected)

    assert error_of(session, "--emulate") > 5e-2
    run_command("diagnose", tmp_path / "save.hooks.toml", "--out", tmp_path, statuses=(1,))
    assert error_of(tmp_path / "fixed.hooks.toml", "--emulate") < 2e-2
    if dtype == "float16":
        assert error_of(tmp_path / "fixed.hooks.toml") < 2e-2


def test_casts_stand_only_at_the_edges_and_weights_are_stored_as_they_are_read(tmp_path):
    body = """
        a = MatMul(x, low) b = Mul(a, both)
        d = Add(b, both) e = Mul(d, wide) y = Relu(e)
    """
    session = write_model(tmp_path, body, low=np.eye(4), both=np.ones(4), wide=np.ones(4))
    model, _ = save({**session, "precision": in_float32("op:d", "op:e")}, tmp_path)
    stored = {
        tensor.name: numpy_helper.to_array(tensor).dtype for tensor in model.graph.initializer
    }
    assert stored == {"low": np.float16, "both": np.float32, "wide": np.float32}
    assert [n.input[0] for n in model.graph.node if n.op_type == "Cast"] == [
        "x",
        "both",
        "b",
        "e",
        "y_float16",
    ]


def test_functions_and_loops_take_overrides(tmp_path):
    body = """
        count = Constant<value = int64 {3}>()
        grown = Loop(count, , x) <body = b (int64 i, bool go, float[N,4] s)
                => (bool on, float[N,4] t) {
            on = Identity(go)
            t = Mul(s, factor)
        }>
        small = mine.Shrink(grown)
        y = mine.Shrink(small)
    """
    shrink = """<domain: "mine", opset_import: ["" : 18]>
        Shrink (a) => (b) { k = Constant<value = float {0.001}>() b = Mul(a, k) }"""
    session = write_model(tmp_path, body, shrink, factor=100)
    session["precision"] = in_float32("value:t", "value:small")
    _, said = save(session, tmp_path)
    assert "exactly" in said
    assert relative_error(run(tmp_path / "mixed.onnx", {"x": X})[0], X) < 2e-3


def test_metadata_and_external_data_are_kept(tmp_path):
    session = write_model(
        tmp_path, "h = MatMul(x, w) y = MatMul(h, v)", w=np.ones((4, 512)), v=np.ones((512, 4))
    )
    original = onnx.load(tmp_path / "model.onnx")
    original.doc_string = original.graph.doc_string = original.graph.node[0].doc_string = "words"
    onnx.helper.set_model_props(original, {"labels": "a b"})
    onnx.helper.set_metadata_props(original.graph.node[0], {"origin": "here"})
    onnx.save(original, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    model, _ = save({**session, "precision": HALF}, tmp_path)
    node = next(node for node in model.graph.node if node.name == "h")
    assert {model.doc_string, model.graph.doc_string, node.doc_string} == {"words"}
    assert (model.metadata_props, node.metadata_props) == (
        original.metadata_props,
        original.graph.node[0].metadata_props,
    )
    assert (tmp_path / "mixed.onnx.data").stat().st_size * 2 == (
        tmp_path / "weights"
    ).stat().st_size
    assert run(tmp_path / "mixed.onnx", {"x": X})[0][0, 0] == 2.5 * 512


def test_edits_of_constants_are_applied_and_others_are_said(tmp_path):
    body = "a = Mul(x, k) b = Add(a, k) c = LeakyRelu<alpha = 0.5>(b) y = Add(c, j)"
    session = write_model(tmp_path, body, k=1e6, j=[1, 2, 3, 4])
    session["hook"] = [
        {"name": "one", "kind": "pre", "at": "op:a", "edit": "args[1] = 2"},
        {"name": "all", "kind": "forward", "at": "value:k", "edit": "output = clip(output, -1, 1)"},
        {
            "name": "slope",
            "kind": "pre",
            "at": "op:c",
            "with_kwargs": True,
            "edit": "kwargs['alpha'] = 0.25",
        },
    ]
    expected = run_session(session | {"precision": HALF}, tmp_path)[0]["output/0"]
    session["hook"].append(
        {"name": "live", "kind": "forward", "at": "op:b", "edit": "output = output * 2"}
    )
    _, said = save(session | {"precision": HALF}, tmp_path)
    assert np.array_equal(run(tmp_path / "mixed.onnx", {"x": X})[0], expected)
    assert 'Hook "live" is not saved' in said and "off by" in said


def test_the_source_is_never_replaced(tmp_path):
    write_model(tmp_path, "y = Relu(x)")
    with pytest.raises(RunFailed, match="would replace the model"):
        run_command("save-onnx", tmp_path / "model.onnx", "--out", tmp_path / "model.onnx")
