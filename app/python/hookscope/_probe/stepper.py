"""Begins and ends steps, and sends them."""

import functools
import math
import shlex
import time
from pathlib import Path
from typing import Any

from hookscope._models import positional_names
from hookscope._probe import dtypes, trees
from hookscope._probe.framework import Framework
from hookscope._probe.gate import Gate
from hookscope._probe.health import Health
from hookscope._probe.outlet import Outlet
from hookscope._probe.report import Report
from hookscope._probe.runner import Runner
from hookscope._probe.sites import ROOT, Sites
from hookscope._probe.snapshot import MOST_GRADIENT_VALUES, Snapshot
from hookscope._probe.steps import Call, Step
from hookscope._probe.taps import Arguments
from hookscope._probe.wire import Fields


class Stepper:
    def __init__(
        self, framework: Framework, sites: Sites, outlet: Outlet, gate: Gate, runner: Runner
    ) -> None:
        self.step: Step | None = None  # The latest.
        self.health = Health(framework, sites, outlet.identity.ranks)
        self.fault_stem = Path("hookscope-fault").absolute()
        self._framework, self._arrays = framework, framework.arrays
        self._sites, self._outlet, self._gate, self._runner = sites, outlet, gate, runner
        self._reached: dict[int, Step] = {}  # By the backward pass that is running.
        self._finished: set[Step] = set()
        self._scaled: tuple[Any, Any] | None = None
        self._had_backward = False
        self._has_faulted = False
        self._input_names = positional_names(sites[ROOT].module.forward)

    def begin(self, arguments: Arguments | None) -> Call:
        """The call of the root, as a pause before the step has left it."""
        if self.step is not None and not self.step.is_sent:
            self._had_backward = False
            self.send(self.step)
        for earlier in self._take_reached():  # By `autograd.grad`, of whose end nothing tells.
            self.send(earlier)
        for finished in self._finished:  # A job that keeps its losses keeps their steps too.
            finished.let_go()
        self._finished.clear()
        self.step = step = Step(self._gate.begin_step(), Report(self._arrays))
        self._outlet.step = step.number
        call = Call(step, self._sites[ROOT], 0, "pre", *(arguments or ((), {})))
        if self._gate.holds(step.number):
            step.inputs = self._named(call.args, call.kwargs)
            self._runner.pause(call, is_between_steps=True)
            step.started = time.perf_counter()
        step.precision = self._framework.precision()
        if arguments is not None:
            step.arguments = (call.args, call.kwargs)
            if self._arrays.lib.is_grad_enabled():
                # The model or the loader may write over them before the loss is known.
                keep = self._arrays.tensor_class, lambda tensor: tensor.detach().clone()
                step.arguments = trees.map_tensors(step.arguments, *keep)
            step.inputs = self._named(*step.arguments)
        return call

    def returned(self, step: Step, output: Any, is_root: bool) -> None:
        """The model has given `output`, or a part of it that was called from outside."""
        arrays = self._arrays
        tensors = list(trees.tensors_in(output, arrays.tensor_class))
        floats = [i for i, t in enumerate(tensors) if dtypes.is_float(arrays.dtype_of(t))]
        tracked = [index for index in floats if arrays.needs_gradient(tensors[index])]
        for index in tracked:
            if not tensors[index].is_leaf:
                note = functools.partial(self._note_reached, step, index if is_root else None)
                self._framework.hook_gradient(tensors[index], note)
        if not is_root:
            return
        step.float_outputs = tracked or floats
        loss = (trees.named_items(output) or {}).get("loss")
        is_scalar = floats and not tensors[floats[0]].shape and trees.named_items(output) is None
        loss = tensors[floats[0]] if is_scalar else loss
        step.loss = self._single(loss)
        if step.loss is not None:
            step.loss_output = next(i for i, tensor in enumerate(tensors) if tensor is loss)
        if not tracked or not (self._had_backward or self._sites[ROOT].module.training):
            self.send(step)
        if not tracked and not step.edits:  # Inputs such as a key-value cache can be very large.
            step.let_go()

    def mark_reached(self, step: Step) -> None:
        self._reached[step.number] = step

    def loss_scaled(self, loss: Any, scale: Any) -> None:
        self._scaled = self._single(loss), scale.clone()

    def before_backward(self) -> None:
        self._reached = {}
        self.health.before_backward()

    def after_backward(self, root: Any) -> None:
        self.health.stop_listening()
        steps = self._take_reached()
        self._finished.update(steps)
        loss, scale = self._scaled or (self._single(root), None)
        self._scaled = None
        if not steps:
            return  # It was another model's.
        self._had_backward = True
        for earlier in steps[:-1]:
            self.send(earlier)
        if loss is not None:
            steps[-1].loss = loss
        self.send(steps[-1], scale, has_gradients=True)

    def send(self, step: Step, scale: Any = None, has_gradients: bool = False) -> None:
        report, was_sent = step.report, step.is_sent
        step.is_sent = True
        fault = None
        try:
            if self._outlet.has_reader or not self._has_faulted:
                with self._arrays.without_autocast():
                    fault = self.health.examine(step, scale, has_gradients)
            if self._outlet.has_reader and (report.events or step.fields or not was_sent):
                fields = {"seconds": time.perf_counter() - step.started, "dropped": 0}
                fields |= step.fields | ({"supplement": True} if was_sent else {})
                self._outlet.send(report.message("step", step=step.number, **fields))
        finally:
            step.report = Report(self._arrays)
        if report.is_full:
            self._outlet.note("A step made more calls than a message holds. The rest are left out.")
        if report.lacks_values:
            self._outlet.note("A step's tensors were too large to send. Some have only statistics.")
        if fault is not None and not self._has_faulted:
            self._has_faulted = True
            self._report_fault(step, fault)

    def _take_reached(self) -> list[Step]:
        reached, self._reached = self._reached, {}
        return [reached[number] for number in sorted(reached)]

    def _named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        names = self._input_names
        return {names[i] if i < len(names) else f"args_{i}": x for i, x in enumerate(args)} | kwargs

    def _single(self, value: Any) -> Any | None:
        """A copy of a tensor that holds one number."""
        if isinstance(value, tuple | list) and len(value) == 1:
            value = value[0]
        plain = self._arrays.readable(value) if self._arrays.is_tensor(value) else None
        return plain.clone() if plain is not None and math.prod(plain.shape) == 1 else None

    def _note_reached(self, step: Step, index: int | None, gradient: Any) -> None:
        self.mark_reached(step)
        if index is not None and gradient is not None and not self._has_faulted:
            is_small = math.prod(gradient.shape) <= MOST_GRADIENT_VALUES
            plain = self._arrays.readable(gradient)
            if is_small and plain is not None:
                step.output_gradients[index] = plain.clone()

    def _report_fault(self, step: Step, fault: Fields) -> None:
        outlet = self._outlet
        outlet.say("fault", **fault)
        outlet.print(f"step {step.number}: {fault['message']}")
        obstacle, is_sharded = "", self.health.is_sharded()
        if is_sharded:
            obstacle = "the weights are sharded, so each rank has saved only its own part"
        elif not fault["own"]:
            obstacle = "the fault began on another rank, which has the replay"
        rank = f"-rank{outlet.identity.rank}" if outlet.identity.ranks > 1 else ""
        stem = self.fault_stem.with_name(f"{self.fault_stem.name}-step{step.number}{rank}")
        snapshot = Snapshot(self._framework, self._sites, step)
        saved = snapshot.save(stem, self._runner.hooks.all, obstacle, fault["own"] or is_sharded)
        outlet.say("snapshot", step=step.number, **saved)
        if "session" in saved:
            session = shlex.quote(saved["session"])
            outlet.print(f"Replay it with: hookscope diagnose {session} --out diagnosis")
        else:
            kept = (
                f" What could be saved is in {saved['directory']}." if "directory" in saved else ""
            )
            outlet.print(f"The model was not exported: {saved['export_error'].rstrip('.')}.{kept}")
