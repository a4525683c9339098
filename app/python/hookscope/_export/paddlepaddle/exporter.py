"""Writing a layer as a PIR program, its weights and Hookscope's side file."""

import contextlib
import dataclasses
import json
import tempfile
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import paddle
import safetensors.numpy

from hookscope._errors import ExportError
from hookscope._export.archive import check_destination, replacing
from hookscope._export.manifest import FORMAT, Note
from hookscope._export.paddlepaddle import failures, program, shapes
from hookscope._export.paddlepaddle.reference import Array, Reference, as_array, run_eagerly
from hookscope._export.paddlepaddle.state import named_weights
from hookscope._export.paddlepaddle.structure import Call
from hookscope._export.paddlepaddle.tracing import Trace, trace

_SUFFIXES = (".json", ".pdiparams", ".hookscope.zip")
_TOLERANCE = 1e-4


@dataclasses.dataclass
class _Exported:
    trace: Trace
    outline: program.Outline
    notes: list[Note]

    def program_bytes(self) -> bytes:
        return json.dumps(self.trace.document, separators=(",", ":")).encode()

    def write_pair(self, program_path: Path, weights_path: Path) -> None:
        program_path.write_bytes(self.program_bytes())
        weights_path.write_bytes(b"")
        if names := sorted(self.trace.weights):
            tensors = [self.trace.weights[name].contiguous() for name in names]
            dense = [tensor.get_tensor() for tensor in tensors]
            paddle.core.save_combine_func(dense, names, str(weights_path), True, False, False)


def _destinations(path: Path) -> list[Path]:
    """`path` is the program, or the prefix that `paddle.jit.save` takes."""
    if path.suffix.lower() in (".pdmodel", ".pt2", ".onnx", ".pdparams"):
        raise ExportError(
            f"cannot write {path}: a Paddle layer is saved as a PIR program. "
            f"Name it {path.with_suffix('.json').name}."
        )
    check_destination(path)
    stem = path.stem if path.suffix.lower() in _SUFFIXES else path.name
    destinations = [path.with_name(stem + suffix) for suffix in _SUFFIXES]
    for destination in destinations:
        check_destination(destination)
    return destinations


def _run_in_paddle(exported: _Exported, feed: dict[str, Any]) -> list[Array]:
    with tempfile.TemporaryDirectory() as folder:
        exported.write_pair(Path(folder, "model.json"), Path(folder, "model.pdiparams"))
        with (
            paddle.base.framework._dygraph_guard(None),
            paddle.static.scope_guard(paddle.static.Scope()),
        ):
            executor = paddle.static.Executor()
            loaded, _, outputs = paddle.static.load_inference_model(f"{folder}/model", executor)
            return list(executor.run(loaded, feed=feed, fetch_list=outputs))


def _disagreement(exported: _Exported, feed: dict[str, Any], reference: Reference) -> str:
    """How the saved program, run by Paddle, differs from the eager layer, or nothing."""
    if not reference.outputs or reference.random:
        return ""
    try:
        outputs = _run_in_paddle(exported, feed)
    except Exception as error:
        return f"Paddle cannot run the saved program. {failures.cause(error)}"
    if [o.shape for o in outputs] != [o.shape for o in reference.outputs]:
        return "The saved program's outputs have other shapes than the eager layer's."
    for index, (saved, eager) in enumerate(zip(outputs, reference.outputs, strict=True)):
        if saved.dtype != eager.dtype:  # bfloat16, which arrives as its bits.
            continue
        saved, eager = saved.astype(np.float64), eager.astype(np.float64)
        limit = _TOLERANCE * np.abs(eager[np.isfinite(eager)]).max(initial=0)
        if not np.allclose(saved, eager, rtol=0, atol=limit, equal_nan=True):
            return f"The saved program, run by Paddle, gives another output {index} than the layer."
    return ""


def _most_general(model: Any, call: Call, names: list[str], reference: Reference) -> _Exported:
    """The first trace that gives the eager answer, or else the last one that there is."""
    feed = {name: tensor.numpy() for name, tensor in zip(names, call.tensors(), strict=True)}
    found: _Exported | None = None
    obstacle = difference = ""
    plans = list(shapes.plans(model, call.tensors()))
    for plan in plans:
        try:
            traced = trace(model, call, names, plan)
        except Exception as error:
            if plan is plans[-1] and found is None:
                raise failures.export_error(model, error, is_eager=False) from error
            obstacle = obstacle or failures.located_cause(error)
            continue
        found = _Exported(traced, *program.finish(traced))
        if obstacle:
            sizes = ", ".join(f"{n} {shape}" for n, shape in zip(names, plan, strict=True))
            text = f"Some input sizes are fixed at the example's: {sizes}. {obstacle}"
            found.notes.append(Note("static-shape", "", text))
        if not (difference := _disagreement(found, feed, reference)):
            break
        obstacle = obstacle or difference
    assert found is not None
    if difference:
        found.notes = [note for note in found.notes if note.kind != "static-shape"]
        found.notes.append(Note("trace-differs", "", difference))
    return found


def _reference(model: Any, call: Call, names: list[str]) -> Reference:
    try:
        reference = run_eagerly(model, call, names)
    except Exception as error:
        if not failures.lacks_kernel(error):
            raise failures.export_error(model, error, is_eager=True) from error
        text = (
            "This build of Paddle cannot run the layer, so there are no answers to check against."
        )
        return Reference(notes=[Note("no-reference", "", f"{text} {failures.cause(error)}")])
    if not reference.outputs:
        raise ExportError(
            f"cannot export {type(model).__name__}: it returns no tensor. "
            "Return tensors, alone or in tuples, lists, dicts and dataclasses."
        )
    return reference


def _refuse_collectives(model: Any) -> None:
    """A collective made by one rank alone would pair with the wrong call of the others."""
    is_distributed = paddle.distributed.get_world_size() > 1
    for path, layer in model.named_sublayers(include_self=True) if is_distributed else ():
        is_syncing = isinstance(layer, paddle.nn.SyncBatchNorm) and layer.training
        if is_syncing or type(layer).__module__.startswith("paddle.distributed."):
            raise ExportError(
                f"{path or 'the model'} is a {type(layer).__name__}, which talks to other ranks. "
                "Export the model from a process of its own."
            )


def _hook_notes(model: Any) -> list[Note]:
    text = "Its forward hooks became ops of the program."
    return [
        Note("hooks-baked", path, text)
        for path, layer in model.named_sublayers(include_self=True)
        if layer._forward_pre_hooks or layer._forward_post_hooks
    ]


def _weights(model: Any, traced: Trace) -> dict[str, dict[str, Any]]:
    weights: dict[str, dict[str, Any]] = {}
    for name, tensor, role in named_weights(model):
        if tensor.name in traced.weights:
            weights.setdefault(tensor.name, {"names": [], "role": role})["names"].append(name)
    for name in sorted(traced.weights):
        weights.setdefault(name, {"names": [name], "role": "constant"})
    return weights


def _write_side_file(path: Path, manifest: dict[str, Any], arrays: dict[str, Array]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        text = json.dumps(manifest, separators=(",", ":"), allow_nan=False)
        archive.writestr(zipfile.ZipInfo("hookscope/manifest.json"), text)
        tensors = safetensors.numpy.save(arrays)
        archive.writestr(zipfile.ZipInfo("hookscope/tensors.safetensors"), tensors)


def export_layer(
    model: Any, path: Path, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> list[Note]:
    destinations = _destinations(path)
    if not paddle.in_dynamic_mode() or not paddle.framework.use_pir_api():
        raise ExportError(
            "export needs Paddle 3 in eager mode, with PIR on. "
            "Call paddle.disable_static(), and leave FLAGS_enable_pir_api unset."
        )
    while isinstance(model, paddle.DataParallel):
        model = model._layers
    _refuse_collectives(model)
    call = Call(args, kwargs)
    names = call.tensor_names(getattr(model.forward, "dygraph_function", model.forward))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Paddle's advice on to_static, once for each attempt.
        reference = _reference(model, call, names)
        exported = _most_general(model, call, names, reference)

    notes = reference.notes + exported.notes + _hook_notes(model)
    layers = dict(model.named_sublayers(include_self=True))
    manifest = {
        "format": FORMAT,
        "framework": f"Paddle {paddle.__version__}",
        "training": any(layer.training for layer in layers.values()),
        "random": reference.random,
        "classes": {name: type(layer).__name__ for name, layer in layers.items()},
        "notes": [dataclasses.asdict(note) for note in notes],
        "program_crc32": zlib.crc32(exported.program_bytes()),
        "weights": _weights(model, exported.trace),
        **dataclasses.asdict(exported.outline),
    }
    inputs = {f"input/{n}": as_array(t) for n, t in zip(names, call.tensors(), strict=True)}
    with contextlib.ExitStack() as stack:
        program_path, weights_path, side_path = map(
            stack.enter_context, map(replacing, destinations)
        )
        exported.write_pair(program_path, weights_path)
        _write_side_file(side_path, manifest, inputs | reference.arrays)
    return notes
