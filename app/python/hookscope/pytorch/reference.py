"""Eager PyTorch's own outputs and gradients, against which the window checks the engine."""

from dataclasses import dataclass, field

import torch
from torch import nn

from hookscope.errors import summary
from hookscope.manifest import Note
from hookscope.pytorch import structure
from hookscope.pytorch.observer import Observer
from hookscope.pytorch.state import borrowed, device_of, replace_weights
from hookscope.pytorch.structure import Inputs

_SEED = 0
_MOST_EMBEDDINGS = 4
_MOST_GRADIENT_ELEMENTS = 1 << 16


@dataclass
class Reference:
    """What one eager run gave. Inputs and outputs go by their place when flattened."""

    outputs: dict[int, torch.Tensor]
    random: bool
    signatures: tuple[str, ...]
    notes: list[Note]
    cotangents: dict[int, torch.Tensor] = field(default_factory=dict)
    gradients: dict[int | str, torch.Tensor] = field(default_factory=dict)

    def entries(self, inputs: Inputs, input_names: list[str]) -> dict[str, torch.Tensor]:
        """The tensors to store, under the keys that the application reads."""
        entries = {f"input/{n}": t for n, t in zip(input_names, inputs.tensors(), strict=True)}
        entries |= {f"output/{index}": tensor for index, tensor in self.outputs.items()}
        entries |= {f"cotangent/{index}": tensor for index, tensor in self.cotangents.items()}
        for source, gradient in self.gradients.items():
            name = input_names[source] if isinstance(source, int) else source
            rows = _telling_rows(gradient)
            entries[f"grad/{name}"] = gradient if rows is None else gradient[rows]
            if rows is not None:
                entries[f"rows/{name}"] = rows
        return {
            key: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
            for key, tensor in entries.items()
        }


def _telling_rows(gradient: torch.Tensor) -> torch.Tensor | None:
    """The largest rows of a large gradient: most rows of an embedding's are zero."""
    if gradient.numel() <= _MOST_GRADIENT_ELEMENTS or gradient.dim() < 2:
        return None
    count = max(1, _MOST_GRADIENT_ELEMENTS // gradient[0].numel())
    if count >= len(gradient):
        return None
    return gradient.flatten(1).abs().amax(1).topk(count).indices.sort().values


def seed_generators(device: torch.device) -> None:
    torch.default_generator.manual_seed(_SEED)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(_SEED)


def _generator_state(device: torch.device) -> torch.Tensor:
    if device.type == "cpu":
        return torch.get_rng_state()
    return torch.cat([torch.get_rng_state(), torch.get_device_module(device).get_rng_state(device)])


def _sample_parameters(model: nn.Module) -> dict[str, torch.Tensor]:
    """The embeddings, and the first, middle and last weight.

    Biases are passed over: the true gradient of some (a key's) is zero, leaving only noise.
    """
    trainable = {name: p for name, p in model.named_parameters() if p.requires_grad}
    tables = {id(m.weight) for m in model.modules() if isinstance(m, nn.Embedding)}
    names = [name for name, p in trainable.items() if id(p) in tables][:_MOST_EMBEDDINGS]
    weights = [name for name, p in trainable.items() if p.dim() > 1] or list(trainable)
    if weights:
        names += [weights[0], weights[len(weights) // 2], weights[-1]]
    return {name: trainable[name] for name in names}


def _add_gradients(reference: Reference, sources: dict[int | str, torch.Tensor]) -> None:
    generator = torch.Generator().manual_seed(_SEED)
    cotangents = {
        index: torch.randn(output.shape, generator=generator).to(output)
        for index, output in reference.outputs.items()
        if output.requires_grad and output.is_floating_point()
    }
    if not cotangents or not sources:
        return
    try:
        gradients = torch.autograd.grad(
            [reference.outputs[index] for index in cotangents],
            list(sources.values()),
            list(cotangents.values()),
            allow_unused=True,
        )
    except Exception as error:  # A model that only runs forward is still worth debugging.
        text = f"PyTorch's backward pass failed, so gradients are not checked. {summary(error)}"
        reference.notes.append(Note("no-reference-gradient", "", text))
        return
    reference.cotangents = cotangents
    reference.gradients = {
        source: gradient.to_dense()
        for source, gradient in zip(sources, gradients, strict=True)
        if gradient is not None
    }


def run_eagerly(model: nn.Module, inputs: Inputs) -> Reference:
    """Run a copy of the weights and inputs, since a forward pass may write into either."""
    device = device_of(model)
    with borrowed(model):
        replace_weights(model, torch.clone, torch.clone)
        sources = inputs.map(lambda t: t.clone().requires_grad_(t.is_floating_point()))
        call = sources.map(torch.clone)
        observer = Observer(model)
        seed_generators(device)
        state = _generator_state(device)
        result = model(*call.args, **call.kwargs)
        flat = enumerate(structure.leaves(result))
        outputs = {index: leaf for index, leaf in flat if isinstance(leaf, torch.Tensor)}
        reference = Reference(
            outputs=outputs,
            random=not torch.equal(state, _generator_state(device)),
            signatures=observer.signatures(),
            notes=observer.notes(list(outputs.values())),
        )
        if holder := structure.opaque_holder(result):
            text = f"The tensors inside the {holder} that the model returns are not outputs here."
            reference.notes.append(Note("output-dropped", "", text))
        wanted: dict[int | str, torch.Tensor] = {
            index: tensor
            for index, tensor in enumerate(sources.tensors())
            if tensor.requires_grad and tensor.numel()
        }
        wanted.update(_sample_parameters(model).items())
        _add_gradients(reference, wanted)
        reference.outputs = {index: output.detach() for index, output in outputs.items()}
        return reference
