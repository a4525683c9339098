"""Decode steps and --set, on tiny random models, against PyTorch's own generation."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from torch import nn

import application
import architectures
import hookscope
from exported_file import ExportedFile
from hookscope.__main__ import main

TOKENS = 8
_TEXT = {**architectures.TEXT, "initializer_range": 0.6}
_LLAMA = {**_TEXT, "num_key_value_heads": 1, "head_dim": 8}
_T5 = {"vocab_size": 40, "d_model": 16, "d_kv": 8, "d_ff": 24, "num_layers": 1, "num_heads": 2}
MODELS = {
    "gpt2": ("GPT2LMHeadModel", {k: v for k, v in _TEXT.items() if k != "intermediate_size"}),
    "llama": ("LlamaForCausalLM", {**_LLAMA, "num_hidden_layers": 2}),
    "sliding-window": ("MistralForCausalLM", {**_LLAMA, "sliding_window": 4}),
    "t5": (
        "T5ForConditionalGeneration",
        {**_T5, "decoder_start_token_id": 0, "initializer_factor": 3.0},
    ),
}


def tiny(name):
    torch.manual_seed(0)
    model, _ = architectures.hugging_face(MODELS[name][0], **MODELS[name][1])
    return model


def generated(file, prompt, name="input_ids", **session):
    """The tokens, and the last step's logits."""
    session |= {"model": file.name, "inputs": {name: {"values": [prompt]}}}
    session["generate"] = {"tokens": TOKENS, "stop_at_end": False}
    arrays, report = application.run_session(session, file.parent)
    return report["generated"]["tokens"], arrays["output/0"][0, -1]


def greedy(model, prompt):
    ids = torch.tensor([prompt])
    result = model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        max_new_tokens=TOKENS,
        do_sample=False,
        eos_token_id=None,
        use_cache=True,
        return_dict_in_generate=True,
        output_logits=True,
    )
    return result.sequences[0, -TOKENS:].tolist(), result.logits[-1][0].numpy()


@pytest.mark.parametrize("name", MODELS)
def test_greedy_generation_gives_pytorchs_tokens(tmp_path, name):
    model, file = tiny(name), tmp_path / "step.pt2"
    hookscope.export_decode_step(model, file)
    assert "forward" not in vars(model)
    for prompt in ([7], [5, 9, 30, 4, 17, 11]):
        (tokens, logits), expected = generated(file, prompt), greedy(model, prompt)
        assert tokens == expected[0]
        assert application.relative_error(logits, expected[1]) < 1e-4


class RunningSum(nn.Module):
    """Its cache grows along another axis than a transformer's."""

    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(20, 8), nn.Linear(8, 20)

    def forward(self, ids, past=None):
        seen = self.embed(ids) if past is None else torch.cat([past, self.embed(ids)], 1)
        return self.head(seen.cumsum(1).sin()), seen


@pytest.mark.parametrize("past", [None, torch.zeros(1, 0, 8)], ids=["no cache", "own cache"])
def test_a_model_of_ones_own(tmp_path, past):
    torch.manual_seed(0)
    model, text = RunningSum().eval(), [3, 14, 15]
    hookscope.export_decode_step(model, tmp_path / "own.pt2", past=past)
    tokens, _ = generated(tmp_path / "own.pt2", text, "ids")
    for _ in range(TOKENS):
        text.append(model(torch.tensor([text]))[0][0, -1].argmax().item())
    assert tokens == text[3:]


def test_models_without_a_key_value_cache_are_refused(tmp_path):
    bert, _ = architectures.hugging_face("BertModel", **architectures.TEXT)
    with pytest.raises(hookscope.ExportError, match="does not generate text"):
        hookscope.export_decode_step(bert, tmp_path / "model.pt2")
    config = transformers.MambaConfig(vocab_size=40, hidden_size=16, num_hidden_layers=1)
    with pytest.raises(hookscope.ExportError, match="key-value cache"):
        hookscope.export_decode_step(transformers.MambaForCausalLM(config).eval(), tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_the_commands_that_the_window_runs(tmp_path):
    """As a process, from a folder whose name looks like an option."""
    tiny("gpt2").save_pretrained(tmp_path / "-tiny")
    environment = {**os.environ, "PYTHONPATH": str(Path(hookscope.__file__).parents[1])}

    def run(*arguments):
        command = [sys.executable, "-m", "hookscope", *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    assert f"torch {torch.__version__.partition('+')[0]}" in run("check")
    setting = "transformer.h.*.attn.use_cache=False"
    said = run("export", "--out=out/step.pt2", "--decode", f"--set={setting}", "--", "-tiny")
    assert "[1/5] " in said and "[5/5] " in said
    manifest = ExportedFile(tmp_path / "out/step.pt2").manifest
    assert manifest["origin"]["folder"] == "../-tiny" and manifest["origin"]["set"] == [setting]
    assert manifest["decode"]["end_tokens"] == [2] and manifest["notes"] == []
    assert str(tmp_path) not in json.dumps(manifest)


class Scaled(nn.Module):
    def forward(self, x, scale=2.0, shift=None):
        return x * scale + (shift or 0)


class ScaledThrice(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Scaled() for _ in range(3))

    def forward(self, x, negate=False):
        y = self.layers[2](self.layers[1](self.layers[0](x, scale=3.0), 5.0))
        return -y if negate else y


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"layers.*.scale": 0.5}, 0.125),
        ({"layers.1.1": 1.0, "class:Scaled.shift": 1, "negate": True}, -11),
    ],
)
def test_set_kwargs_bakes_other_values_in(tmp_path, values, expected):
    model, x = ScaledThrice(), torch.ones(2)
    assert hookscope.export(model, tmp_path / "m.pt2", (x,), set_kwargs=values) == []
    arrays, _ = application.run_session({"model": "m.pt2"}, tmp_path)
    np.testing.assert_array_equal(arrays["output/0"], [expected] * 2)
    assert model(x).tolist() == [30, 30]


@pytest.mark.parametrize(
    ("target", "message"),
    [("layer.0.scale", 'Did you mean "layers.0"'), ("layers.0.scal", 'Did you mean "scale"')],
)
def test_a_mistyped_target_suggests_the_nearest(tmp_path, target, message):
    with pytest.raises(hookscope.ExportError, match=message):
        hookscope.export(ScaledThrice(), tmp_path / "m.pt2", torch.ones(2), set_kwargs={target: 1})


@pytest.mark.parametrize("setting", ["a.b=open('ran', 'w')", "a.b=1+x", "a.b=", "a.b", "a.=1"])
def test_a_setting_is_only_ever_a_literal(tmp_path, monkeypatch, capsys, setting):
    monkeypatch.chdir(tmp_path)
    assert main(["export", ".", "--out", "model.pt2", "--set", setting]) == 2
    assert f"cannot set {setting}" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
