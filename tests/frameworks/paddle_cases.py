"""Saves Paddle models as cases: a program, a session, and real Paddle's answers in expected.npz.

    python tests/frameworks/paddle_cases.py FOLDER GROUP [NAME ...]

Paddle 3 writes PIR programs and Paddle 2.6 legacy ones, so this runs under both.
"""

import json
import sys
from pathlib import Path

import numpy as np
import paddle
from paddle.static import InputSpec

import paddle_networks
import paddle_op_list

IS_LEGACY = int(paddle.__version__.split(".")[0]) < 3
PROGRAM = ".pdmodel" if IS_LEGACY else ".json"


def _sum_text(terms):
    """In halves where it is long, since expressions may not nest deeply."""
    if len(terms) <= 8:
        return " + ".join(terms)
    return f"({_sum_text(terms[::2])}) + ({_sum_text(terms[1::2])})"


def weighted_loss(outputs):
    """A session's text for a loss over the float outputs, and its value. No gradient is uniform."""
    terms = [
        (f"sum(outputs[{i}] * tanh(outputs[{i}] + 0.5))", (y * paddle.tanh(y + 0.5)).sum())
        for i, y in enumerate(outputs)
        if "float" in str(y.dtype).lower() and not y.stop_gradient
    ]
    return _sum_text([text for text, _ in terms]), sum(value for _, value in terms)


def _table(header, values):
    return f"\n{header}\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in values.items())


def write_case(folder, model, inputs, expected, backward=None, hooks=(), hook_calls=None):
    folder.mkdir(parents=True, exist_ok=True)
    text = f'format = 1\nmodel = "{model}"\n\n[inputs]\n'
    text += "".join(f'{name} = {{ file = "inputs.npz", key = "{name}" }}\n' for name in inputs)
    text += "".join(_table("[[hook]]", hook) for hook in hooks)
    text += _table("[backward]", backward) if backward else ""
    (folder / "session.hooks.toml").write_text(text)
    np.savez(folder / "inputs.npz", **inputs)
    np.savez_compressed(
        folder / "expected.npz", **{key: np.asarray(v) for key, v in expected.items()}
    )
    if hook_calls:
        (folder / "case.json").write_text(json.dumps({"hook_calls": hook_calls}, indent=1) + "\n")


def as_tensors(inputs):
    return {n: paddle.to_tensor(a, stop_gradient=a.dtype.kind != "f") for n, a in inputs.items()}


def eager_answers(function, inputs, weights=None):
    """The arrays that tensors.npz must hold, and the session's [backward]."""
    tensors = as_tensors(inputs)
    outputs = paddle.utils.flatten(function(*tensors.values()))
    expected = {f"output/{i}": y.numpy() for i, y in enumerate(outputs)}
    text, loss = weighted_loss(outputs)
    if not text:
        return expected, None
    loss.backward()
    kept = {n: t for n, t in {**tensors, **(weights or {})}.items() if t.grad is not None}
    expected.update({f"grad/{name}": tensor.grad.numpy() for name, tensor in kept.items()})
    return expected, {"loss": text, "keep": list(kept)}


def some_weights(layer):
    """The first, middle and last trained matrix or filter, by its name in a plain file."""
    named = [(n, p) for n, p in layer.named_parameters() if not p.stop_gradient and p.ndim > 1]
    picked = [named[i] for i in (0, len(named) // 2, -1)] if named else []
    # A recurrent layer has each weight under two names, and the file keeps the last.
    dotted = {p.name: name for name, p in layer.state_dict().items()}
    return {dotted[p.name] if IS_LEGACY else p.name: p for _, p in picked}


def save_layer(layer, inputs, prefix):
    """With an open batch size."""
    specs = [InputSpec([None, *a.shape[1:]], str(a.dtype), name) for name, a in inputs.items()]
    paddle.jit.save(layer, str(prefix), specs)


def built(make):
    """The same layer, names and inputs each time."""
    paddle.seed(0)
    with paddle.utils.unique_name.guard():
        layer, inputs = make()
    layer.eval()
    return layer, inputs


def write_network(folder, make):
    layer, inputs = built(make)
    # Paddle's rnn op has a gradient only in training mode, which without dropout is the same.
    for part in layer.sublayers():
        part.training = isinstance(part, paddle.nn.layer.rnn.RNNBase)
    expected, backward = eager_answers(layer, inputs, some_weights(layer))
    layer.eval()
    save_layer(layer, inputs, folder / "model")
    write_case(folder, "model" + PROGRAM, inputs, expected, backward)


def save_function(function, inputs, prefix):
    paddle.enable_static()
    try:
        program = paddle.static.Program()
        with paddle.static.program_guard(program, paddle.static.Program()):
            fed = [paddle.static.data(n, a.shape, str(a.dtype)) for n, a in inputs.items()]
            outputs = paddle.utils.flatten(function(*fed))
        executor = paddle.static.Executor(paddle.CPUPlace())
        paddle.static.save_inference_model(str(prefix), fed, outputs, executor, program=program)
    finally:
        paddle.disable_static()


def write_op(folder, function):
    inputs = paddle_op_list.inputs_of(function)
    expected, backward = eager_answers(function, inputs)
    save_function(function, inputs, folder / "model")
    write_case(folder, "model" + PROGRAM, inputs, expected, backward)


def _subjects(group):
    if group == "ops":
        return write_op, paddle_op_list.for_version(IS_LEGACY)
    networks = paddle_networks.GROUPS[group]
    # A legacy file does not keep the flag.
    return write_network, {
        n: m for n, m in networks.items() if not IS_LEGACY or n != "stop_gradient"
    }


def main(folder, group, *names):
    write, subjects = _subjects(group)
    for name in names or subjects:
        case = Path(folder) / name
        if not (case / "expected.npz").exists():
            try:
                write(case, subjects[name])
            except (
                Exception
            ) as problem:  # The others are still written; this one then fails its check.
                print(f"{name}: Paddle failed: {str(problem).strip()[-400:]}", file=sys.stderr)
                case.mkdir(parents=True, exist_ok=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
