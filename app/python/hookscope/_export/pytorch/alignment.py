"""Comparing the saved graph with a trace of the same model in another precision."""

import difflib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hookscope._export.manifest import Variant
from hookscope._export.sources import innermost_place

_FLOAT32 = 7
_DTYPE_DEPENDENT = {"as_scalar_type", "as_float", "as_floats"}
_CASTS = {"to", "_to_copy", "type_as", "alias"}
_WRAPPER = "torch.ops.higher_order.wrap_with_"


@dataclass(frozen=True)
class Node:
    name: str
    op: str
    module: str
    place: str
    arguments: dict[str, dict[str, Any]]
    reads: list[str]
    reads_float32: bool
    autocast_off: bool

    @property
    def key(self) -> tuple[str, ...]:
        return self.op, self.module, self.place


def _tensor_names(argument: Any) -> Iterator[str]:
    if isinstance(argument, list):
        for part in argument:
            yield from _tensor_names(part)
    elif isinstance(argument, dict) and "as_graph" not in argument:
        if "name" in argument:
            yield argument["name"]
        else:
            yield from _tensor_names(list(argument.values()))


def flat_nodes(graph: dict[str, Any], autocast_off: bool = False) -> Iterator[Node]:
    """The nodes that give tensors, in running order, with no_grad and autocast blocks opened."""
    values = graph["tensor_values"]
    for node in graph["nodes"]:
        given = [entry["arg"] for entry in node["inputs"]]
        if node["target"].startswith(_WRAPPER):
            body = next(arg["as_graph"]["graph"] for arg in given if "as_graph" in arg)
            is_autocast = node["target"].endswith("autocast")
            yield from flat_nodes(body, not given[2]["as_bool"] if is_autocast else autocast_off)
        elif name := next(_tensor_names(node["outputs"]), None):
            reads = list(_tensor_names(given))
            innermost_call = node["metadata"].get("nn_module_stack", "").rpartition(";")[2]
            yield Node(
                name=name,
                op=node["target"].removeprefix("torch.ops.").split(".")[1],
                module=[*innermost_call.split(","), ""][1],
                place=innermost_place(node["metadata"].get("stack_trace", "")),
                arguments={entry["name"]: entry["arg"] for entry in node["inputs"]},
                reads=reads,
                reads_float32=any(values[read]["dtype"] == _FLOAT32 for read in reads),
                autocast_off=autocast_off,
            )


def _pairs(saved: list[Node], other: list[Node]) -> Iterator[tuple[Node, Node]]:
    keys = [node.key for node in saved], [node.key for node in other]
    if keys[0] == keys[1]:
        yield from zip(saved, other, strict=True)
        return
    for first, second, size in difflib.SequenceMatcher(None, *keys, False).get_matching_blocks():
        yield from zip(saved[first : first + size], other[second : second + size], strict=True)


def _changed_arguments(saved: Node, other: Node) -> dict[str, Any]:
    return {
        name: value
        for name, value in other.arguments.items()
        if value.keys() & _DTYPE_DEPENDENT
        and value != saved.arguments.get(name)
        and saved.arguments.get(name, value).keys() & (_DTYPE_DEPENDENT | {"as_none", "as_int"})
    }


def _json_number(value: float) -> float | str:
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


@dataclass(frozen=True)
class Trace:
    nodes: list[Node]
    constants: dict[str, float]


def compare(saved: Trace, other: Trace, autocast: bool) -> tuple[Variant, list[Node]]:
    """What differs in `other`, and the computing nodes that only one of the two has."""
    variant = Variant()
    paired: set[int] = set()
    for node, twin in _pairs(saved.nodes, other.nodes):
        paired |= {id(node), id(twin)}
        if changed := _changed_arguments(node, twin):
            variant.arguments[node.name] = changed
        for name, twin_name in zip(node.reads, twin.reads, strict=False):
            value = other.constants.get(twin_name)
            if value is not None and saved.constants.get(name, value) != value:
                variant.constants[name] = _json_number(value)
        if autocast and twin.autocast_off:
            variant.autocast_off.append(node.name)
        if not autocast and twin.reads_float32:
            variant.float32.append(node.name)
    unpaired = [
        node
        for node in (*other.nodes, *saved.nodes)
        if id(node) not in paired and node.op not in _CASTS
    ]
    return variant, unpaired
