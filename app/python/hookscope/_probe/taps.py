"""The framework hooks on the model. Copies and pickles of the model get none of them."""

import contextlib
import functools
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from hookscope._probe.framework import Framework
from hookscope._probe.sites import ROOT, Site, Sites

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

# Of all probes, since two can share a module.
_own_ids: set[tuple[str, int]] = set()


class Listener(Protocol):
    compiled_call: Arguments | None

    def enter(self, site: Site, args: Any, kwargs: Any) -> Arguments | None: ...
    def leave(self, site: Site, args: Any, kwargs: Any, output: Any, failed: bool) -> Any: ...


def _foreign(framework: str, table: dict[int, Any]) -> "OrderedDict[int, Any]":
    return OrderedDict(
        (key, hook) for key, hook in table.items() if (framework, key) not in _own_ids
    )


def _reduced(framework: str, table: dict[int, Any], protocol: int) -> tuple[Any, ...]:
    return OrderedDict, (), None, None, iter(_foreign(framework, table).items())


class _Tap:
    def __init__(self, framework: Framework, listener: Listener, site: Site) -> None:
        self._framework, self._listener, self._site = framework, listener, site
        self._is_root = site.id == ROOT

    def before(self, module: Any, args: Any, kwargs: Any) -> Arguments | None:
        if not self._framework.is_tracing():
            return self._listener.enter(self._site, args, kwargs)
        if self._is_root and self._framework.is_compiling():
            # The compiler repeats this assignment on each call, without breaking its graph.
            self._listener.compiled_call = (args, kwargs)
        return None

    def after(self, module: Any, args: Any, kwargs: Any, output: Any) -> Any:
        if self._framework.is_tracing():
            return None
        failed = output is None and sys.exc_info()[0] is not None
        return self._listener.leave(self._site, args, kwargs, output, failed)


class _DirectForward:
    """Stands in for the model's `forward` in a job that calls it directly, past all hooks."""

    def __init__(self, module: Any, tap: _Tap, is_inside: Callable[[], bool]) -> None:
        self._module, self._tap, self._is_inside = module, tap, is_inside
        self.__wrapped__ = module.forward
        self.__name__ = "forward"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._is_inside():
            return self.__wrapped__(*args, **kwargs)
        args, kwargs = self._tap.before(self._module, args, kwargs) or (args, kwargs)
        try:
            output = self.__wrapped__(*args, **kwargs)
        except BaseException:
            self._tap.after(self._module, args, kwargs, None)
            raise
        edited = self._tap.after(self._module, args, kwargs, output)
        return output if edited is None else edited

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._module, "forward")


class Taps:
    def __init__(self, framework: Framework, sites: Sites, listener: Listener) -> None:
        self._framework, self._sites, self._listener = framework, sites, listener
        self._handles: dict[int, list[Any]] = {}
        self._state_dict: list[Any] = []
        self._direct: _DirectForward | None = None

    def sites(self) -> set[int]:
        return set(self._handles)

    def put_on(self, wanted: set[int]) -> None:
        """And on no other module."""
        for site in self._handles.keys() - wanted:
            self._remove(self._sites[site].hooked, self._handles.pop(site))
        for site in wanted - self._handles.keys():
            module = self._sites[site].hooked
            tap = _Tap(self._framework, self._listener, self._sites[site])
            self._handles[site] = self._framework.hook_module(module, tap.before, tap.after)
            self._conceal(module, self._handles[site])

    def edit_state_dicts(self, edit: Callable[[dict[str, Any], str], None] | None) -> None:
        module = self._sites[ROOT].module
        self._remove(module, self._state_dict)
        self._state_dict = [self._framework.hook_state_dict(module, edit)] if edit else []
        self._conceal(module, self._state_dict)

    def catch_direct_calls(self, is_inside: Callable[[], bool]) -> None:
        root = self._sites[ROOT]
        if "forward" not in vars(root.module):
            tap = _Tap(self._framework, self._listener, root)
            self._direct = _DirectForward(root.module, tap, is_inside)
            vars(root.module)["forward"] = self._direct

    def remove_all(self) -> None:
        self.put_on(set())
        self.edit_state_dicts(None)
        attributes = vars(self._sites[ROOT].module)
        if self._direct is not None and attributes.get("forward") is self._direct:
            del attributes["forward"]

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        """The tables are swapped, not changed: the framework may be looping over them."""
        root = self._sites[ROOT].module
        modules = {id(m): m for m in (root, *(self._sites[s].hooked for s in self._handles))}
        with contextlib.ExitStack() as undo:
            for module in modules.values():
                for name in self._framework.hook_tables:
                    table = vars(module)[name]
                    undo.callback(vars(module).__setitem__, name, table)
                    vars(module)[name] = _foreign(self._framework.name, table)
            if self._direct is not None and vars(root).get("forward") is self._direct:
                undo.callback(vars(root).__setitem__, "forward", vars(root).pop("forward"))
            yield

    def _conceal(self, module: Any, handles: list[Any]) -> None:
        """`copy` and `pickle` ask the table itself how it is to be copied."""
        name = self._framework.name
        _own_ids.update((name, self._framework.hook_id(handle)) for handle in handles)
        for table in self._tables(module) if handles else ():
            table.__reduce_ex__ = functools.partial(_reduced, name, table)

    def _remove(self, module: Any, handles: list[Any]) -> None:
        name = self._framework.name
        for handle in handles:
            handle.remove()
            _own_ids.discard((name, self._framework.hook_id(handle)))
        for table in self._tables(module):
            if not any((name, key) in _own_ids for key in table):
                vars(table).pop("__reduce_ex__", None)

    def _tables(self, module: Any) -> list[Any]:
        tables = (vars(module).get(name) for name in self._framework.hook_tables)
        return [table for table in tables if isinstance(table, OrderedDict)]
