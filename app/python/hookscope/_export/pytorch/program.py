"""Questions about an exported program."""

import json
from typing import Any

import torch
from torch._export.serde.serialize import EnumEncoder, GraphModuleSerializer, _dataclass_to_dict
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind, TensorArgument

from hookscope._export.pytorch import structure
from hookscope._export.pytorch.structure import Inputs


def input_names(program: ExportedProgram) -> list[str]:
    """The names of the user's tensor inputs."""
    return [
        spec.arg.name
        for spec in program.graph_signature.input_specs
        if spec.kind == InputKind.USER_INPUT and isinstance(spec.arg, TensorArgument)
    ]


def input_shapes(program: ExportedProgram) -> list[torch.Size]:
    nodes = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    return [nodes[name].meta["val"].shape for name in input_names(program)]


def one_element_constants(program: ExportedProgram) -> dict[str, float]:
    """The lifted float constants, such as `torch.tensor(finfo.min)`, by graph input name."""
    lifted = program.graph_signature.inputs_to_lifted_tensor_constants
    values: dict[str, Any] = {name: program.constants[target] for name, target in lifted.items()}
    return {
        name: value.item()
        for name, value in values.items()
        if type(value) is torch.Tensor and value.numel() == 1 and value.is_floating_point()
    }


def serialized_graph(program: ExportedProgram) -> dict[str, Any]:
    """The graph as `model.json` holds it."""
    serializer = GraphModuleSerializer(program.graph_signature, program.module_call_graph)
    graph = _dataclass_to_dict(serializer.serialize_graph(program.graph_module))
    parsed: dict[str, Any] = json.loads(json.dumps(graph, cls=EnumEncoder))
    return parsed


def run(program: ExportedProgram, inputs: Inputs) -> list[Any]:
    """The program's flat outputs. The graph may write into what it reads, so it reads copies."""
    given = iter(structure.leaves(inputs.plain()))
    stored = {**program.state_dict, **program.constants}
    flat = [
        next(given) if spec.kind == InputKind.USER_INPUT else stored[spec.target or ""]
        for spec in program.graph_signature.input_specs
    ]
    with torch.no_grad():
        results = program.graph_module(*structure.map_tensors(flat, torch.clone))
    specs = program.graph_signature.output_specs
    return [
        r for r, spec in zip(results, specs, strict=True) if spec.kind == OutputKind.USER_OUTPUT
    ]
