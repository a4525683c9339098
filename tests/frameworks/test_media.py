"""From an exported folder and a sentence, an image or a sound, to the framework's own output."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from torchvision import transforms

import application
import architectures
from hookscope.__main__ import main
from hookscope._export.pytorch import companions

MEDIA = Path(__file__).resolve().parents[1] / "fixtures/media"
PICTURE = MEDIA / "image/files/progressive.jpg"


def assert_agrees(source, inputs, expected):
    file = source.parent / "model.pt2"
    assert main(["export", str(source), "--out", str(file)]) == 0
    arrays, _ = application.run_session({"model": str(file), "inputs": inputs}, source.parent)
    assert application.relative_error(arrays["output/0"], expected.detach().numpy()) < 1e-4


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@pytest.fixture
def resnet(source):
    model = timm.create_model("test_resnet").eval()
    timm.models.save_for_hf(model, source, safe_serialization=True)
    return model


def test_sentence(source):
    settings = {**architectures.TEXT, "vocab_size": 400}
    model = transformers.BertModel(transformers.BertConfig(**settings)).eval()
    model.save_pretrained(source)
    shutil.copy(MEDIA / "text/vocab-txt/vocab.txt", source)
    text = "Café 深度 😀 [MASK] fox"
    ids = transformers.AutoTokenizer.from_pretrained(source)(text, return_tensors="pt")
    assert_agrees(source, {"input_ids": {"text": text}}, model(**ids)[0])


def test_image_for_timm(source, resnet):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(resnet))
    expected = resnet(transform(Image.open(PICTURE))[None])
    assert_agrees(source, {"x": {"image": str(PICTURE)}}, expected)
    labels = json.loads((source.parent / "model/config.json").read_text())["id2label"]
    assert labels["1"] == "goldfish, Carassius auratus"


def test_own_image_settings_replace_the_model_s(source, resnet):
    config = timm.data.resolve_model_data_config(resnet)
    side = config["input_size"][-1]
    own = {"resize": side + 40, "crop": side, "mean": [0.1, 0.2, 0.3], "std": 0.25}
    steps = [
        transforms.Resize(own["resize"], transforms.InterpolationMode(config["interpolation"])),
        transforms.CenterCrop(side),
        transforms.ToTensor(),
        transforms.Normalize(own["mean"], own["std"]),
    ]
    expected = resnet(transforms.Compose(steps)(Image.open(PICTURE))[None])
    assert_agrees(source, {"x": {"image": str(PICTURE), **own}}, expected)


def test_image_for_transformers(source):
    config = transformers.ViTConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=2, image_size=32
    )
    model = transformers.ViTModel(config).eval()
    model.save_pretrained(source)
    processor = transformers.ViTImageProcessorPil(size=32)
    processor.save_pretrained(source)
    expected = model(**processor(Image.open(PICTURE), return_tensors="pt"))[0]
    assert_agrees(source, {"pixel_values": {"image": str(PICTURE)}}, expected)


def test_sound(source):
    config = transformers.Wav2Vec2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, conv_dim=[8] * 7
    )
    model = transformers.Wav2Vec2Model(config).eval()
    model.save_pretrained(source)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(source)
    expected = model(torch.from_numpy(np.load(MEDIA / "audio/values.npz")["wav2vec2"]))[0]
    assert_agrees(source, {"input_values": {"audio": str(MEDIA / "audio/chirp.wav")}}, expected)


def test_export_replaces_only_what_an_export_saved(source, resnet):
    config = (source / "config.json").read_text()
    (source / "tokenizer.json").write_text("stale")
    (source / ".exported").write_text("tokenizer.json\n")
    with companions.gathered(resnet, str(source)) as install:
        install(source.with_suffix(".pt2"))
    assert (source / "config.json").read_text() == config
    assert (source / "preprocessor_config.json").exists()
    assert not (source / "tokenizer.json").exists()

    other = source.rename(source.with_name("other"))
    source.mkdir()
    (source / "config.json").write_text("mine")
    with companions.gathered(resnet, str(other)) as install:
        said = install(source.with_suffix(".pt2"))
    assert [file.read_text() for file in source.iterdir()] == ["mine"]
    assert "holds other files" in said
