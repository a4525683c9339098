"""The forward and backward passes, statistics and float16."""

import functools
import tempfile
from pathlib import Path

import cases
import onnxruntime
import torch
import turns
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import application

# What is measured, the two contenders, and the target.
RATIOS = {
    "forward": [
        ("forward ÷ PyTorch", "plain", "torch", 0.85),
        ("forward ÷ ONNX Runtime", "plain", "onnxruntime", 1.15),
    ],
    "backward": [("forward and backward ÷ PyTorch", "backward", "torch backward", 1.0)],
    "statistics": [
        ("statistics ÷ plain run", "statistics", "plain", 1.10),
        ("statistics ÷ PyTorch with hooks", "statistics", "torch statistics", 0.6),
    ],
    "float16": [("float16 ÷ float32", "float16", "plain", 1.25)],
}
ROWS = tuple(RATIOS)


def summary(tensor):
    """What a capture holds, for a tensor whose values are all finite."""
    x = tensor.detach()
    exponents = x.view(torch.int32).bitwise_right_shift(23).bitwise_and_(255)
    return (
        *torch.aminmax(x),
        *torch.std_mean(x, correction=0),
        x.isnan().count_nonzero(),
        x.isinf().count_nonzero(),
        x.count_nonzero(),
        torch.bincount(exponents.flatten(), minlength=256),
    )


class Statistics(TorchDispatchMode):
    """A hook on every op. Views and weights are left out, which Hookscope also reads once."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        for leaf in () if op.is_view else tree_leaves(result):
            if isinstance(leaf, torch.Tensor) and leaf.dtype == torch.float32 and leaf.numel():
                summary(leaf)
        return result


def _peers(case, threads):
    def forward():
        with torch.inference_mode():
            case.first_output()

    def backward():
        case.model.zero_grad()
        case.first_output().square().sum().backward()

    def statistics():
        with torch.no_grad(), Statistics():
            case.first_output()

    @functools.cache
    def runtime():
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        # Or its idle threads would take cores from the next contender.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(case.onnx_file(), settings)

    def onnx():
        runtime().run(None, {x.name: case.inputs[x.name].numpy() for x in runtime().get_inputs()})

    return {
        "torch": forward,
        "torch backward": backward,
        "torch statistics": statistics,
        "onnxruntime": onnx,
    }


def _own_turns(case, folder, options, repeat):
    with torch.no_grad():
        expected = case.first_output().numpy()
    plain = {"model": str(case.file), "inputs": application.input_file(case.inputs, folder)}
    weights = [name for name, _ in case.model.named_parameters()]
    changes = {
        "plain": {},
        "backward": {"backward": {"loss": "sum(outputs[0] ** 2)", "keep": weights}},
        "statistics": turns.STATISTICS,
        "float16": {"precision": {"policy": "torch-cuda", "dtype": "float16"}},
    }
    return {
        name: turns.of_hookscope(
            {**plain, **change},
            folder,
            expected,
            options.threads,
            repeat,
            limit=2e-2 if name == "float16" else 1e-4,
        )
        for name, change in changes.items()
    }


def _repeats(case, options):
    """A pass of milliseconds needs more tries to meet a quiet moment."""
    return options.repeat * {"lstm-1000": 10, "resnet50-1": 3, "bert-1x128": 2}.get(case.name, 1)


def measure(table, case, options):
    ratios = [ratio for row in options.rows for ratio in RATIOS.get(row, ())]
    needed = {name for _, ours, theirs, _ in ratios for name in (ours, theirs)}
    repeat = _repeats(case, options)
    with tempfile.TemporaryDirectory() as scratch:
        contenders = _own_turns(case, Path(scratch), options, repeat)
        for name, work in _peers(case, options.threads).items():
            contenders[name] = turns.of_function(work, repeat)
        best = turns.best_of({n: t for n, t in contenders.items() if n in needed}, options.rounds)
    for label, ours, theirs, limit in ratios:
        table.add(label, case.name, best[ours], best[theirs], limit)


def beside_torchlens(table, case, options):
    """TorchLens keeps each op's output. It is not asked for their statistics."""
    import torchlens

    def trace():
        with torch.no_grad():
            torchlens.trace(
                cases.Positional(case.model, list(case.inputs)), [*case.inputs.values()]
            )

    with tempfile.TemporaryDirectory() as scratch:
        ours = _own_turns(case, Path(scratch), options, options.repeat)["statistics"]
        best = turns.best_of({"ours": ours, "theirs": turns.of_function(trace, 2)}, 1)
    table.add("statistics ÷ TorchLens", case.name, best["ours"], best["theirs"])
