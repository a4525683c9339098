"""Two more of Paddle's answers for a ReLU network, which tell rounding from a fault.

A ReLU whose input rounds to the other side of zero moves a gradient by a finite step, in any
float32 implementation. check_paddle.py runs this under the Paddle that wrote the case.
"""

import itertools
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "frameworks"))

import numpy as np
import paddle

import paddle_cases
import paddle_networks


def save_answers(layer, inputs, file):
    np.savez(file, **paddle_cases.eager_answers(layer, inputs, paddle_cases.some_weights(layer))[0])


def main(group, name, folder):
    """`folder` has the application's tensors.npz, with each ReLU's output."""
    folder = Path(folder)
    make = paddle_networks.GROUPS[group][name]
    layer, inputs = paddle_cases.built(make)
    layer.to(dtype="float64")
    save_answers(layer, {n: a.astype("float64") for n, a in inputs.items()}, folder / "float64.npz")

    layer, inputs = paddle_cases.built(make)
    captured = np.load(folder / "tensors.npz")
    passed = (captured[f"relu/op:relu_{i}/0/output.0"] > 0 for i in itertools.count())
    paddle.nn.functional.relu = lambda x, *_, **__: x * paddle.to_tensor(next(passed), "float32")
    save_answers(layer, inputs, folder / "same-signs.npz")


if __name__ == "__main__":
    main(*sys.argv[1:])
