"""python -m hookscope export, on model folders made here."""

import json

import pytest
import timm
import torch

import architectures
from exported_file import ExportedFile
from hookscope.__main__ import main


def exported(folder, *options):
    assert main(["export", str(folder), "--out", str(folder / "new/model.pt2"), *options]) == 0
    return ExportedFile(folder / "new/model.pt2")


def op_types(file):
    return {node["target"].split(".")[-2] for node in file.graph["nodes"]}


@pytest.fixture
def bert_folder(tmp_path):
    model, _ = architectures.hugging_face("BertForMaskedLM", **architectures.TEXT)
    model.half().save_pretrained(tmp_path)
    return tmp_path


def test_base_model_in_float32_with_a_padded_batch(bert_folder):
    file = exported(bert_folder, "--no-head", "--attention", "sdpa")
    assert file.manifest["classes"]["encoder.layer.0"] == "BertLayer"
    assert file.tensors["input/attention_mask"].sum(1).tolist() == [12, 7]
    assert file.tensors["output/0"].dtype == torch.float32
    assert file.open_axes("input_ids") == [0, 1]
    assert "scaled_dot_product_attention" in op_types(file)
    assert file.manifest["notes"] == []


def test_training_mode_with_a_loss_and_eager_attention(bert_folder):
    file = exported(bert_folder, "--train", "--attention", "eager")
    assert file.manifest["training"] and file.manifest["random"]
    assert file.tensors["output/0"].shape == ()
    assert "softmax" in op_types(file)


def test_timm_folder(tmp_path):
    model = timm.create_model("test_resnet").eval()
    timm.models.save_for_hf(model, tmp_path, safe_serialization=True)
    file = exported(tmp_path)
    torch.testing.assert_close(file.tensors["output/0"], model(file.tensors["input/x"]))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (None, "cannot read"),
        ("{", "cannot read"),
        ("[]", "neither a Hugging Face model nor a timm model"),
        (json.dumps({"model_type": "no-such-type"}), "no-such-type"),
    ],
)
def test_broken_folder_is_named(tmp_path, capsys, config, message):
    if config:
        (tmp_path / "config.json").write_text(config)
    assert main(["export", str(tmp_path), "--out", str(tmp_path / "model.pt2")]) == 2
    error = capsys.readouterr().err.partition("error: ")[2]
    assert message in error and str(tmp_path) in error
    assert not (tmp_path / "model.pt2").exists()
