"""Lists the casts of a step. Looking for them is slow, so only some steps do."""

import contextlib
from typing import Any

from hookscope._probe import dtypes
from hookscope._probe.framework import CastListener, Framework
from hookscope._probe.sites import Sites
from hookscope._probe.steps import Step

_STEPS_BETWEEN = 100


class CastWatch:
    def __init__(self, framework: Framework, sites: Sites) -> None:
        self.due = 0  # The step from which casts are looked for again.
        self.has_seen_autocast = False
        self._framework, self._sites = framework, sites
        self._weight_names: dict[int, str] = {}
        self._watching = contextlib.ExitStack()

    def begin(self, step: Step, listener: CastListener) -> None:
        is_due = step.watch.modules and step.number >= self.due
        if is_due and (step.precision or self.has_seen_autocast):
            self.due = step.number + _STEPS_BETWEEN
            self._weight_names = {id(tensor): name for name, tensor, _ in self._sites.weights()}
            self._watching.enter_context(self._framework.watch_casts(listener))

    def end(self) -> None:
        self._watching.close()

    def report(self, step: Step, op: str, reason: str, before: Any, after: Any) -> None:
        if not step.open_calls or step.report.is_full:
            return
        arrays, lib = self._framework.arrays, self._framework.arrays.lib
        name = self._weight_names.get(id(before), "activation")
        before, after = arrays.readable(before), arrays.readable(after)
        if before is None or after is None:
            return
        change = {"from": arrays.dtype_of(before), "to": arrays.dtype_of(after)}
        about = {"op": op, "reason": reason, "value": name, "count": before.numel()}
        event = step.report.event("cast", **about, **change, **step.open_calls[-1].place)
        event |= {"overflowed": 0, "flushed": 0}
        if dtypes.promote(*change.values()) != change["to"]:
            with arrays.unobserved():
                overflowed = (lib.isfinite(before) & lib.isinf(after)).sum()
                flushed = ((before != 0) & (after == 0)).sum()
            step.report.number(event, "overflowed", overflowed, int)
            step.report.number(event, "flushed", flushed, int)
