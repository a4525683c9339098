"""Follows the job from one framework hook to the next. No error of its own reaches the job."""

import functools
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar, cast

from hookscope._errors import summary
from hookscope._probe import trees
from hookscope._probe.backward import backward_watch
from hookscope._probe.casts import CastWatch
from hookscope._probe.framework import Framework
from hookscope._probe.gate import Gate
from hookscope._probe.hooks import Hooks
from hookscope._probe.outlet import Outlet
from hookscope._probe.runner import Runner
from hookscope._probe.sites import ROOT, Site, Sites
from hookscope._probe.state_dicts import StateDictEditor
from hookscope._probe.stepper import Stepper
from hookscope._probe.steps import Call, Step, Watch
from hookscope._probe.taps import Arguments, Taps

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _guarded(method: _Method) -> _Method:
    @functools.wraps(method)
    def guarded(self: "Watcher", *args: Any) -> Any:
        if not self.is_on:
            return None
        was_busy, self.is_busy = self.is_busy, True
        try:
            return method(self, *args)
        except Exception as error:
            self.outlet.note(f"Part of a step could not be watched. {summary(error)}")
            return None
        finally:
            self.is_busy = was_busy

    return cast(_Method, guarded)


class Watcher:
    def __init__(
        self,
        framework: Framework,
        sites: Sites,
        outlet: Outlet,
        gate: Gate,
        hooks: Hooks,
        plan: Callable[[int], tuple[Hooks, Watch]],
    ) -> None:
        """`plan` says what a step is to run and measure."""
        self.is_on = True
        self.is_busy = False  # With the probe's own work, whose casts are not the model's.
        self.compiled_call: Arguments | None = None
        self.casts = CastWatch(framework, sites)
        self.outlet = outlet
        self.taps = Taps(framework, sites, self)
        self._framework, self._arrays = framework, framework.arrays
        self._sites, self._gate, self._plan = sites, gate, plan
        self._runner = Runner(framework, outlet, gate, hooks)
        self.stepper = Stepper(framework, sites, outlet, gate, self._runner)
        self._backward = backward_watch(framework)
        self._state_dicts = StateDictEditor(self._arrays, sites, self._runner)
        self._modules = {site.id for site in sites.modules()}
        # Always hooked, to notice a job that calls a part of the model and not the model itself.
        self._lookouts = {ROOT, *(site.id for site in sites.outermost())}
        self._few_lookouts = {site for site in self._lookouts if not sites[site].is_in_later_item}
        self._is_compiled = any(site.is_hidden for site in sites.all)
        self._is_compiled_whole = False
        self._is_sharded = False
        self._direct_frame: FrameType | None = None
        self._repeated: list[Call] = []
        self._leaf_handles: list[Any] = []

    def start(self) -> None:
        self._use(self._runner.hooks)
        self.taps.put_on(self._lookouts | self._hooked_modules())
        self._backward.add(self)
        if self._is_compiled:
            self.outlet.note("Modules inside compiled code cannot be watched or hooked.")

    def stop(self) -> None:
        self._send_last()
        self.is_on = False
        self._end_step()
        self.stepper.health.stop_listening()
        self.stepper.step = self.compiled_call = None
        self._backward.remove(self)
        self.taps.remove_all()

    @_guarded
    def enter(self, site: Site, args: Any, kwargs: Any) -> Arguments | None:
        call = self._open_call(site, args, kwargs)
        if call is None:
            return None
        self._runner.run(call)
        call.started = time.perf_counter()
        return call.args, call.kwargs

    @_guarded
    def leave(self, site: Site, args: Any, kwargs: Any, output: Any, failed: bool) -> Any:
        call = self._close_call(site)
        if call is None:
            return None
        step, seconds = call.step, time.perf_counter() - call.started
        call.kind, call.args, call.kwargs, call.output = "forward", args, kwargs, output
        if failed:
            if not call.is_repeat:
                self._runner.run_after_failure(call)
                if site.id == ROOT:
                    self.stepper.send(step)
            return None
        self._runner.run(call)
        if step.watch.modules and not call.is_repeat and not step.report.is_full:
            self._report_call(call, seconds)
        if step.watch.modules or self._runner.hooks.at("gradient", site.id):
            self._hook_gradients(call)
        if not step.open_calls and not call.is_repeat:
            self.stepper.returned(step, call.output, site.id == ROOT)
        return call.output

    @_guarded
    def loss_scaled(self, loss: Any, scale: Any) -> None:
        self.stepper.loss_scaled(loss, scale)

    @_guarded
    def before_backward(self) -> None:
        arguments, self.compiled_call = self.compiled_call, None
        if arguments is not None:
            self._is_compiled = self._is_compiled_whole = True
            self.outlet.note(
                "The model was compiled after attach(), so only each step's loss and gradients "
                "are seen. Attach to what torch.compile returns to see its inputs and outputs too."
            )
            step = self._begin(arguments).step
        self._repeated = []
        self.stepper.before_backward()
        if arguments is not None:
            self.stepper.mark_reached(step)

    @_guarded
    def after_backward(self, root: Any) -> None:
        if self.stepper.step is not None:
            self.stepper.step.repeats.clear()
        self.stepper.after_backward(root)

    @_guarded
    def _send_last(self) -> None:
        if self.stepper.step is not None and not self.stepper.step.is_sent:
            self.stepper.send(self.stepper.step)

    @_guarded
    def _edit_state_dict(self, weights: dict[str, Any], prefix: str) -> None:
        self._state_dicts.edit(weights, prefix, self.outlet.step)

    def _use(self, hooks: Hooks) -> None:
        self._runner.use(hooks)
        self.taps.edit_state_dicts(self._edit_state_dict if hooks.sites("state_dict") else None)

    def _hooked_modules(self) -> set[int]:
        return self._runner.hooks.sites("pre", "forward", "gradient") & self._modules

    def _end_step(self) -> None:
        self.casts.end()
        for handle in self._leaf_handles:
            handle.remove()
        self._leaf_handles, self._direct_frame = [], None

    def _begin(self, arguments: Arguments | None) -> Call:
        self._end_step()
        call = self.stepper.begin(arguments)
        step = call.step
        hooks, step.watch = self._plan(step.number)
        if hooks is not self._runner.hooks:
            self._use(hooks)
        if step.number == 0:
            self._is_sharded = self.stepper.health.is_sharded()
        needs_all = step.watch.modules or self._is_sharded or self._gate.stops_at_next_call
        can_pause = any(hook.expressions.get("pause_if") for hook in hooks.all)
        wanted = self._modules if needs_all or can_pause else self._hooked_modules()
        if arguments is None:  # The framework may be looping over the hooks of any module.
            wanted = wanted | self.taps.sites()
        is_idle = arguments is not None and not (hooks.all or self.outlet.has_reader)
        if not self._is_compiled_whole:  # Other hooks would make it compile again.
            self.taps.put_on(wanted | (self._few_lookouts if is_idle else self._lookouts))
        for site in sorted(hooks.sites("forward", "gradient") - self._modules):
            self._watch_weight(step, self._sites[site])
        return call

    def _watch_weight(self, step: Step, site: Site) -> None:
        call = Call(step, site, 0, "forward", output=self._sites.weight(site))
        if call.output is not None:
            self._runner.run(call)
            if self._runner.hooks.at("gradient", site.id):
                self._hook_gradients(call)

    def _is_repeating(self) -> bool:
        """Activation checkpointing calls modules again during the backward pass."""
        return self._backward.is_running or self._framework.is_in_backward()

    def _is_inside(self) -> bool:
        step = self.stepper.step
        return step is not None and bool(step.open_calls)

    def _open_call(self, site: Site, args: Any, kwargs: Any) -> Call | None:
        step = self.stepper.step
        if self._is_repeating():
            if step is None:
                return None
            step.repeats[site.id] += 1
            number = max(step.calls[site.id] - step.repeats[site.id], 0)
            self._repeated.append(Call(step, site, number, "pre", args, kwargs, is_repeat=True))
            return self._repeated[-1]
        if step is not None and step.open_calls and step.thread != threading.get_ident():
            self.outlet.note("The model runs on several threads at once. One call is watched.")
            return None
        if site.id == ROOT:
            call = self._begin((args, kwargs))
            step = call.step
            if not self._is_compiled:
                self.casts.begin(step, functools.partial(self._on_cast, step))
        else:
            if step is None or not step.open_calls:
                step = self._step_from_outside(site)
            call = Call(step, site, step.calls[site.id], "pre", args, kwargs)
        if site.id in self._lookouts:  # Accelerate turns autocast on inside the model's call.
            step.precision = step.precision or self._framework.precision()
            self.casts.has_seen_autocast |= bool(step.precision)
        step.calls[site.id] += 1
        step.open_calls.append(call)
        if self._is_sharded and self._arrays.lib.is_grad_enabled():
            self.stepper.health.note_gathered(site.module)
        return call

    def _close_call(self, site: Site) -> Call | None:
        step = self.stepper.step
        if self._is_repeating():
            calls = self._repeated
        elif step is not None and step.thread == threading.get_ident():
            calls = step.open_calls
        else:
            return None
        if not any(call.site is site for call in reversed(calls)):
            return None
        while (call := calls.pop()).site is not site:
            continue
        if site.id == ROOT:
            self.casts.end()
        return call

    def _step_from_outside(self, site: Site) -> Step:
        """For a module called by `model.forward(x)`, `model.encode(x)` or the job itself."""
        step, frame = self.stepper.step, self._forward_frame()
        if frame is not None:
            is_new = frame is not self._direct_frame
            self.taps.catch_direct_calls(self._is_inside)
        else:
            is_new = step is not None and site.id in step.outermost
        if step is None or step.is_sent or is_new or step.thread != threading.get_ident():
            step = self._begin(None).step
        step.outermost.add(site.id)
        self._direct_frame = frame
        return step

    def _forward_frame(self) -> FrameType | None:
        root = self._sites[ROOT].module
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            if frame.f_code.co_name == "forward" and frame.f_locals.get("self") is root:
                return frame
            frame = frame.f_back
        return None

    def _report_call(self, call: Call, seconds: float) -> None:
        report, is_detailed = call.step.report, call.site.id in call.step.watch.detail
        shown = {"output": report.tree(call.output, is_detailed)}
        if is_detailed:
            shown |= {
                "args": report.tree(call.args, True),
                "kwargs": report.tree(call.kwargs, True),
            }
        report.event("call", seconds=seconds, **shown, **call.place)

    def _hook_gradients(self, call: Call) -> None:
        if not self._arrays.lib.is_grad_enabled():
            return
        for index, tensor in enumerate(trees.tensors_in(call.output, self._arrays.tensor_class)):
            if self._arrays.needs_gradient(tensor):
                hook = functools.partial(self._gradient, call.step, call.site, call.number, index)
                handle = self._framework.hook_gradient(tensor, hook)
                if tensor.is_leaf:  # It outlives the step.
                    self._leaf_handles.append(handle)

    @_guarded
    def _gradient(self, step: Step, site: Site, number: int, index: int, gradient: Any) -> Any:
        if gradient is None:
            return None
        self.stepper.mark_reached(step)
        call = Call(step, site, number, "gradient", output=gradient, index=index)
        self._runner.run(call)
        if step.watch.modules and not step.report.is_full:
            row = step.report.tensor(call.output, site.id in step.watch.detail)
            if row is not None:
                step.report.event("gradient", index=index, tensor=row, **call.place)
        return None if call.output is gradient else call.output

    def _on_cast(self, step: Step, *cast: Any) -> None:
        if not self.is_busy:
            self._report_cast(step, *cast)

    @_guarded
    def _report_cast(self, step: Step, *cast: Any) -> None:
        self.casts.report(step, *cast)
