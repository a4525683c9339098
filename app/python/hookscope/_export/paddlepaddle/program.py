"""Reading the markers out of a saved program, and taking them and the dead ops away."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from hookscope._export.manifest import Note
from hookscope._export.paddlepaddle import structure
from hookscope._export.paddlepaddle.markers import ATTRIBUTE
from hookscope._export.paddlepaddle.tracing import Frame, Trace

Op = dict[str, Any]

_ALWAYS_KEPT = ("p", "1.data", "1.fetch", "1.print")


@dataclass
class Outline:
    """What the manifest says of the program. An op goes by the id of its first result."""

    calls: list[dict[str, Any]] = field(default_factory=list)
    aliases: list[int] = field(default_factory=list)
    dtype_of: list[list[int]] = field(default_factory=list)
    sources: list[dict[str, Any]] = field(default_factory=list)


def _blocks(owner: dict[str, Any]) -> list[dict[str, Any]]:
    return [block for region in owner.get("regions", ()) for block in region["blocks"]]


def _all_ops(owner: dict[str, Any]) -> Iterator[Op]:
    for block in _blocks(owner):
        for op in block["ops"]:
            yield op
            yield from _all_ops(op)


def _operands(op: Op) -> list[int]:
    return [operand["%"] for operand in op.get("I", ())]


def _results(op: Op) -> list[int]:
    results = op.get("O", [])
    return [result["%"] for result in ([results] if isinstance(results, dict) else results)]


def _marker(op: Op) -> dict[str, Any] | None:
    for attribute in op["A"] if op["#"] == "0.combine" else ():
        if attribute["N"] == ATTRIBUTE:
            return {**json.loads(attribute["AT"]["D"]), "ids": _operands(op)[1:]}
    return None


def _has_effect(op: Op) -> bool:
    if _marker(op) is not None or op["#"] in _ALWAYS_KEPT or op["#"].endswith("_"):
        return True
    if "regions" in op:
        return any(_has_effect(inner) for inner in _all_ops(op) if inner["#"] != "2.yield")
    return not _results(op)


def _drop_dead_ops(owner: dict[str, Any], used: set[int], origins: dict[int, int]) -> None:
    """A layer's call stays even if nothing reads its result, as it runs in eager mode too."""
    for block in _blocks(owner):
        kept = []
        for op in reversed(block["ops"]):
            if (marker := _marker(op)) is None:
                if not _has_effect(op) and used.isdisjoint(_results(op)):
                    continue
                _drop_dead_ops(op, used, origins)
                used.update(_operands(op), (origins[r] for r in _results(op) if r in origins))
            elif marker["kind"] == "dtype_of":
                origins[marker["ids"][0]] = marker["ids"][1]
            else:
                used.update(marker["ids"])
            kept.append(op)
        block["ops"] = kept[::-1]


def _close(call: dict[str, Any], entry: dict[str, Any], leave: dict[str, Any]) -> str:
    """Give `call` its signature, or say why it has none."""
    if obstacle := entry["obstacle"] or leave["obstacle"]:
        return str(obstacle)
    ids = iter(entry["ids"] + leave["ids"])
    parts = {"args": entry["args"], "kwargs": entry["kwargs"], "result": leave["result"]}
    call.update(structure.fill_in(parts, ids))
    return ""


def finish(trace: Trace) -> tuple[Outline, list[Note]]:
    """Leaves `trace.document` as a plain Paddle program."""
    program = trace.document["program"]
    frames = dict(zip(map(id, _all_ops(program)), trace.frames, strict=True))
    _drop_dead_ops(program, set(), {})
    alive = {result for op in _all_ops(program) for result in _results(op)}

    outline = Outline()
    obstacles: dict[str, str] = {}
    sources: dict[tuple[Frame, ...], list[int]] = defaultdict(list)
    open_calls: list[tuple[int, dict[str, Any]]] = []
    for op in _all_ops(program):
        marker = _marker(op)
        if op["#"] == "p":
            # What is persistable is read from the weights file. An RNN's dropout state is not.
            op["OA"][0] = int(op["A"][3] in trace.weights)
        elif marker is None:
            if open_calls and _results(op):
                outline.calls[open_calls[-1][0]]["ops"].append(_results(op)[0])
                sources[frames[id(op)]].append(_results(op)[0])
        elif marker["kind"] == "enter":
            parent = open_calls[-1][0] if open_calls else -1
            open_calls.append((len(outline.calls), marker))
            outline.calls.append({"path": marker["path"], "parent": parent, "ops": []})
        elif marker["kind"] == "leave":
            index, entry = open_calls.pop()
            if obstacle := _close(outline.calls[index], entry, marker):
                obstacles[entry["path"]] = obstacle
        elif marker["kind"] == "alias":
            outline.aliases += marker["ids"]
        elif marker["ids"][0] in alive:
            outline.dtype_of.append(marker["ids"])

    for block in [block for owner in (program, *_all_ops(program)) for block in _blocks(owner)]:
        block["ops"] = [op for op in block["ops"] if _marker(op) is None]
    outline.sources = [{"frames": key, "ops": ids} for key, ids in sources.items() if key]
    advice = "Hooks see its incoming tensors as args."
    return outline, [Note("no-signature", p, f"{why} {advice}") for p, why in obstacles.items()]
