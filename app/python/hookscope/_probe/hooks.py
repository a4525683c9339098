"""A session's `[[hook]]` tables, checked and matched to sites."""

import ast
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hookscope._errors import SessionError, suggestion
from hookscope._probe.expression import syntax
from hookscope._probe.problems import HookError
from hookscope._probe.sites import Site, Sites
from hookscope._probe.wire import Fields

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

SESSION_FORMAT = 1
ASSIGNABLE = {
    "pre": ("args", "kwargs"),
    "forward": ("output",),
    "gradient": ("grad",),
    "state_dict": ("key", "value"),
}
_DEFAULTS: Fields = {
    **dict.fromkeys(("name", "kind", "at", "when", "edit", "pause_if", "note"), ""),
    **dict.fromkeys(("with_kwargs", "prepend", "always_call"), False),
    "enabled": True,
    "capture": "stats",
}
_CHOICES = {"kind": tuple(ASSIGNABLE), "capture": ("none", "stats", "tensor")}
# Of these, only the hooks concern a running job.
_SESSION_KEYS = (
    *("format", "model", "inputs", "hook", "backward", "precision", "expect", "weights", "train"),
    *("diagnose", "generate", "compare", "fingerprint", "view"),
)


def names_in_reach(kind: str, with_kwargs: bool) -> list[str]:
    names = [*ASSIGNABLE[kind], *(("args", "kwargs") if kind == "forward" else ())]
    return [name for name in names if with_kwargs or name != "kwargs"] + ["inputs", "call", "step"]


@dataclass(eq=False)
class Hook:
    table: Fields
    sites: list[Site] = field(default_factory=list)
    expressions: dict[str, list[ast.stmt]] = field(default_factory=dict)
    error: HookError | None = None

    @property
    def is_on(self) -> bool:
        return self.error is None and bool(self.table["enabled"])

    def described(self) -> Fields:
        error = {"error": str(self.error)} if self.error else {}
        return {**self.table, "sites": len(self.sites), **error}


def _fill(table: Fields, given: Fields) -> None:
    """Takes over all that fits, so that a refused hook still has its name."""
    problems = []
    for key, value in given.items():
        if key not in _DEFAULTS:
            problems.append(f'there is no key "{key}".{suggestion(key, _DEFAULTS)}')
        elif type(value) is not type(_DEFAULTS[key]):
            problems.append(f"{key} must be a {type(_DEFAULTS[key]).__name__}")
        elif key not in _CHOICES:
            table[key] = value
        elif (choice := value.strip().lower().replace("-", "_")) in _CHOICES[key]:
            table[key] = choice
        else:
            problems.append(f"{key} must be one of {', '.join(_CHOICES[key])}")
    problems += [f"{key} is missing" for key in ("name", "kind", "at") if not table[key]]
    table["kind"] = table["kind"] or "forward"
    if "/" in table["name"]:
        problems.append('a name cannot hold "/"')
    if problems:
        raise HookError(problems[0])


def _check_sites(hook: Hook) -> None:
    first, kind = hook.sites[0], hook.table["kind"]
    if first.role and kind == "pre":
        raise HookError(f"{first.label} is a tensor. A forward hook sees it as output.")
    if first.role and kind == "forward" and hook.table["edit"].strip():
        raise HookError("a running job's weights cannot be edited. Edit their module's output.")
    if kind != "state_dict":
        hook.sites = [site for site in hook.sites if not site.is_hidden]
    if not hook.sites:
        raise HookError(f"{first.label} runs inside compiled code, which hooks do not reach")


def _prepare(hook: Hook, given: Fields, sites: Sites) -> None:
    table = hook.table
    _fill(table, given)
    if not table["enabled"]:
        return
    key = "at"
    try:
        hook.sites = sites.match(table["at"], table["kind"] == "state_dict")
        _check_sites(hook)
        for key in ("when", "pause_if", "edit"):
            hook.expressions[key] = syntax.parse(table[key], is_condition=key != "edit")
            provided = names_in_reach(table["kind"], table["with_kwargs"])
            syntax.check_names(hook.expressions[key], provided, ASSIGNABLE[table["kind"]])
    except HookError as error:
        raise HookError(str(error), key) from None


class Hooks:
    """A hook that is refused stays in the list, with its error."""

    def __init__(self, tables: list[Fields], sites: Sites) -> None:
        self.all: list[Hook] = []
        self._placed: dict[tuple[str, int], list[Hook]] = defaultdict(list)
        names = set()
        for given in tables:
            hook = Hook(dict(_DEFAULTS))
            self.all.append(hook)
            try:
                _prepare(hook, given, sites)
                if hook.table["name"] in names:
                    raise HookError("another hook has this name")
            except HookError as error:
                hook.error, hook.sites = error, []
            names.add(hook.table["name"])
            for site in hook.sites:
                placed = self._placed[hook.table["kind"], site.id]
                placed.insert(0 if hook.table["prepend"] else len(placed), hook)

    def at(self, kind: str, site: int) -> list[Hook]:
        return self._placed.get((kind, site), [])

    def sites(self, *kinds: str) -> set[int]:
        return {site for kind, site in self._placed if kind in kinds}


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        lines = text.replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n").split("\n")
        return tomllib.loads("\n".join("" if line.startswith("```") else line for line in lines))
    except OSError as error:
        raise SessionError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise SessionError(f"{path}: {error}") from None
    except RecursionError:
        raise SessionError(f"{path}: its values are nested too deeply") from None


def read_session(path: Path, sites: Sites) -> Hooks:
    session = _read_toml(path)
    if str(session.get("format", SESSION_FORMAT)) != str(SESSION_FORMAT):
        raise SessionError(f"{path}: this Hookscope reads format 1, not {session['format']}")
    for key in session.keys() - _SESSION_KEYS:
        raise SessionError(f'{path}: there is no key "{key}".{suggestion(key, _SESSION_KEYS)}')
    tables = session.get("hook", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise SessionError(f"{path}: write each hook as a [[hook]] table, with two brackets")
    hooks = Hooks(tables, sites)
    for hook in hooks.all:
        if hook.error:
            key = f", {hook.error.key}" if hook.error.key else ""
            raise SessionError(f'{path}: hook "{hook.table["name"]}"{key}: {hook.error}')
    return hooks
