"""Watching one eager run, to learn which modules can keep their signature."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.utils import _pytree as pytree

from hookscope._export.manifest import Note
from hookscope._export.pytorch import structure
from hookscope._export.reference_rules import dropped_hook_note
from hookscope._export.sources import definition_place


@dataclass
class _Call:
    path: str
    leaves: list[Any]
    layout: Any
    # Autograd numbers its nodes in order of creation, which tells the call that made one.
    first_node: int
    end_node: int = 0


def _layout(value: Any) -> Any:
    return pytree.tree_structure(structure.plain(value))


def _autocast_depth() -> int:
    torch.autocast_increment_nesting()
    return torch.autocast_decrement_nesting()


def _backward_nodes(outputs: list[torch.Tensor]) -> Iterator[Any]:
    pending: list[Any] = [output.grad_fn for output in outputs]
    seen = set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += [source for source, _ in node.next_functions]
            yield node


class Observer:
    """Hooks every module of a borrowed model."""

    def __init__(self, model: nn.Module) -> None:
        self._model = model
        self._paths = {id(module): path for path, module in model.named_modules()}
        self._open: list[_Call] = []
        self._closed: list[_Call] = []
        self._layouts: dict[str, Any] = {}
        self._obstacles: dict[str, str] = {}
        self._dropped_hooks: list[Note] = []
        self._root_autocast_depth = _autocast_depth()
        for module in model.modules():
            module.register_forward_pre_hook(self._enter, with_kwargs=True)
            module.register_forward_hook(self._leave, with_kwargs=True, always_call=True)

    def _enter(self, module: nn.Module, args: Any, kwargs: Any) -> None:
        # The bodies of cond and while_loop are compiled even in an eager run.
        if torch.compiler.is_dynamo_compiling() or id(module) not in self._paths:
            return
        path = self._paths[id(module)]
        if not torch.is_grad_enabled() or _autocast_depth() != self._root_autocast_depth:
            self._obstacles[path] = "it is called inside a no_grad or autocast block"
        given = (args, kwargs)
        first_node = torch._C._autograd._get_sequence_nr()
        self._open.append(_Call(path, structure.leaves(given), _layout(given), first_node))

    def _leave(self, module: nn.Module, args: Any, kwargs: Any, output: Any = None) -> None:
        if torch.compiler.is_dynamo_compiling() or id(module) not in self._paths or not self._open:
            return
        call = self._open.pop()
        call.end_node = torch._C._autograd._get_sequence_nr()
        self._closed.append(call)
        layouts = (call.layout, _layout(output))
        if holder := structure.opaque_holder((args, kwargs, output)):
            self._obstacles[call.path] = f"it passes tensors inside a {holder}"
        elif list(map(id, structure.tensors((args, kwargs)))) != list(
            map(id, structure.tensors(call.leaves))
        ):
            self._obstacles[call.path] = "it changes a list or dict that it is given"
        elif self._layouts.setdefault(call.path, layouts) != layouts:
            self._obstacles[call.path] = "its calls differ in their arguments or results"

    def note_gradient_hook(self, hook: Any) -> None:
        """One that the running call has registered on a tensor."""
        path = self._open[-1].path if self._open else ""
        self._dropped_hooks.append(dropped_hook_note(path, hook))

    def signatures(self) -> tuple[str, ...]:
        """Every name of each submodule that was called and can keep its signature."""
        kept = self._layouts.keys() - self._obstacles.keys()
        return tuple(
            path
            for path, module in self._model.named_modules(remove_duplicate=False)
            if path and self._paths.get(id(module)) in kept
        )

    def notes(self, outputs: list[torch.Tensor]) -> list[Note]:
        notes = []
        for path, reason in self._obstacles.items():
            if path:
                place = definition_place(self._model.get_submodule(path).forward)
                text = (
                    f"{path} ({place}) has no signature because {reason}. "
                    "Its hooks see the tensors that enter it as args, and no kwargs."
                )
                notes.append(Note("no-signature", path, text))
        return notes + self._custom_gradients(outputs) + list(dict.fromkeys(self._dropped_hooks))

    def _custom_gradients(self, outputs: list[torch.Tensor]) -> list[Note]:
        notes = []
        for node in _backward_nodes(outputs):
            function = getattr(node, "_forward_cls", None)
            if function is None or function.__module__.startswith("torch._"):
                continue
            # Calls close innermost first.
            number = node._sequence_nr()
            path = next((c.path for c in self._closed if c.first_node <= number < c.end_node), "")
            text = (
                f"{path or 'The model'} uses the autograd.Function {function.__name__}, whose "
                f"backward ({definition_place(function.backward)}) cannot be exported. Gradients "
                "through it are those of its forward ops and may differ from PyTorch's."
            )
            notes.append(Note("custom-gradient", path, text))
        return list(dict.fromkeys(reversed(notes)))


def hook_notes(model: nn.Module) -> list[Note]:
    """Say what becomes of the hooks that the user has on the model."""
    notes = []
    for path, module in model.named_modules():
        name = path or "the model"
        for hook in (*module._forward_pre_hooks.values(), *module._forward_hooks.values()):
            text = (
                f"A hook on {name} ({definition_place(hook)}) was present at export. "
                "Whatever it computes is now part of the graph."
            )
            notes.append(Note("hooks-baked", path, text))
        gradient_hooks = [*module._backward_pre_hooks.values(), *module._backward_hooks.values()]
        for parameter in module.parameters(recurse=False):
            gradient_hooks += (parameter._backward_hooks or {}).values()
        notes += [dropped_hook_note(path, hook) for hook in gradient_hooks]
    return notes
