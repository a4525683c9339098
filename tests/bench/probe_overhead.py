"""What watching costs a training step of BERT-base, beside hand-written hooks and TorchLens.

    python tests/bench/probe_overhead.py [--rounds 8] [--batch 8] [--length 128] [--device cuda]

The ways take turns, a step each, on one model with random weights, and each step is compared with
the plain one of its round. Exits with 1 if a target is missed. Needs torchlens 2.36.

With --direct it times the probe's own functions instead, in CPU time, and divides by the rest of
the same step. That holds on a busy machine, but leaves out PyTorch's cost of calling a hook and
the probe's effect on caches. --tiny trains 500 layers of 16 features, the probe's worst case.
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import torch
from transformers import BertConfig, BertForSequenceClassification

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "app/python"))
import hookscope
from hookscope._probe.watcher import Watcher

NO_HOOKS, EVERY_MODULE = "Hookscope, no hooks", "Hookscope, every module"
TARGETS = {NO_HOOKS: 0.01, EVERY_MODULE: 0.10}


class Tiny(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(16, 16) for _ in range(500))

    def forward(self, x):
        for layer in self.layers:
            x = x + 0.01 * layer(x)
        return {"loss": x.square().mean()}


def describe(tensor):
    x = tensor.detach().float()
    numbers = [x.min(), x.max(), x.mean(), x.std(correction=0)]
    numbers += [x.isnan().sum(), x.isinf().sum(), (x == 0).sum()]
    return [number.item() for number in numbers]


@contextlib.contextmanager
def by_hand(model):
    """The same outputs and gradients, measured as a user would."""
    rows = []

    def on_output(module, args, output):
        for tensor in torch.utils._pytree.tree_leaves(output):
            if isinstance(tensor, torch.Tensor):
                rows.append(describe(tensor))
                if tensor.requires_grad:
                    tensor.register_hook(lambda gradient: rows.append(describe(gradient)))

    with contextlib.ExitStack() as handles:
        for module in model.modules():
            handles.enter_context(module.register_forward_hook(on_output))
        yield


def torchlens_forward(model, batch):
    """TorchLens keeps each op's output and gradient. It is not asked for their statistics."""
    import torchlens

    capture = torchlens.options.CaptureOptions(save_grads=True, backward_ready=True)
    losses = []
    with model.register_forward_hook(lambda _, args, output: losses.append(output["loss"])):
        log = torchlens.trace(model, [], batch, capture=capture)
    return losses[0], log


@contextlib.contextmanager
def timing_the_probe():
    """Yields a list that gets the CPU seconds of each call that the job makes into the probe."""
    spent = []

    def timed(method):
        def call(*args):
            start = time.process_time()
            result = method(*args)
            spent.append(time.process_time() - start)
            return result

        return call

    with contextlib.ExitStack() as stack:
        for name in ("enter", "leave", "before_backward", "after_backward", "_gradient"):
            stack.enter_context(mock.patch.object(Watcher, name, timed(getattr(Watcher, name))))
        yield spent


def direct_shares(attach, timed_step, rounds):
    seconds, shares = [], []
    with timing_the_probe() as spent, attach():
        for _ in range(rounds + 1):
            spent.clear()
            seconds.append(timed_step())
            shares.append(sum(spent) / (seconds[-1] - sum(spent)))
    return seconds[1:], shares[1:]  # The first step puts the hooks on.


def model_and_batch(options):
    torch.manual_seed(0)
    if options.tiny:
        return Tiny(), {"x": torch.randn(options.batch, 16)}
    config = BertConfig(num_hidden_layers=options.layers)
    return BertForSequenceClassification(config), {
        "input_ids": torch.randint(config.vocab_size, (options.batch, options.length)),
        "labels": torch.randint(2, (options.batch,)),
    }


def print_row(name, times, shares):
    """Whether the row misses its target."""
    overhead, target = statistics.median(shares), TARGETS.get(name)
    print(
        f"{name:26}{statistics.median(times):8.3f} s {overhead:+8.1%}"
        f"  ({min(shares):+.1%} to {max(shares):+.1%})"
        + (f"  target {target:.0%}" if target else "")
    )
    return target is not None and overhead > target


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"rounds": 8, "batch": 8, "length": 128, "layers": 12}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not quiet")
    parser.add_argument("--no-torchlens", action="store_true")
    parser.add_argument("--direct", action="store_true")
    parser.add_argument("--tiny", action="store_true")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time or options.direct else time.perf_counter

    model, batch = model_and_batch(options)
    model.to(options.device).train()
    batch = {name: tensor.to(options.device) for name, tensor in batch.items()}
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5)

    def timed_step(forward=lambda: (model(**batch)["loss"], None)):
        start = clock()
        optimizer.zero_grad()
        loss, _ = forward()
        loss.backward()
        optimizer.step()
        if options.device != "cpu":
            torch.accelerator.synchronize()
        return clock() - start

    with tempfile.TemporaryDirectory() as folder:
        ways = {
            "plain": contextlib.nullcontext,
            NO_HOOKS: lambda: hookscope.attach(model),
            EVERY_MODULE: lambda: hookscope.attach(model, record=f"{folder}/run.hookrec"),
            "hand-written hooks": lambda: by_hand(model),
        }
        if options.direct:
            rows = {name: direct_shares(ways[name], timed_step, options.rounds) for name in TARGETS}
            return int(sum(print_row(name, *row) for name, row in rows.items()) > 0)
        seconds = {name: [] for name in ways}
        timed_step()
        for turn in range(options.rounds):
            names = list(ways)
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                with ways[name]():
                    seconds[name].append(timed_step())
    if not options.no_torchlens:  # Last, since it leaves PyTorch's functions wrapped.
        steps = [timed_step(lambda: torchlens_forward(model, batch)) for _ in range(3)]
        seconds["TorchLens"] = steps[1:]

    missed = False
    for name, times in seconds.items():
        shares = [own / plain - 1 for own, plain in zip(times, seconds["plain"], strict=False)]
        missed |= print_row(name, times, shares)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
