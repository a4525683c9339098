"""Keeping the signatures of modules whose arguments PyTorch would refuse to record."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument
from torch.utils import _pytree as pytree

from hookscope._export.pytorch import structure

# PyTorch records numbers but not text, so text travels as a number that no model passes.
_FIRST_TEXT_CODE = -(2**62)


def _is_signature_hook(hook: Callable[..., Any]) -> bool:
    return getattr(hook, "__module__", "") == "torch._export.wrappers"


class SignatureAdapter:
    """Shows PyTorch's signature hooks plain copies, while each module gets the real values.

    A string, a dtype, a named tuple or a symbolic size would otherwise cost the signature.
    """

    def __init__(self) -> None:
        self._codes: dict[str, int] = {}
        self._open_calls: list[Any] = []

    def _code(self, text: str) -> int:
        return self._codes.setdefault(text, _FIRST_TEXT_CODE + len(self._codes))

    def _recordable(self, value: Any) -> Any:
        return pytree.tree_map_only(str, self._code, structure.plain(value))

    def _adapt_pre_hook(self, hook: Callable[..., Any]) -> Callable[..., None]:
        def enter(module: nn.Module, args: Any, kwargs: Any) -> None:
            if not torch.compiler.is_dynamo_compiling():
                self._open_calls.append(self._recordable((args, kwargs)))
                hook(module, *self._open_calls[-1])

        return enter

    def _adapt_hook(self, hook: Callable[..., Any]) -> Callable[..., None]:
        def leave(module: nn.Module, _args: Any, _kwargs: Any, output: Any) -> None:
            if not torch.compiler.is_dynamo_compiling():
                hook(module, *self._open_calls.pop(), self._recordable(output))

        return leave

    def adapt_hooks(self, module: nn.Module) -> None:
        for hooks, adapt in (
            (module._forward_pre_hooks, self._adapt_pre_hook),
            (module._forward_hooks, self._adapt_hook),
        ):
            hooks.update({key: adapt(h) for key, h in hooks.items() if _is_signature_hook(h)})

    def finish(self, program: ExportedProgram) -> None:
        texts: dict[Any, str] = {code: text for text, code in self._codes.items()}
        for entry in program.module_call_graph:
            signature = entry.signature
            if not entry.fqn or signature is None:
                continue
            # A module with two names has a signature under both, filled only if called by it.
            if len(signature.outputs) != signature.out_spec.num_leaves:
                entry.signature = None
            for argument in (*signature.inputs, *signature.outputs):
                if isinstance(argument, ConstantArgument):
                    argument.value = texts.get(argument.value, argument.value)
