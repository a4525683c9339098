"""Eager PyTorch's own outputs and gradients, against which the window checks the engine."""

from dataclasses import dataclass, field

import torch
from torch import nn

from hookscope._export import reference_rules as rules
from hookscope._export.manifest import Note
from hookscope._export.patching import dropping_gradient_hooks
from hookscope._export.pytorch import structure
from hookscope._export.pytorch.collectives import refusing_collectives
from hookscope._export.pytorch.observer import Observer
from hookscope._export.pytorch.state import accelerators_of, borrowed, replace_weights
from hookscope._export.pytorch.structure import Inputs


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
    count = rules.rows_to_keep(gradient.shape)
    if count is None:
        return None
    return gradient.flatten(1).abs().amax(1).topk(count).indices.sort().values


def seed_generators(model: nn.Module) -> None:
    """Only those that `borrowed` restores. `manual_seed` would reach the current device too."""
    torch.default_generator.manual_seed(rules.SEED)
    for device in accelerators_of(model):
        state = torch.Generator(device).manual_seed(rules.SEED).get_state()
        torch.get_device_module(device).set_rng_state(state, device)


def _generator_state(model: nn.Module) -> torch.Tensor:
    states = [torch.get_device_module(d).get_rng_state(d) for d in accelerators_of(model)]
    return torch.cat([torch.get_rng_state(), *states])


def _sample_parameters(model: nn.Module) -> dict[str, torch.Tensor]:
    trainable = {name: p for name, p in model.named_parameters() if p.requires_grad}
    tables = [module.weight for module in model.modules() if isinstance(module, nn.Embedding)]
    return rules.sample_parameters(trainable, tables)


def _add_gradients(reference: Reference, sources: dict[int | str, torch.Tensor]) -> None:
    generator = torch.Generator().manual_seed(rules.SEED)
    cotangents = {
        index: torch.randn(output.shape, generator=generator, device="cpu").to(output)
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
        reference.notes.append(rules.no_gradient_note("PyTorch", error))
        return
    reference.cotangents = cotangents
    reference.gradients = {
        source: gradient.to_dense()
        for source, gradient in zip(sources, gradients, strict=True)
        if gradient is not None
    }


def run_eagerly(model: nn.Module, inputs: Inputs) -> Reference:
    """Run a copy of the weights and inputs, since a forward pass may write into either."""
    with borrowed(model), refusing_collectives():
        replace_weights(model, torch.clone, torch.clone)
        sources = inputs.map(lambda t: t.clone().requires_grad_(t.is_floating_point()))
        call = sources.map(torch.clone)
        observer = Observer(model)
        seed_generators(model)
        state = _generator_state(model)
        with dropping_gradient_hooks(torch.Tensor, observer.note_gradient_hook):
            result = model(*call.args, **call.kwargs)
        flat = enumerate(structure.leaves(result))
        outputs = {index: leaf for index, leaf in flat if isinstance(leaf, torch.Tensor)}
        reference = Reference(
            outputs=outputs,
            random=not torch.equal(state, _generator_state(model)),
            signatures=observer.signatures(),
            notes=observer.notes(list(outputs.values())),
        )
        if holder := structure.opaque_holder(result):
            reference.notes.append(rules.dropped_output_note(holder))
        wanted: dict[int | str, torch.Tensor] = {
            index: tensor
            for index, tensor in enumerate(sources.tensors())
            if tensor.requires_grad and tensor.numel()
        }
        wanted.update(_sample_parameters(model).items())
        _add_gradients(reference, wanted)
        reference.outputs = {index: output.detach() for index, output in outputs.items()}
        return reference
