"""Runs a hook session on an eager model with PyTorch's own hooks, giving the right answers.

Session expressions are a subset of Python, so Python itself evaluates them.
"""

import re
from collections import Counter

import torch
from torch.utils import _pytree as pytree

FUNCTIONS = {
    "sum": torch.sum,
    "mean": torch.mean,
    "abs": torch.abs,
    "sqrt": torch.sqrt,
    "tanh": torch.tanh,
    "clip": torch.clamp,
}


def tensors_in(value):
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def matches(pattern, name):
    expression = re.escape(pattern).replace(r"\*\*", ".+").replace(r"\*", "[^.]*")
    return re.fullmatch(expression, name) is not None


def _sites(model, at):
    for path, module in model.named_modules():
        if path and (at == f"class:{type(module).__name__}" or matches(at, path)):
            yield path, module


class EagerSession:
    """`tensors` has the keys of tensors.npz, `dtypes` those of every capture and output."""

    def __init__(self, session):
        self.session = session
        self.tensors = {}
        self.dtypes = {}
        self.hook_calls = Counter()

    def _record(self, key, tensor, keep=True):
        self.dtypes[key] = str(tensor.dtype).removeprefix("torch.")
        if keep:
            self.tensors[key] = tensor.detach().clone()

    def _fire(self, hook, site, call, slots, **names):
        """Capture `slots`, then return `names` as the hook's edit leaves them."""
        if not eval(hook.get("when", "True"), {"call": call}):
            return names
        self.hook_calls[hook["name"]] += 1
        for slot, tensor in slots.items():
            self._record(f"{hook['name']}/{site}/{call}/{slot}", tensor, "capture" in hook)
        if "edit" in hook:
            names = pytree.tree_map_only(torch.Tensor, torch.clone, names)
            exec(hook["edit"], {**FUNCTIONS, "call": call}, names)
        return names

    def _attach(self, hook, site, module):
        calls = iter(range(1 << 30))

        def pre(_, args, kwargs):
            slots = {f"args.{i}": tensor for i, tensor in enumerate(tensors_in(args))}
            for name, value in kwargs.items() if hook.get("with_kwargs") else ():
                for i, tensor in enumerate(tensors_in(value)):
                    slots[f"kwargs.{name}" + ("" if tensor is value else f".{i}")] = tensor
            edited = self._fire(hook, site, next(calls), slots, args=list(args), kwargs=kwargs)
            return tuple(edited["args"]), edited["kwargs"]

        def forward(_, args, output):
            slots = {f"output.{i}": tensor for i, tensor in enumerate(tensors_in(output))}
            editable = list(output) if isinstance(output, tuple) else output
            edited = self._fire(hook, site, next(calls), slots, output=editable)["output"]
            return tuple(edited) if isinstance(output, tuple) else edited

        def gradient(_, args, output):
            call = next(calls)
            for i, tensor in enumerate(tensors_in(output)):
                tensor.register_hook(
                    lambda g, i=i: self._fire(hook, site, call, {f"grad.{i}": g}, grad=g)["grad"]
                )

        if hook["kind"] == "pre":
            return module.register_forward_pre_hook(pre, with_kwargs=True)
        return module.register_forward_hook(forward if hook["kind"] == "forward" else gradient)

    def _backward(self, model, inputs, outputs):
        backward = self.session["backward"]
        named = {**inputs, **dict(model.named_parameters(remove_duplicate=False))}
        kept = {n: t for n, t in named.items() if any(matches(p, n) for p in backward["keep"])}
        loss = eval(backward["loss"], {**FUNCTIONS, "outputs": outputs})
        for name, gradient in zip(kept, torch.autograd.grad(loss, [*kept.values()]), strict=True):
            self.tensors[f"grad/{name}"] = gradient

    def run(self, model, inputs):
        inputs = {n: t.clone().requires_grad_(t.is_floating_point()) for n, t in inputs.items()}
        handles = [
            self._attach(hook, site, module)
            for hook in self.session.get("hook", [])
            for site, module in _sites(model, hook["at"])
        ]
        outputs = tensors_in(model(**inputs))
        for index, output in enumerate(outputs):
            self._record(f"output/{index}", output)
        if "backward" in self.session:
            self._backward(model, inputs, outputs)
        for handle in handles:
            handle.remove()
        return self

    def arrays(self):
        return {
            key: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
            for key, tensor in self.tensors.items()
        }
