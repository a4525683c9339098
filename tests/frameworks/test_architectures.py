"""Freshly exported architectures, run by the application, against eager PyTorch."""

import pytest
import torch

import agreement
import application
import architectures
import hookscope
from eager_session import EagerSession
from hookscope._export.pytorch import exporter


def another_batch(inputs):
    """Three rows in place of the example's two, and one token fewer."""
    return {
        name: tensor[[1, 0, 1], :-1] if tensor.dtype == torch.int64 else tensor[[1, 0, 1]]
        for name, tensor in inputs.items()
    }


@pytest.mark.parametrize("name", architectures.ARCHITECTURES)
def test_outputs_and_gradients_agree_at_a_size_not_exported(name, tmp_path, monkeypatch):
    # The low-precision traces are three quarters of an export's time, and have their own test.
    monkeypatch.setattr(exporter, "trace_variants", lambda *_: ({}, []))
    model, inputs = architectures.build(name)
    notes = hookscope.export(model, tmp_path / "model.pt2", kwargs=inputs)
    assert {note.kind for note in notes} <= {"custom-gradient", "no-signature"}
    inputs = another_batch(inputs)
    errors = agreement.measure(model, inputs, tmp_path / "model.pt2", tmp_path)
    assert any(key.startswith("grad/") for key in errors)
    assert {key: error for key, error in errors.items() if error > application.limit(key)} == {}


@pytest.mark.parametrize("name", ["qwen3", "gemma2", "roberta"])
def test_cast_all_behaves_as_the_halved_model_on_left_padding(name, tmp_path):
    model, inputs = architectures.build(name)
    hookscope.export(model, tmp_path / "model.pt2", kwargs=inputs)
    inputs = {key: tensor.flip(1) for key, tensor in inputs.items()}
    session = {
        "model": "model.pt2",
        "inputs": application.input_file(inputs, tmp_path),
        "hook": [{"name": "layers", "kind": "forward", "at": "**.0.*"}],
        "precision": {"policy": "cast-all", "dtype": "float16"},
    }
    actual, report = application.run_session(session, tmp_path)
    with torch.no_grad():
        eager = EagerSession(session).run(model.half(), inputs)
    dtypes = {capture["key"]: capture["dtype"] for capture in report["captures"]}
    assert dtypes | {"output/0": report["outputs"][0]["dtype"]} == eager.dtypes
    assert max(application.errors(actual, eager.arrays()).values()) < 5e-3
