"""The forward pass beside eager Paddle and its inference engine: FOLDER THREADS ROUNDS REPEAT."""

import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[2] / "frameworks"))

import numpy as np
import paddle
import turns

import paddle_cases
import paddle_networks as networks


def bert():
    layer = networks.Bert(30522, 768, 12, 12)
    layer.positions = paddle.nn.Embedding(512, 768)
    return layer, {"input_ids": networks.tokens(1, 128, 30522)}


def resnet():
    return paddle.vision.models.resnet50(), {"x": networks.noise(1, 3, 224, 224)}


def measure(name, make, folder, threads, rounds, repeat):
    layer, inputs = paddle_cases.built(make)
    paddle_cases.save_layer(layer, inputs, folder / "model")
    np.savez(folder / "inputs.npz", **inputs)
    tensors = [paddle.to_tensor(array) for array in inputs.values()]

    def eager():
        with paddle.no_grad():
            return paddle.utils.flatten(layer(*tensors))[0]

    config = paddle.inference.Config(str(folder / "model.json"), str(folder / "model.pdiparams"))
    config.set_cpu_math_library_num_threads(threads)
    config.disable_glog_info()
    predictor = paddle.inference.create_predictor(config)
    files = {key: {"file": "inputs.npz", "key": key} for key in inputs}
    session = {"model": "model.json", "inputs": files}
    contenders = {
        "ours": turns.of_hookscope(session, folder, eager().numpy(), threads, 2 * repeat),
        "Paddle": turns.of_function(eager, 2 * repeat),
        "Paddle Inference": turns.of_function(lambda: predictor.run(tensors), 2 * repeat),
    }
    best = turns.best_of(contenders, rounds)
    for peer, limit in (("Paddle", 1.0), ("Paddle Inference", None)):
        row = {"measure": f"forward ÷ {peer}", "case": name, "limit": limit}
        print(json.dumps({**row, "ours": best["ours"], "theirs": best[peer]}))


if __name__ == "__main__":
    for name, make in {"bert-1x128": bert, "resnet50-1": resnet}.items():
        with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
            measure(name, make, Path(scratch), *map(int, sys.argv[2:]))
