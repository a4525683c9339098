"""The probe among PyTorch's other machinery."""

import functools
import weakref
from contextlib import nullcontext
from pathlib import Path

import generate
import numpy as np
import pytest
import tomlkit
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts
from train_torch import Net
from transformers import BertConfig, BertForSequenceClassification

import hookscope
from application import run_command
from hookscope._probe.torch_arrays import TorchArrays, fused_norms
from live_support import Side, events_of, hook, recorded, row_of, session_of

pytestmark = pytest.mark.usefixtures("private_folders")
TORCH = Side("torch")
RECORD = "run.hookrec"


def fields(kind):
    return [message.fields for message in recorded(RECORD, kind)]


def test_each_generated_token_is_a_step():
    model = generate.tiny_gpt2()
    expected = generate.generate(model)
    force = hook("forward", "lm_head", when="step == 7", edit="output[..., 42] = 1e4")
    with hookscope.attach(model, session_of(force), RECORD):
        assert generate.generate(model) == expected
        assert generate.generate(model) == [*expected[:3], 42]
    assert [step["step"] for step in fields("step")] == list(range(2 * generate.TOKENS))
    assert not fields("note")


def test_the_casts_are_those_that_autocast_made():
    def losses(model):
        with torch.no_grad():
            model.stem.weight[0, 0] = 1e-9
        with torch.autocast("cpu", torch.float16, cache_enabled=False):
            return TORCH.train(model, 3)

    expected, model = losses(TORCH.model()), TORCH.model()
    with hookscope.attach(model, record=RECORD):
        assert losses(model) == expected
    first, second, _ = recorded(RECORD, "step")
    casts = {cast["value"]: cast for cast in events_of(first, "cast")}
    weight = casts["stem.weight"]
    assert [weight[k] for k in ("op", "from", "to", "flushed")] == [
        "linear",
        "float32",
        "float16",
        1,
    ]
    assert {name for name, _ in model.named_parameters()} <= set(casts)
    assert (
        second.fields["tensors"][events_of(second, "call")[0]["output"]["tensor"]]["dtype"]
        == "float16"
    )


@pytest.mark.parametrize(("spoilt_steps", "fault_step"), [({1}, None), (set(range(9)), 3)])
def test_a_loss_scaler_may_skip_a_step_but_not_all(spoilt_steps, fault_step):
    model, scaler = Net(exportable=False), torch.amp.GradScaler("cpu", init_scale=8)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    spoil = hook("gradient", "stem", when=f"step in {sorted(spoilt_steps)}", edit="grad = inf")
    with hookscope.attach(model, session_of(spoil), RECORD):
        for step in range(5):
            optimizer.zero_grad()
            loss = model(*TORCH.batch(step))["loss"]
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
    assert [step["skipped"] for step in fields("step")] == [i in spoilt_steps for i in range(5)]
    assert fields("step")[-1]["loss"] == loss.item()
    assert [fault["step"] for fault in fields("fault")] == ([fault_step] if fault_step else [])
    for saved in fields("snapshot"):
        assert "session" not in saved
        assert "needs the value of a tensor" in saved["export_error"]
        np.testing.assert_array_equal(np.load(saved["inputs"])["x"], TORCH.batch(fault_step)[0])


class Root(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(4, 4, bias=False), nn.Linear(4, 2)

    def forward(self, x):
        return self.last(self.first(x).square().sqrt())


def test_a_gradient_fault_is_replayed_although_the_loss_is_outside_the_model():
    model, x = Root(), torch.ones(3, 4)
    x[1] = 0
    with hookscope.attach(model, record=RECORD):
        loss = nn.functional.cross_entropy(model(x), torch.tensor([0, 1, 1]))
        loss.backward()
    assert fields("step")[0]["loss"] == loss.item()
    assert "first.weight" in fields("fault")[0]["message"]
    session = fields("snapshot")[0]["session"]
    assert tomlkit.loads(Path(session).read_text())["backward"]["loss"].startswith(
        "sum(outputs[0] *"
    )
    run_command("run", session, "--out", "replay")
    with np.load("replay/tensors.npz") as replay:
        assert np.isnan(replay["grad/first.weight"]).any()
        np.testing.assert_allclose(replay["grad/last.weight"], model.last.weight.grad, 1e-4, 1e-7)


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_checkpointing_repeats_edits_but_not_captures(is_reentrant):
    class Checkpointed(nn.Sequential):
        def forward(self, x):
            x = self[0](x)
            return self[2](
                checkpoint(self[1], x, use_reentrant=is_reentrant) if saves else self[1](x)
            )

    hooks = hook("forward", "1.0", edit="output = tanh(output)"), hook("gradient", "1.0", "g")
    seen = []
    for saves in (False, True):  # noqa: B007
        torch.manual_seed(0)
        model = Checkpointed(
            nn.Linear(4, 4), nn.Sequential(nn.Linear(4, 4), nn.GELU()), nn.Linear(4, 1)
        )
        with hookscope.attach(model, session_of(*hooks), RECORD):
            model(TORCH.batch(0)[0]).sum().backward()
        (step,) = recorded(RECORD, "step")
        captured = [row_of(step, e["captures"][0]["tensor"]) for e in events_of(step, "hook")]
        seen.append((captured, len(events_of(step, "call")), model[0].weight.grad.tolist()))
    assert len(seen[0][0]) == 2
    assert seen[0] == seen[1]


@pytest.mark.parametrize("attaches_first", [False, True])
def test_a_compiled_model_stays_one_graph_and_still_has_steps(attaches_first):
    graphs = []
    torch.compiler.reset()
    expected, model = TORCH.train(TORCH.model(), 3), TORCH.model()
    compiled = torch.compile(model, backend=lambda g, _: graphs.append(g) or g, fullgraph=True)
    with hookscope.attach(model if attaches_first else compiled, record=RECORD):
        assert TORCH.train(compiled, 3) == expected
    assert len(graphs) == 1
    assert [step["loss"] for step in fields("step")] == expected
    (note,) = fields("note")
    assert "compiled" in note["message"]
    with pytest.raises(hookscope.SessionError, match="inside compiled code"):
        hookscope.attach(compiled, session_of(hook("forward", "stem")))


def test_one_backward_pass_over_two_calls_gives_each_its_gradients():
    model = TORCH.model()
    with hookscope.attach(model, record=RECORD):
        sum(model(*TORCH.batch(step))["loss"] for step in range(2)).backward()
        nn.Linear(1, 1)(torch.ones(1)).backward()
    steps = recorded(RECORD, "step")
    told = [
        (m.fields["step"], "supplement" in m.fields, bool(events_of(m, "gradient"))) for m in steps
    ]
    assert told == [(0, False, False), (0, True, True), (1, False, True)]


def test_a_failed_call_shows_its_arguments_and_raises_as_ever():
    model = TORCH.model()
    with hookscope.attach(model, session_of(hook("forward", "stem", always_call=True)), RECORD):
        with pytest.raises(RuntimeError, match="shapes"):
            model(torch.ones(2, 5), None)
        TORCH.train(model, 1)
    slots = [events_of(step, "hook")[0]["captures"][0]["slot"] for step in recorded(RECORD, "step")]
    assert slots == ["args.0", "output.0"]


def test_forked_workers_and_saved_models_are_not_the_job():
    model = TORCH.model()

    def collate(rows):
        return model(*TORCH.batch(rows[0]))["loss"].item()

    with hookscope.attach(model, record=RECORD) as probe:
        loader = torch.utils.data.DataLoader(
            range(2), num_workers=1, collate_fn=collate, multiprocessing_context="fork"
        )
        losses = list(loader)
        torch.save(model, "whole.pt")
        assert TORCH.train(torch.load("whole.pt", weights_only=False), 1) == losses[:1]
        with torch.inference_mode():
            model(*TORCH.batch(0))
        assert probe.socket.exists()
    assert [message.type for message in recorded(RECORD)] == ["hello", "hooks", "step", "bye"]


def test_bert_with_dropout_autocast_and_checkpointing_trains_the_same_through_a_fault():
    def losses(attach):
        torch.manual_seed(0)
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
        model = BertForSequenceClassification(
            BertConfig(vocab_size=50, num_hidden_layers=1, **sizes)
        ).train()
        model.gradient_checkpointing_enable()
        optimizer, curve = torch.optim.AdamW(model.parameters()), []
        with attach(model):
            for step in range(4):
                with torch.autocast("cpu"):
                    loss = model(torch.randint(50, (2, 5)), labels=torch.tensor([0, 1])).loss
                optimizer.zero_grad()
                (loss * (torch.inf if step == 1 else 1)).backward()
                if step != 1:
                    optimizer.step()
                curve.append(loss.item())
        return curve

    assert losses(lambda model: hookscope.attach(model, record=RECORD)) == losses(nullcontext)
    assert not fields("note")
    assert len(fields("step")) == 4
    session = tomlkit.loads(Path(fields("snapshot")[0]["session"]).read_text())
    assert session["precision"] == {"policy": "torch-cpu", "dtype": "bfloat16"}


def test_selective_checkpointing_does_not_take_the_probes_ops_for_the_models():
    class Selective(nn.Sequential):
        def forward(self, x):
            saving = functools.partial(
                create_selective_checkpoint_contexts, [torch.ops.aten.abs.default]
            )
            return checkpoint(self.body, x, use_reentrant=False, context_fn=saving)

        def body(self, x):
            return self[1]((self[0](x) + 1).abs()).square().sum()

    def gradient(attach):
        torch.manual_seed(0)
        model = Selective(nn.Linear(4, 4), nn.Linear(4, 1))
        with attach(model):
            model(torch.randn(3, 4)).backward()
        return model[1].weight.grad.tolist()

    session = session_of(hook("forward", "0", when="absmax(output) > 0"))
    assert gradient(lambda m: hookscope.attach(m, session, RECORD)) == gradient(nullcontext)
    assert not fields("note")


def test_nothing_is_read_while_a_cuda_graph_is_captured(monkeypatch):
    model = TORCH.model()
    with hookscope.attach(model, record=RECORD):
        with monkeypatch.context() as patch:
            patch.setattr(torch.cuda, "is_initialized", lambda: True)
            patch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
            TORCH.train(model, 2)
        losses = TORCH.train(model, 1)
    assert [step["loss"] for step in fields("step")] == losses


def test_the_gradient_norm_covers_every_kind_of_gradient():
    arrays, gradients = TorchArrays(), [torch.full((5000,), 0.1), torch.ones(3, 2).T, torch.ones(0)]
    gradients += [torch.tensor(2.0).double(), torch.eye(3).to_sparse(), torch.ones(7).bfloat16()]
    total = arrays.total_norm([arrays.gradient_values(gradient) for gradient in gradients])
    assert total.item() == pytest.approx((50 + 6 + 4 + 3 + 7) ** 0.5, 1e-5)
    # The way of an accelerator. The norm is beyond float16.
    assert fused_norms([torch.full((4,), 6e4).half()]).tolist() == [12e4]


def test_a_loss_given_by_keyword_is_known_to_be_scaled():
    model, scaler = TORCH.model(), torch.amp.GradScaler("cpu", init_scale=8)
    with hookscope.attach(model, record=RECORD):
        loss = model(*TORCH.batch(0))["loss"]
        torch.autograd.backward(tensors=scaler.scale(outputs=loss))
    assert [(step["loss"], step["scale"]) for step in fields("step")] == [(loss.item(), 8)]


def test_the_inputs_of_an_inference_step_are_let_go():
    model, x = nn.Linear(4, 1), torch.ones(4)
    alive = weakref.ref(x)
    with hookscope.attach(model), torch.no_grad():
        model(x)
        del x
        assert alive() is None


def test_an_idle_probe_hooks_one_item_of_a_list_and_still_finds_the_fault():
    model = nn.Sequential(*(nn.Linear(2, 2) for _ in range(9)))
    with hookscope.attach(model):
        model(torch.ones(2)).sum().backward()
        assert [name for name, m in model.named_modules() if m._forward_hooks] == ["", "0"]
        model.forward(torch.full((2,), torch.inf)).sum().backward()
    assert Path("hookscope-fault-step1/weights.pt").is_file()


def test_exporting_a_decode_step_is_no_step_and_bakes_in_no_hook():
    model = nn.Embedding(5, 5).eval()
    with hookscope.attach(model, session_of(hook("forward", ".", edit="output = 0")), RECORD):
        assert hookscope.export_decode_step(model, "step.pt2") == []
    assert not fields("step")
