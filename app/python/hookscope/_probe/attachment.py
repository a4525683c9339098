"""One probe on one model: its parts, and the commands that a window gives them."""

import atexit
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hookscope._models import framework_of, not_a_model
from hookscope._probe import discovery, wire
from hookscope._probe.framework import Framework
from hookscope._probe.gate import Gate
from hookscope._probe.hooks import Hooks, read_session
from hookscope._probe.link import Link
from hookscope._probe.outlet import Outlet
from hookscope._probe.sites import ROOT, Sites
from hookscope._probe.steps import Watch
from hookscope._probe.watcher import Watcher
from hookscope._probe.wire import Fields, Message

# Unless told otherwise, a recording has all modules in its first steps, and then now and again.
_FULLY_RECORDED_STEPS = 200
_LATER_RECORDED_EVERY = 50

_attached: list["Attachment"] = []


def framework_for(model: Any) -> Framework:
    name = framework_of(model)
    if name == "paddle":
        from hookscope._probe.paddle_framework import PaddleFramework

        return PaddleFramework()
    if name == "torch":
        from hookscope._probe.torch_framework import TorchFramework

        return TorchFramework()
    raise TypeError(not_a_model(model))


class Attachment:
    def __init__(
        self, model: Any, session: Path | None, record: Path | None, record_every: int | None
    ) -> None:
        framework = framework_for(model)
        self._sites = sites = Sites(framework, model)
        self._session_hooks = Hooks([], sites) if session is None else read_session(session, sites)
        for other in [
            probe for probe in _attached if probe._sites[ROOT].module is sites[ROOT].module
        ]:
            other.detach()  # A notebook's cell was run again.
        self._hooks = self._session_hooks
        self._watch: Fields = {}
        self._record_every = record_every
        self._gate = Gate()
        identity = discovery.identify(*framework.rank())
        described = sites.described()
        description = identity.description() | {
            "version": wire.VERSION,
            "model": described[ROOT]["type"],
            "framework": framework.name,
        }
        weight = next((tensor for _, tensor, _ in sites.weights()), None)
        hello = description | {
            "framework_version": str(framework.arrays.lib.__version__),
            "device": "cpu" if weight is None else framework.arrays.device_of(weight),
            "sites": described,
        }
        self._outlet = Outlet(identity, hello, record)
        self._watcher = Watcher(framework, sites, self._outlet, self._gate, self._hooks, self._plan)
        if record is not None:
            self._watcher.stepper.fault_stem = record.with_name(f"{record.stem}-fault")
        self._watcher.start()
        _attached.append(self)
        try:
            self._outlet.link = Link(description, self._obey)
            self._outlet.link.start()
        except OSError as error:
            self._outlet.note(f"No window can connect: {error}")

    @property
    def socket(self) -> Path | None:
        return self._outlet.link.path if self._outlet.link else None

    def detach(self) -> None:
        if self in _attached:
            self._gate.set_watched(False)
            self._watcher.stop()
            _attached.remove(self)
            self._outlet.close()

    def _plan(self, step: int) -> tuple[Hooks, Watch]:
        watch, every = self._watch, self._record_every
        if every is None:
            every = 1 if step < _FULLY_RECORDED_STEPS else _LATER_RECORDED_EVERY
        is_recorded = self._outlet.is_recording and every > 0 and step % every == 0
        is_shown = watch.get("modules", True) and step % watch.get("every", 1) == 0
        is_shown = is_shown and self._outlet.is_watched
        detail = frozenset(watch.get("detail", ()) if is_shown else ())
        return self._hooks, Watch(is_recorded or is_shown, detail)

    def _obey(self, command: Message) -> None:
        """On the link's thread. The job's thread picks the changes up at its next step."""
        fields, gate, outlet = command.fields, self._gate, self._outlet
        match command.type:
            case "greet":
                self._watch, self._watcher.casts.due = {}, 0
                gate.set_watched(self in _attached)
                outlet.greet(fields["window"], gate.next_step)
            case "unwatched":
                self._hooks, outlet.is_watched = self._session_hooks, False
                gate.set_watched(False)
            case "set_hooks":
                self._hooks = Hooks(fields["hooks"], self._sites)
            case "watch":
                self._watch = fields
            case "reach":
                outlet.tell_hub(wire.message("reached", step=gate.reach()))
            case "pause":
                gate.hold_at(fields["step"], fields["ranks"])
            case "edit" if fields.get("rank", outlet.identity.rank) == outlet.identity.rank:
                gate.edit(fields["edit"])
            case "resume":
                gate.resume(fields.get("until", "end"), fields["step"])


@contextlib.contextmanager
def lifted() -> Iterator[None]:
    """Takes all probes' hooks off for a while, so that an export is no step and bakes in none."""
    with contextlib.ExitStack() as stack:
        for probe in _attached:
            watcher = probe._watcher
            stack.callback(setattr, watcher, "is_on", watcher.is_on)
            watcher.is_on = False
            stack.enter_context(watcher.taps.lifted())
        yield


def _detach_all() -> None:
    for probe in list(_attached):
        probe.detach()


def _forget_all() -> None:
    """A forked child, such as a DataLoader's worker, is not the job."""
    for probe in _attached:
        probe._watcher.is_on = False
        if probe._outlet.link is not None:
            probe._outlet.link.disown()
    _attached.clear()


atexit.register(_detach_all)
os.register_at_fork(after_in_child=_forget_all)
