"""The model's modules and weights by the names that the engine gives them, and patterns of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from hookscope._errors import suggestion
from hookscope._models import matches_glob
from hookscope._probe import dtypes
from hookscope._probe.framework import Framework
from hookscope._probe.problems import HookError
from hookscope._probe.wire import Fields

ROOT = 0
_LONGEST_PATTERN = 1024


@dataclass(eq=False)
class Site:
    id: int
    name: str
    parent: int
    module: Any  # For a weight, the module that holds it.
    hooked: Any = None  # The module, or the wrapper around it that hooks must sit on.
    role: str = ""  # Empty for a module.
    aliases: list[str] = field(default_factory=list)
    is_called: bool = True
    is_hidden: bool = False  # Inside compiled code, or in copies on other threads.

    @property
    def label(self) -> str:
        return f"value:{self.name}" if self.role else self.name

    @property
    def is_in_later_item(self) -> bool:
        """Whether it is, or lies in, any item of a list but the first."""
        return any(part.isdecimal() and part != "0" for part in self.name.split("."))


class Sites:
    def __init__(self, framework: Framework, model: Any) -> None:
        self.all: list[Site] = []
        self._framework = framework
        self._known: dict[int, Site] = {}
        self._add_module(model, ".", -1, False, ())
        self._all_modules = [site.module for site in self.all if not site.role]

    def __getitem__(self, site: int) -> Site:
        return self.all[site]

    def modules(self) -> list[Site]:
        """Those whose calls can be seen."""
        return [s for s in self.all if not s.role and s.is_called and not s.is_hidden]

    def outermost(self, parent: int = ROOT) -> Iterator[Site]:
        """The modules that the root calls itself."""
        for site in self.all:
            if site.parent == parent and not site.role and not site.is_hidden:
                yield from [site] if site.is_called else self.outermost(site.id)

    def weight(self, site: Site) -> Any | None:
        """Looked up afresh, since a wrapper or a move to a device may have replaced it."""
        own = {name: tensor for name, tensor, _ in self._framework.weights(site.module)}
        return own.get(site.name.rpartition(".")[2])

    def weights(self) -> Iterator[tuple[str, Any, str]]:
        """Name, tensor and role as they are now, with a tied weight under each name."""
        for site in self.all:
            if not site.role:
                for name, tensor, role in self._framework.weights(site.module):
                    yield (f"{site.name}.{name}" if site.id else name), tensor, role

    def parameters(self) -> Iterable[Any]:
        """Each once, as they are now. It is quicker than `weights`, which spells their names."""
        tables = (module._parameters for module in self._all_modules)
        return {id(p): p for table in tables for p in table.values() if p is not None}.values()

    def described(self) -> list[Fields]:
        return [self._described(site) for site in self.all]

    def match(self, pattern: str, with_uncalled: bool = False) -> list[Site]:
        pattern = pattern.strip()
        prefix, _, text = pattern.partition(":")
        prefix, text = prefix.lower() + ":", text.strip()
        if prefix in ("op:", "type:"):
            raise HookError("a running job has no ops to hook. Hook the module that holds the op.")
        if prefix not in ("class:", "value:"):
            prefix, text = "", pattern
        if len(text) > _LONGEST_PATTERN:
            raise HookError("the pattern is too long")
        names = list(self._names(prefix, text))
        found = [site for site, name in names if name == text]
        found = found or [site for site, name in names if "*" in text and matches_glob(text, name)]
        if not found:
            nearest = suggestion(pattern, (prefix + name for _, name in names))
            subject = "weight" if prefix == "value:" else "module"
            raise HookError(f'no {subject} matches "{pattern}".{nearest}')
        if called := [site for site in dict.fromkeys(found) if site.is_called or with_uncalled]:
            return called
        raise HookError(
            f'"{pattern}" matches only modules that are never called. '
            f'Did you mean "{found[0].name}.*"?'
        )

    def _names(self, prefix: str, text: str) -> Iterator[tuple[Site, str]]:
        for site in self.all:
            if bool(site.role) != (prefix == "value:"):
                continue
            if prefix == "class:":
                yield site, _class_name(site.module)
            elif site.id != ROOT or text == ".":
                yield from ((site, name) for name in (site.name, *site.aliases))

    def _add(self, thing: Any, site: Site) -> Site:
        """What the model holds under two names is one site, since its calls look alike."""
        known = self._known.setdefault(id(thing), site)
        if known is site:
            self.all.append(site)
        else:
            known.aliases.append(site.name)
        return known

    def _add_module(
        self, outer: Any, name: str, parent: int, is_hidden: bool, above: tuple[int, ...]
    ) -> None:
        framework = self._framework
        chain = [outer]
        while (inner := framework.wrapped(chain[-1])) is not None:
            chain.append(inner)
        module = chain[-1]
        is_hidden = is_hidden or not framework.takes_hooks(module)
        if is_hidden and parent < 0:
            raise TypeError(
                "TorchScript takes no hooks. Attach to the module that it was made from."
            )
        opaque = [m for m in chain if framework.is_compiled(m) or framework.is_replicated(m)]
        owner = next((kind for kind in type(module).__mro__ if "forward" in vars(kind)), None)
        is_called = "forward" in vars(module) or (
            owner is not None and owner.__name__ not in ("Module", "Layer")
        )
        site = Site(len(self.all), name, parent, module, (opaque or [module])[0])
        site.is_called, site.is_hidden = is_called or parent < 0, is_hidden
        site = self._add(module, site)
        if site.id in above:
            return
        prefix = f"{name}." if parent >= 0 else ""
        for key, tensor, role in framework.weights(module):
            self._add(tensor, Site(len(self.all), prefix + key, site.id, module, role=role))
        for key, child in framework.children(module).items():
            hides = is_hidden or bool(opaque)
            self._add_module(child, prefix + key, site.id, hides, (*above, site.id))

    def _described(self, site: Site) -> Fields:
        common = {"name": site.name, "parent": site.parent, "aliases": site.aliases}
        if not site.role:
            kind = _class_name(site.module)
            return {"kind": "module", "type": kind, "called": site.is_called, **common}
        tensor, arrays = self.weight(site), self._framework.arrays
        is_lazy = type(tensor).__name__.startswith("Uninitialized")
        if tensor is not None and not is_lazy and arrays.dtype_of(tensor) in dtypes.NAMES:
            common |= {"dtype": arrays.dtype_of(tensor), "shape": list(tensor.shape)}
        return {"kind": "value", "role": site.role, **common}


def _class_name(module: Any) -> str:
    kind = type(module)
    # fully_shard gives a module a class of its own making.
    is_made_up = len(kind.__bases__) == 2 and kind.__bases__[0].__name__ == "FSDPModule"
    return (kind.__bases__[1] if is_made_up else kind).__name__
