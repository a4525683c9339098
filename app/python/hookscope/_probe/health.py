"""A step's loss and gradients, and whether they are the job's first fault."""

import math
from typing import Any

from hookscope._probe import wire
from hookscope._probe.framework import Framework
from hookscope._probe.report import Report
from hookscope._probe.sites import Sites
from hookscope._probe.steps import Step
from hookscope._probe.wire import Fields

# A scaler that starts at 65536 is down to 1 after 16, so this is for a scale that never moves.
_MOST_SKIPS_IN_A_ROW = 256


class Health:
    def __init__(self, framework: Framework, sites: Sites, ranks: int) -> None:
        self._framework, self._arrays = framework, framework.arrays
        self._sites = sites
        self._is_distributed = ranks > 1
        self._skips = 0
        self._handles: list[Any] = []
        self._own_norms: list[Any] = []
        self._gathered: dict[int, Any] = {}

    def is_sharded(self) -> bool:
        is_sharded = self._framework.is_sharded
        return self._is_distributed and any(map(is_sharded, self._sites.parameters()))

    def note_gathered(self, module: Any) -> None:
        """FSDP gives a module its whole weights only while it runs."""
        for value in (*vars(module).values(), *(t for _, t, _ in self._framework.weights(module))):
            if self._arrays.is_tensor(value) and self._arrays.needs_gradient(value):
                self._gathered[id(value)] = value

    def before_backward(self) -> None:
        """Looks at this rank's gradients before they are mixed with the others'."""
        self.stop_listening()
        self._own_norms = []
        if self._is_distributed:
            tensors = self._gathered.values() or self._trainable()
            self._handles = [tensor.register_hook(self._note_own) for tensor in tensors]
            self._gathered = {}

    def stop_listening(self) -> None:
        for handle in self._handles:
            handle.remove()
        self._handles = []

    def examine(self, step: Step, scale: Any, has_gradients: bool) -> Fields | None:
        """Fetches the step's numbers and fills in its fields. Gives the fault, if there is one."""
        found: Fields = {}
        gradients = self._gradients() if has_gradients else []
        asked = {
            "loss": step.loss,
            "scale": scale,
            "norm": self._arrays.total_norm(gradients),
            "own_norm": self._arrays.total_norm(self._own_norms if has_gradients else []),
        }
        for key, tensor in asked.items():
            if tensor is not None:
                step.report.number(found, key, tensor)
        step.report.fetch()
        step.loss = None
        spoilt: list[str] = []
        if not math.isfinite(found.get("norm", 0)):
            found["norm"], spoilt = self._closer_look()
        self._fill(step, found, bool(spoilt))
        if not math.isfinite(found.get("loss", 0)):
            return self._fault(step, "loss", True, f"The loss is {found['loss']}.", "call")
        if gradients:
            self._skips = self._skips + 1 if spoilt else 0
        is_routine = found.get("scale", 1) > 1 and self._skips < _MOST_SKIPS_IN_A_ROW
        is_own = not math.isfinite(found.get("own_norm", math.nan if spoilt else 0))
        if not spoilt or is_routine:
            return None
        text = f"The gradient of {spoilt[-1]} is not finite"
        text += f", nor are {len(spoilt) - 1} more." if len(spoilt) > 1 else "."
        if "scale" in found:
            text += f" The loss scaler has skipped {self._skips} steps in a row."
        if not is_own:
            text += " This rank's own gradients were finite, so it came from another rank."
        return self._fault(step, "gradient", is_own, text, "gradient")

    def _trainable(self) -> list[Any]:
        return list(filter(self._arrays.needs_gradient, self._sites.parameters()))

    def _gradients(self) -> list[Any]:
        values = self._arrays.gradient_values
        return [plain for p in self._trainable() if (plain := values(p.grad)) is not None]

    def _note_own(self, gradient: Any) -> None:
        if (plain := self._arrays.gradient_values(gradient)) is not None:
            self._own_norms.append(self._arrays.quick_norm(plain))

    def _closer_look(self) -> tuple[float, list[str]]:
        """The norm and the spoilt gradients: the quick norm also overflows on large values."""
        names = {id(tensor): name for name, tensor, _ in self._sites.weights()}
        report, rows = Report(self._arrays), {}
        for parameter in self._trainable():
            if (plain := self._arrays.gradient_values(parameter.grad)) is not None:
                rows[names[id(parameter)]] = report.tensor(plain) or 0
        report.fetch()
        spoilt = [name for name, row in rows.items() if not report.is_finite(row)]
        norm = math.hypot(*(report.statistic(row, "norm") for row in rows.values()))
        return math.nan if spoilt else norm, spoilt

    def _fill(self, step: Step, found: Fields, is_spoilt: bool) -> None:
        if "loss" in found:
            step.fields["loss"] = wire.real(found["loss"])
        if "scale" in found:
            step.fields |= {"scale": wire.real(found["scale"]), "skipped": is_spoilt}
        if "norm" in found and not self.is_sharded():
            step.fields["gradient_norm"] = wire.real(found["norm"] / (found.get("scale") or 1))

    def _fault(self, step: Step, what: str, is_own: bool, text: str, kind: str) -> Fields:
        fault = {"step": step.number, "what": what, "own": is_own, "message": text}
        for event in step.report.events:
            indices = [event["tensor"]] if "tensor" in event else _indices(event.get("output"))
            if event["event"] == kind and not all(map(step.report.is_finite, indices)):
                label = self._sites[event["site"]].label
                seen = "output" if kind == "call" else "gradient"
                text += f" The first {seen} that is not finite is that of {label}."
                return fault | {"site": event["site"], "message": text}
        return fault


def _indices(tree: Any) -> list[int]:
    if isinstance(tree, dict):
        return [tree["tensor"]] if "tensor" in tree else _indices(tree.get("dict"))
    return [i for item in tree for i in _indices(item)] if isinstance(tree, list) else []
