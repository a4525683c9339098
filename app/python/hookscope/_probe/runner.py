"""Runs the hooks of one call, and its pauses."""

import ast
import contextlib
from collections.abc import Iterator
from typing import Any

from hookscope._probe import trees, wire
from hookscope._probe.edits import apply_edit
from hookscope._probe.expression import syntax
from hookscope._probe.expression.evaluator import Evaluator
from hookscope._probe.framework import Framework
from hookscope._probe.gate import Gate
from hookscope._probe.hooks import ASSIGNABLE, Hook, Hooks, names_in_reach
from hookscope._probe.outlet import Outlet
from hookscope._probe.problems import HookError, explained
from hookscope._probe.sites import Site
from hookscope._probe.steps import Call
from hookscope._probe.wire import Fields

# Of the time after which the other ranks' collectives would fail.
_PAUSE_SHARE = 0.8


class Runner:
    def __init__(self, framework: Framework, outlet: Outlet, gate: Gate, hooks: Hooks) -> None:
        self._framework = framework
        self._outlet = outlet
        self._gate = gate
        self.hooks = hooks

    def use(self, hooks: Hooks) -> None:
        self.hooks = hooks
        for hook in hooks.all:
            if hook.error:
                self._tell_error(hook, hook.error, {})
        self._tell_hooks()

    def switch_off(self, hook: Hook, error: Exception, key: str, site: Site) -> None:
        hook.error = HookError(f"at {site.label}: {explained(error)}", key)
        self._outlet.print(f'hook "{hook.table["name"]}" failed and is off: {hook.error}')
        self._tell_error(hook, hook.error, {"site": site.id})
        self._tell_hooks()

    def run(self, call: Call) -> None:
        if call.is_repeat:
            for edit in call.step.edits.get((call.kind, call.site.id, call.number), ()):
                # One that failed fails again, having saved the same tensors for autograd.
                with contextlib.suppress(Exception):
                    apply_edit(self._framework, call, *edit)
            return
        for hook in self.hooks.at(call.kind, call.site.id):
            if hook.is_on:
                self._run_hook(hook, call)
        if self._gate.stops_at_next_call and call.paused_kind != call.kind:
            self.pause(call)

    def run_after_failure(self, call: Call) -> None:
        """With no output to show, the arguments that the call failed on are captured."""
        for hook in self.hooks.at("forward", call.site.id):
            if hook.is_on and hook.table["always_call"]:
                with contextlib.suppress(Exception):  # The model's own error is the one to see.
                    if not hook.expressions["when"] or self._holds(hook, "when", call):
                        self._capture(hook, call, dict(self._arguments(hook, call)))

    def pause(self, call: Call, hook: str = "", is_between_steps: bool = False) -> bool:
        """False if there is no window to resume it."""
        if not self._gate.close(call.step.number):
            return False
        call.paused_kind = call.kind
        is_awaited = self._outlet.identity.ranks > (
            self._gate.ranks_held if is_between_steps else 1
        )
        patience = _PAUSE_SHARE * self._framework.collective_timeout() if is_awaited else None
        try:
            self._show(call, hook, {})
            for text in self._gate.edits(patience):
                self._show(call, hook, self._edit_paused(call, text))
        except TimeoutError:
            self._outlet.note(
                "The pause was ended, or the other ranks' collectives would time out."
            )
            self._outlet.tell_hub(wire.message("release"))
        finally:
            self._outlet.say("resumed", step=call.step.number)
        return True

    def _tell_hooks(self) -> None:
        self._outlet.say("hooks", hooks=[hook.described() for hook in self.hooks.all])

    def _tell_error(self, hook: Hook, error: HookError, place: Fields) -> None:
        name = hook.table["name"]
        self._outlet.say("hook_error", name=name, key=error.key, message=str(error), **place)

    def _holds(self, hook: Hook, key: str, call: Call) -> bool:
        scope = call.scope(hook.table["with_kwargs"])
        return Evaluator(self._framework.arrays, scope).holds(hook.expressions[key])

    def _edit(self, call: Call, edit: list[ast.stmt], with_kwargs: bool) -> None:
        made = call.step.edits.setdefault((call.kind, call.site.id, call.number), [])
        made.append((edit, with_kwargs))
        apply_edit(self._framework, call, edit, with_kwargs)

    def _run_hook(self, hook: Hook, call: Call) -> None:
        expressions, name, key = hook.expressions, hook.table["name"], "when"
        try:
            if expressions[key] and not self._holds(hook, key, call):
                return
            key = ""
            handed = self._slots(hook, call)
            captures = self._capture(hook, call, handed)
            key = "pause_if"
            if expressions[key] and self._holds(hook, key, call) and not self.pause(call, name):
                call.step.report.event("break", name=name, **call.moment)
            key = "edit"
            if expressions[key]:
                self._edit(call, expressions[key], hook.table["with_kwargs"])
                edited = self._slots(hook, call)
                for capture in captures:
                    tensor = edited.get(capture["slot"])
                    if tensor is not None and tensor is not handed[capture["slot"]]:
                        capture["edited"] = self._measure(hook, call, tensor)
        except Exception as error:
            self.switch_off(hook, error, key, call.site)

    def _numbered(self, prefix: str, value: Any, first: int = 0) -> Iterator[tuple[str, Any]]:
        tensors = trees.tensors_in(value, self._framework.arrays.tensor_class)
        return ((f"{prefix}.{index}", tensor) for index, tensor in enumerate(tensors, first))

    def _arguments(self, hook: Hook, call: Call) -> Iterator[tuple[str, Any]]:
        yield from self._numbered("args", call.args)
        for name, value in call.kwargs.items() if hook.table["with_kwargs"] else ():
            if self._framework.arrays.is_tensor(value):
                yield f"kwargs.{name}", value
            else:
                yield from self._numbered(f"kwargs.{name}", value)

    def _slots(self, hook: Hook, call: Call) -> dict[str, Any]:
        if call.kind == "pre":
            return dict(self._arguments(hook, call))
        return dict(self._numbered(ASSIGNABLE[call.kind][0], call.output, call.index))

    def _measure(self, hook: Hook, call: Call, tensor: Any) -> int | None:
        with_values = hook.table["capture"] == "tensor" or call.site.id in call.step.watch.detail
        return call.step.report.tensor(tensor, with_values)

    def _capture(self, hook: Hook, call: Call, slots: dict[str, Any]) -> list[Fields]:
        report, captures = call.step.report, list[Fields]()
        if not self._outlet.has_reader or report.is_full:
            return captures
        for slot, tensor in slots.items() if hook.table["capture"] != "none" else ():
            if (index := self._measure(hook, call, tensor)) is not None:
                captures.append({"slot": slot, "tensor": index})
        about = {key: hook.table[key] for key in ("name", "kind", "capture")}
        report.event("hook", captures=captures, **about, **call.place)
        return captures

    def _show(self, call: Call, hook: str, outcome: Fields) -> None:
        report = call.step.report.fork()
        shown = {
            "output": report.tree(call.output, with_values=True),
            "args": report.tree(call.args, with_values=True),
            "kwargs": report.tree(call.kwargs, with_values=True),
        }
        fields = {"step": call.step.number, "hook": hook, **call.moment, **shown, **outcome}
        self._outlet.send(report.message("paused", **fields))

    def _edit_paused(self, call: Call, text: str) -> Fields:
        try:
            if call.site.role and call.kind == "forward":
                raise HookError("a running job's weights cannot be edited")
            if call.kind == "pre" and not call.args and not call.kwargs:
                raise HookError("this call has no arguments to edit")
            edit = syntax.parse(text)
            syntax.check_names(edit, names_in_reach(call.kind, True), ASSIGNABLE[call.kind])
            self._edit(call, edit, True)
        except Exception as error:
            return {"edit_error": explained(error)}
        return {}
