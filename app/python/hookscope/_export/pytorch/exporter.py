"""From a PyTorch module to a `.pt2` file with Hookscope's additions."""

import abc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from hookscope._errors import ExportError, summary
from hookscope._export import archive, overrides
from hookscope._export.frames import failing_frames, located_summary
from hookscope._export.manifest import Decode, Manifest, Note, Origin
from hookscope._export.progress import Stage
from hookscope._export.pytorch import overriding, shapes, structure
from hookscope._export.pytorch import program as programs
from hookscope._export.pytorch.observer import hook_notes
from hookscope._export.pytorch.reference import Reference, run_eagerly, seed_generators
from hookscope._export.pytorch.state import export_settings, replace_weights
from hookscope._export.pytorch.structure import Inputs
from hookscope._export.pytorch.tracing import FRAMEWORK, Plan, quiet, trace
from hookscope._export.pytorch.variants import trace_variants

_OLDEST_TORCH = "2.10.0.dev0"  # Compared as a version, not as text.
# Wide enough for another choice of kernel, far too narrow for another computation.
_TRACE_TOLERANCE = {torch.float16: 2e-2, torch.bfloat16: 5e-2}
_DEFAULT_TRACE_TOLERANCE = 1e-3


class Call(abc.ABC):
    """The call of the model that is exported. Its methods are given the borrowed model."""

    @abc.abstractmethod
    def prepare(self, model: nn.Module) -> Inputs:
        """The example inputs."""

    def plans(self, model: nn.Module, inputs: Inputs, reference: Reference) -> Iterator[Plan]:
        return shapes.plans(inputs, reference.signatures)

    def shape_notes(self, program: ExportedProgram, inputs: Inputs, obstacle: str) -> list[Note]:
        return shapes.notes(program, inputs, obstacle)

    def describe(self, model: nn.Module, program: ExportedProgram, inputs: Inputs) -> Decode | None:
        return None


class _GivenCall(Call):
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs

    def prepare(self, model: nn.Module) -> Inputs:
        return _example_inputs(self._inputs)


def _failure(what: str, error: Exception, way_out: str) -> ExportError:
    lines = [f"{at.filename}:{at.lineno}: {at.line}" for at in failing_frames(error, FRAMEWORK)]
    return ExportError("\n  ".join([what, *lines, summary(error), way_out]))


def _unwrapped(model: nn.Module) -> nn.Module:
    if isinstance(model, (nn.DataParallel, nn.parallel.DistributedDataParallel)):
        return _unwrapped(model.module)
    compiled = model._modules.get("_orig_mod")
    return model if compiled is None else _unwrapped(compiled)


def _check_model(model: nn.Module) -> None:
    if torch.__version__ < _OLDEST_TORCH:
        raise ExportError(f"exporting needs PyTorch 2.10 or newer; this is {torch.__version__}")
    for path, module in model.named_modules():
        if isinstance(module, torch.jit.ScriptModule):
            raise ExportError(
                f"{path or 'the model'} is a TorchScript module, which torch.export cannot trace. "
                "Export the Python module that it was made from."
            )
    for name, parameter in model.named_parameters():
        if nn.parameter.is_lazy(parameter) or parameter.is_meta:
            raise ExportError(
                f"the parameter {name} has no values yet. Load the weights, or run a lazy "
                "module once, and export again."
            )


def _example_inputs(inputs: Inputs) -> Inputs:
    if holder := structure.opaque_holder((inputs.args, inputs.kwargs)):
        raise ExportError(
            f"an example input is a {holder}, whose tensors cannot be traced. Wrap the model in a "
            "module that takes them as tensors, or in tuples, lists, dicts or dataclasses."
        )
    # One tensor given twice (labels=input_ids) becomes two inputs.
    return inputs.map(lambda tensor: tensor.detach().clone(memory_format=torch.contiguous_format))


def disagreement(
    model: nn.Module, program: ExportedProgram, inputs: Inputs, reference: Reference
) -> str:
    """How the graph's answer to the example differs from eager PyTorch's, if it does."""
    seed_generators(model)
    try:
        outputs = programs.run(program, inputs)
    except Exception as error:
        return f"it fails on the example. {summary(error)}"
    for index, expected in reference.outputs.items():
        actual = outputs[index] if index < len(outputs) else None
        if not isinstance(actual, torch.Tensor) or actual.shape != expected.shape:
            return f"output {index} has another shape"
        if expected.is_floating_point() and expected.numel() and not reference.random:
            share = _TRACE_TOLERANCE.get(expected.dtype, _DEFAULT_TRACE_TOLERANCE)
            limit = share * expected.nan_to_num(0, 0, 0).abs().max().item()
            if not torch.allclose(actual.to(expected), expected, 0, limit, equal_nan=True):
                return f"output {index} has other values"
    return ""


def _trace_most_general(
    model: nn.Module, call: Call, inputs: Inputs, reference: Reference
) -> tuple[ExportedProgram, Plan, list[Note]]:
    """Trace with as many open sizes as the model allows. Raises the last attempt's error."""
    obstacle = ""
    plans = list(call.plans(model, inputs, reference))
    for plan in plans:
        is_last = plan is plans[-1]
        try:
            program = trace(model, plan)
        except Exception as error:
            if is_last:
                raise
            if plan.inputs is inputs:
                obstacle = f"With open sizes the trace failed. {located_summary(error, FRAMEWORK)}"
            continue
        if shapes.fixes_other_sizes(program, inputs):
            if is_last:
                raise ExportError(
                    f"cannot export {type(model).__name__}: its code fixes a length that must vary"
                )
            continue
        difference = disagreement(model, program, inputs, reference)
        if not difference or is_last:
            break
    notes = call.shape_notes(program, inputs, obstacle)
    if difference:
        text = (
            f"The exported graph does not repeat the eager model: {difference}. Look for code that "
            "leaves PyTorch, keeps state between calls or asks whether it is being traced."
        )
        notes.append(Note("trace-differs", "", text))
    return program, plan, notes


def _trace(
    model: nn.Module, call: Call, inputs: Inputs, reference: Reference
) -> tuple[ExportedProgram, Plan, list[Note]]:
    try:
        return _trace_most_general(model, call, inputs, reference)
    except ExportError:
        raise
    except GuardOnDataDependentSymNode as error:
        raise _failure(
            f"cannot export {type(model).__name__}: Python needs the value of a tensor here",
            error,
            "A graph cannot follow such a branch or size. Use torch.where or torch.cond, "
            "or export the submodules on either side of it.",
        ) from error
    except Exception as error:
        raise _failure(
            f"cannot export {type(model).__name__}: torch.export cannot trace it",
            error,
            "Write this step with PyTorch ops, or export a submodule that leaves it out.",
        ) from error


def _save(path: Path, program: ExportedProgram, entries: dict[str, bytes]) -> None:
    with archive.replacing(path) as partial:
        with partial.open("wb") as file, quiet():
            torch.export.save(program, file)
        archive.append_entries(partial, entries)


def _export(model: nn.Module, path: Path, call: Call, origin: Origin, notes: list[Note]) -> None:
    Stage.RUN.begin()
    try:
        changes = [overrides.parse(setting) for setting in origin.set]
        inputs = overriding.apply(model, call.prepare(model), changes)
        reference = run_eagerly(model, inputs)
    except ExportError:
        raise
    except Exception as error:
        raise _failure(
            f"{type(model).__name__} fails on the example inputs, before any export",
            error,
            "Give args and kwargs for which model(*args, **kwargs) runs.",
        ) from error
    if not reference.outputs:
        raise ExportError(
            f"{type(model).__name__} returns no tensor. "
            "Return tensors, or tuples, lists, dicts or dataclasses of them."
        )
    # A trace writes into tensors that are plain attributes, so those must be copies.
    replace_weights(model, lambda parameter: parameter, torch.clone)
    Stage.TRACE.begin()
    program, plan, trace_notes = _trace(model, call, inputs, reference)
    decode = call.describe(model, program, inputs)
    program.example_inputs = inputs.plain()
    Stage.VARIANTS.begin()
    variants, variant_notes = trace_variants(model, plan, program)
    notes += reference.notes + trace_notes + variant_notes
    modules = dict(model.named_modules(remove_duplicate=False))
    manifest = Manifest(
        framework=f"PyTorch {torch.__version__.partition('+')[0]}",
        training=model.training,
        random=reference.random,
        classes={name: type(module).__name__ for name, module in modules.items()},
        notes=notes,
        variants=variants,
        origin=origin,
        decode=decode,
    )
    Stage.WRITE.begin()
    stored = reference.entries(inputs, programs.input_names(program))
    entries = {
        "hookscope/tensors.safetensors": safetensors.torch.save(stored),
        "hookscope/manifest.json": manifest.to_json(),
    }
    _save(path, program, entries)


def export_module(
    model: nn.Module, path: Path, args: tuple[Any, ...], kwargs: dict[str, Any], origin: Origin
) -> list[Note]:
    return export_call(model, path, _GivenCall(Inputs(args, kwargs)), origin)


def export_call(model: nn.Module, destination: Path, call: Call, origin: Origin) -> list[Note]:
    archive.check_destination(destination)
    model = _unwrapped(model)
    _check_model(model)
    notes = hook_notes(model)
    with export_settings(model):
        try:
            _export(model, destination, call, origin, notes)
        except ExportError:
            raise
        except Exception as error:
            raise _failure(
                f"cannot save {type(model).__name__} as {destination}",
                error,
                "Export a submodule that leaves out what PyTorch cannot save.",
            ) from error
    return notes
