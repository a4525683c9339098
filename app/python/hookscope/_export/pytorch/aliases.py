"""Giving each tensor that a hook can edit a name of its own.

A trace names tensors by Python identity. Where one object plays two parts, an edit meant for
one part would reach both, so the second part gets an `aten.alias` of it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx, nn
from torch.export import ExportedProgram
from torch.overrides import TorchFunctionMode

from hookscope._export.pytorch import structure

# Functions that return their input itself when they have nothing to do.
_MAY_RETURN_INPUT = frozenset(
    {
        *("to", "type", "type_as", "float", "double", "half", "bfloat16", "long", "int", "bool"),
        *("cpu", "cuda", "contiguous", "flatten", "atleast_1d", "atleast_2d", "atleast_3d"),
        *("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout"),
        *("feature_dropout", "feature_alpha_dropout"),
    }
)


def _alias(tensor: torch.Tensor) -> torch.Tensor:
    aliased: torch.Tensor = torch.ops.aten.alias.default(tensor)
    return aliased


def _distinct(value: Any, taken: set[int]) -> Any:
    def rename(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) in taken:
            return _alias(tensor)
        taken.add(id(tensor))
        return tensor

    return structure.map_tensors(value, rename)


class KeepInputNames(TorchFunctionMode):
    """Casts an alias of `x`, so that after a cast that changes nothing `x` is still `x`."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if (
            not torch.compiler.is_dynamo_compiling()
            and getattr(func, "__name__", "") in _MAY_RETURN_INPUT
            and args
            and isinstance(args[0], torch.Tensor)
        ):
            args = (_alias(args[0]), *args[1:])
        return func(*args, **(kwargs or {}))


def separate_arguments_and_results(module: nn.Module) -> None:
    """Hook a borrowed module so that no two of its arguments and results are one tensor."""
    calls: list[list[tuple[torch.Tensor, int]]] = []

    def enter(_: nn.Module, args: Any, kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return None
        given = _distinct((args, kwargs), set())
        calls.append([(tensor, tensor._version) for tensor in structure.tensors(given)])
        return given

    def leave(called: nn.Module, _: Any, output: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return None
        # An argument that was written in place already has the name of the op that wrote it.
        taken = {id(tensor) for tensor, version in calls.pop() if tensor._version == version}
        taken.update(map(id, structure.tensors([called._parameters, called._buffers])))
        return _distinct(output, taken)

    module.register_forward_pre_hook(enter, with_kwargs=True)
    module.register_forward_hook(leave)


def _readers(node: fx.Node) -> list[fx.Node]:
    check = torch.ops.aten._assert_tensor_metadata.default
    return [user for user in node.users if user.target is not check]


def remove_needless_aliases(program: ExportedProgram) -> None:
    """Take out the aliases that `KeepInputNames` made of tensors that nothing else reads."""
    in_signatures = {
        argument.name
        for entry in program.module_call_graph
        if entry.signature
        for argument in (*entry.signature.inputs, *entry.signature.outputs)
    }
    for module in program.graph_module.modules():
        if not isinstance(module, fx.GraphModule):
            continue
        for node in module.graph.find_nodes(
            op="call_function", target=torch.ops.aten.alias.default
        ):
            source, readers = node.args[0], _readers(node)
            if (
                node.name not in in_signatures
                and _readers(source) == [node]
                and len(readers) == 1
                and readers[0].meta.get("nn_module_stack") == node.meta.get("nn_module_stack")
            ):
                node.replace_all_uses_with(source)
                module.graph.erase_node(node)
        module.recompile()
