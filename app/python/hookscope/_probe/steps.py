"""What is known of one call of the model, and of one call of a module within it."""

import ast
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from hookscope._probe.report import Report
from hookscope._probe.sites import Site
from hookscope._probe.wire import Fields


@dataclass(frozen=True)
class Watch:
    """What is measured besides the hooks' captures."""

    modules: bool = False
    detail: frozenset[int] = frozenset()


@dataclass(eq=False)
class Step:
    number: int
    report: Report
    watch: Watch = field(default_factory=Watch)
    started: float = field(default_factory=time.perf_counter)
    thread: int = field(default_factory=threading.get_ident)
    is_sent: bool = False
    fields: Fields = field(default_factory=dict)  # Of its message.

    # As the model was given them. None if the step began at one of its modules.
    arguments: tuple[tuple[Any, ...], dict[str, Any]] | None = None
    inputs: dict[str, Any] = field(default_factory=dict)
    precision: dict[str, str] = field(default_factory=dict)
    loss: Any = None
    loss_output: int | None = None  # Where the loss is among the outputs, if it is.
    float_outputs: list[int] = field(default_factory=list)
    output_gradients: dict[int, Any] = field(default_factory=dict)  # Only small ones.

    calls: Counter[int] = field(default_factory=Counter)
    open_calls: list["Call"] = field(default_factory=list)
    outermost: set[int] = field(default_factory=set)  # Called from outside the model's own call.
    # By kind, site and call, for activation checkpointing to repeat. With whether each saw kwargs.
    edits: dict[tuple[str, int, int], list[tuple[list[ast.stmt], bool]]] = field(
        default_factory=dict
    )
    repeats: Counter[int] = field(default_factory=Counter)

    def let_go(self) -> None:
        """Of the tensors that were kept in case of a fault."""
        self.arguments, self.inputs, self.output_gradients = None, {}, {}


@dataclass(eq=False)
class Call:
    step: Step
    site: Site
    number: int
    kind: str  # Of the hooks that are due.
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    output: Any = None  # For a gradient hook, the gradient.
    index: int = 0  # Which output's gradient it is.
    started: float = 0.0
    is_repeat: bool = False
    paused_kind: str = ""  # What `kind` was at its last pause.

    @property
    def place(self) -> Fields:
        return {"site": self.site.id, "call": self.number}

    @property
    def moment(self) -> Fields:
        phase = "backward" if self.kind == "gradient" else "forward"
        return {**self.place, "phase": phase, "before": self.kind == "pre"}

    def scope(self, with_kwargs: bool) -> dict[str, Any]:
        scope = {"inputs": self.step.inputs, "call": self.number, "step": self.step.number}
        if self.kind == "gradient":
            return scope | {"grad": self.output}
        scope |= {"args": self.args} | ({"kwargs": self.kwargs} if with_kwargs else {})
        return scope | ({"output": self.output} if self.kind == "forward" else {})
