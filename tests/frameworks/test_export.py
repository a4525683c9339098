"""What hookscope.export puts in a file."""

import collections
import dataclasses
import struct
import zipfile
from pathlib import Path

import pytest
import torch
from torch import nn

import toy_models
from exported_file import export
from toy_models import WIDTH, Calls

FLOAT16, BFLOAT16 = {"as_scalar_type": 6}, {"as_scalar_type": 13}
Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass
class Batch:
    x: torch.Tensor
    scale: float


class Box:
    def __init__(self, tensor):
        self.tensor = tensor


def rows(count=3):
    return torch.randn(count, WIDTH)


@pytest.fixture(scope="module")
def shared_names(tmp_path_factory):
    model = toy_models.SharedNames().eval()
    return export(model, tmp_path_factory.mktemp("shared"), rows(), gain=torch.rand(WIDTH))


def test_stores_inputs_outputs_and_gradients_of_eager_pytorch(tmp_path):
    model, x = nn.Linear(WIDTH, 2), rows()
    stored = export(model, tmp_path, x).tensors
    assert torch.equal(stored["input/input"], x)
    assert torch.equal(stored["output/0"], model(x))
    torch.testing.assert_close(stored["grad/input"], stored["cotangent/0"] @ model.weight)
    torch.testing.assert_close(stored["grad/weight"], stored["cotangent/0"].T @ x)


def test_large_gradient_keeps_the_rows_that_were_used(tmp_path):
    stored = export(nn.Embedding(5000, 32), tmp_path, torch.tensor([[4999, 7], [123, 9]])).tensors
    kept = stored["rows/weight"].tolist()
    assert len(kept) == len(stored["grad/weight"]) < 5000
    assert torch.equal(stored["grad/weight"][kept.index(4999)], stored["cotangent/0"][0, 0])


def test_file_loads_in_pytorch_and_takes_other_sizes(tmp_path):
    model = nn.Sequential(nn.Embedding(9, WIDTH), nn.Linear(WIDTH, 2))
    file = export(model, tmp_path, torch.tensor([[1, 2, 3]]))
    program = torch.export.load(file.path)
    ids = torch.randint(9, (4, 7))
    torch.testing.assert_close(program.module()(ids), model(ids))
    assert program.example_inputs[0][0].shape == file.tensors["input/input"].shape == (1, 3)


def test_added_entries_are_stored_and_aligned(shared_names):
    data = shared_names.path.read_bytes()
    with zipfile.ZipFile(shared_names.path) as archive:
        added = [info for info in archive.infolist() if "/hookscope/" in info.filename]
    assert len(added) == 2
    for info in added:
        lengths = struct.unpack_from("<HH", data, info.header_offset + 26)
        assert info.compress_type == zipfile.ZIP_STORED
        assert (info.header_offset + 30 + sum(lengths)) % 64 == 0


def test_source_paths_do_not_show_where_things_are_installed(shared_names):
    data = shared_names.path.read_bytes()
    assert b"toy_models.py" in data
    for module in (toy_models, torch):
        assert str(Path(module.__file__).parent).encode() not in data


def test_tensor_passed_twice_gets_two_names(shared_names):
    left, right, _ = shared_names.boundary("mix", "inputs")
    assert left != right
    assert shared_names.readers(right) == {"mix"}


@pytest.mark.parametrize("module", ["identity", "passthrough", "dropout", "norm"])
def test_skip_path_reads_the_input_of_a_module_that_may_return_it(shared_names, module):
    [given], [result] = (shared_names.boundary(module, side) for side in ("inputs", "outputs"))
    assert given != result
    assert shared_names.readers(given) == {module, ""}


def test_one_example_tensor_given_twice_becomes_two_inputs(tmp_path):
    x = rows()
    file = export(toy_models.Mix(), tmp_path, x, x, gain=x)
    assert all(file.readers(name) for name in ("left", "right", "gain"))


def test_signature_survives_dtypes_sizes_and_named_tuples(tmp_path):
    inner = Calls(lambda _, pair, size, dtype: Pair(pair.first.to(dtype).view(size, -1), None))
    model = Calls(lambda m, x: m.inner(Pair(x, 1), size=x.shape[0], dtype=x.dtype), inner=inner)
    file = export(model, tmp_path, rows())
    assert file.signatures["inner"]["inputs"][3] == {"as_string": "torch.float32"}
    assert file.open_axes(*file.boundary("inner", "inputs")) == [0, 1]
    assert file.manifest["notes"] == []


def test_dataclass_input_and_none_output(tmp_path):
    x = rows()
    file = export(Calls(lambda _, batch: (None, batch.x * batch.scale)), tmp_path, Batch(x, 3.0))
    assert "output/0" not in file.tensors
    assert torch.equal(file.tensors["output/1"], x * 3)


def test_sizes_stay_open_when_forward_takes_any_keywords(tmp_path):
    model = Calls(lambda _, x, y, mode: (x + y, mode))
    file = export(model, tmp_path, rows(), mode="sum", y=rows())
    assert file.open_axes("y") == [0, 1]
    assert torch.export.load(file.path).module()(rows(5), mode="sum", y=rows(5))[0].shape[0] == 5


def test_only_modules_that_cannot_keep_their_signature_lose_it(tmp_path):
    def forward(m, x):
        seen = []
        m.appends(x, seen)
        with torch.no_grad():
            frozen = m.frozen(x)
        return m.varies(x) + m.varies(x, x) + m.boxed(Box(x)) + m.kept(seen[0]) + frozen

    model = Calls(
        forward,
        appends=Calls(lambda _, x, seen: seen.append(x * 2)),
        frozen=nn.Tanh(),
        varies=Calls(lambda _, *xs: sum(xs)),
        boxed=Calls(lambda _, box: box.tensor * 2),
        kept=nn.ReLU(),
    )
    file = export(model, tmp_path, rows())
    assert file.notes("no-signature").keys() == {"appends", "frozen", "varies", "boxed"}
    assert {name for name, signature in file.signatures.items() if signature} == {"", "kept"}
    assert not file.notes("trace-differs")


def test_module_with_two_names_keeps_a_signature_for_each_call(tmp_path):
    layer = nn.Linear(WIDTH, WIDTH)
    file = export(nn.Sequential(layer, nn.Tanh(), layer), tmp_path, rows())
    assert file.boundary("0", "outputs") == file.boundary("1", "inputs")
    assert file.boundary("1", "outputs") == file.boundary("2", "inputs")


def test_fixed_batch_size_is_noted(tmp_path):
    file = export(Calls(lambda _, x: x * torch.ones(3, 1)), tmp_path, rows())
    assert "shape[0] is 3" in file.notes("static-shape")[""]


def test_branch_on_a_batch_of_one_follows_the_example(tmp_path):
    x = rows(1)
    file = export(Calls(lambda _, x: x * 2 if len(x) == 1 else x * 3), tmp_path, x)
    assert torch.equal(torch.export.load(file.path).module()(x), x * 2)


def test_branch_on_an_even_length_is_noted(tmp_path):
    file = export(Calls(lambda _, x: x * 2 if x.shape[1] % 2 == 0 else x), tmp_path, rows())
    assert "% 2" in file.notes("shape-branch")[""]


def test_graph_that_differs_from_the_eager_model_is_noted(tmp_path):
    model = Calls(lambda _, x: x * (2 if torch.compiler.is_exporting() else 3))
    assert "output 0" in export(model, tmp_path, rows()).notes("trace-differs")[""]


def test_custom_autograd_function_is_named_with_its_module(tmp_path):
    model = toy_models.around(toy_models.Quantize())
    file = export(model, tmp_path, rows())
    assert "StraightThroughRound" in file.notes("custom-gradient")["1"]
    expected = file.tensors["cotangent/0"] @ model[2].weight @ model[0].weight
    torch.testing.assert_close(file.tensors["grad/input"], expected)


def test_hooks_present_at_export_are_noted(tmp_path):
    model = toy_models.around(nn.Tanh())
    model[0].register_forward_hook(lambda _, args, output: output * 2)
    model[2].register_full_backward_hook(lambda *_: None)
    file = export(model, tmp_path, rows())
    assert "test_export.py:" in file.notes("hooks-baked")["0"]
    assert file.notes("hooks-dropped").keys() == {"2"}
    assert not file.notes("trace-differs")


def test_gradient_hook_registered_inside_forward_is_noted_and_left_out(tmp_path):
    def reverses(_, x):
        y = x * 2
        y.register_hook(lambda gradient: -gradient)
        return y

    file = export(Calls(lambda m, x: m.inner(x), inner=Calls(reverses)), tmp_path, rows())
    assert "test_export.py:" in file.notes("hooks-dropped")["inner"]
    assert torch.equal(file.tensors["grad/args_0"], 2 * file.tensors["cotangent/0"])


@pytest.mark.parametrize("training", [False, True])
def test_dropout_in_training_marks_the_reference_as_random(tmp_path, training):
    manifest = export(toy_models.around(nn.Dropout()).train(training), tmp_path, rows()).manifest
    assert manifest["training"] == manifest["random"] == training


def test_variant_tells_casts_that_follow_the_dtype_from_deliberate_ones(shared_names):
    for name, dtype in (("float16", FLOAT16), ("bfloat16", BFLOAT16)):
        variant = shared_names.variants[name]
        assert variant["arguments"] == {"to_1": {"dtype": dtype}}
        assert variant["float32"] == ["pow_1", "mean", "rsqrt", "mul", "to_1"]


def test_variant_holds_the_limits_of_its_dtype(tmp_path):
    def forward(_, x):
        limits = torch.finfo(x.dtype)
        return x.masked_fill(x < 0, limits.min).minimum(torch.tensor(limits.max, dtype=x.dtype))

    variant = export(Calls(forward), tmp_path, rows()).variants["float16"]
    assert variant["arguments"]["masked_fill"] == {"value": {"as_float": -65504.0}}
    assert list(variant["constants"].values()) == [65504.0]


def test_autocast_variant_knows_regions_that_turn_it_off(tmp_path):
    def forward(m, x):
        low = m.layer(x)
        off = torch.autocast("cpu", enabled=False)
        with off if torch.is_autocast_enabled("cpu") else torch.enable_grad():
            exact = x @ m.layer.weight
        return exact.to(low.dtype) + low

    file = export(Calls(forward, layer=nn.Linear(WIDTH, WIDTH)), tmp_path, rows())
    assert file.variants["autocast"]["autocast_off"] == ["matmul"]
    assert file.variants["autocast"]["arguments"] == {"to": {"dtype": BFLOAT16}}


def test_branch_on_the_dtype_is_noted(tmp_path):
    clamp = Calls(lambda _, x: x.clamp(-9, 9) if x.dtype == torch.float16 else x)
    notes = export(toy_models.around(clamp), tmp_path, rows()).notes("dtype-branch")
    assert notes.keys() == {"1"}
    assert "float16" in notes["1"] and "clamp" in notes["1"]


def test_float16_that_checks_for_infinities_is_inferred_from_bfloat16(tmp_path):
    def forward(_, x):
        if x.dtype == torch.float16 and x.isinf().any():
            x = x.nan_to_num()
        return x.float().to(x.dtype).masked_fill(x < 0, torch.finfo(x.dtype).min)

    file = export(Calls(forward), tmp_path, rows())
    assert file.variants["float16"]["arguments"] == {
        "to_1": {"dtype": FLOAT16},
        "masked_fill": {"value": {"as_float": -65504.0}},
    }
    assert "test_export.py:" in file.notes("dtype-branch")[""]


def test_variant_that_cannot_be_traced_is_left_out(tmp_path):
    def forward(_, x):
        assert x.dtype != torch.bfloat16
        return x * 2

    file = export(Calls(forward), tmp_path, rows())
    assert file.variants.keys() == {"float16", "autocast"}
    assert "bfloat16" in file.notes("no-variant")[""]
