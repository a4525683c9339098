"""State-dict hooks, which change what the job saves and never the model."""

from collections.abc import Iterator
from typing import Any

from hookscope._probe.arrays import Arrays
from hookscope._probe.expression.evaluator import Evaluator
from hookscope._probe.hooks import Hook
from hookscope._probe.problems import HookError
from hookscope._probe.runner import Runner
from hookscope._probe.sites import ROOT, Sites


class StateDictEditor:
    def __init__(self, arrays: Arrays, sites: Sites, runner: Runner) -> None:
        self._arrays, self._sites, self._runner = arrays, sites, runner

    def edit(self, weights: dict[str, Any], prefix: str, step: int) -> None:
        """If a hook fails, the weights are saved as if it had never been there."""
        while (edited := self._edited(weights, prefix, step)) is None:
            continue
        weights.clear()
        weights.update(edited)

    def _hooks_over(self, name: str, by_name: dict[str, int]) -> Iterator[tuple[int, Hook]]:
        """Innermost first."""
        parts = name.split(".")
        above = [by_name.get(".".join(parts[:end])) for end in range(len(parts), 0, -1)]
        for site in (*above, ROOT):
            hooks = [] if site is None else self._runner.hooks.at("state_dict", site)
            yield from ((site or ROOT, hook) for hook in hooks if hook.is_on)

    def _edited(self, weights: dict[str, Any], prefix: str, step: int) -> dict[str, Any] | None:
        by_name = {name: s.id for s in self._sites.all for name in (s.name, *s.aliases)}
        edited: dict[str, Any] = {}
        renamers: dict[str, tuple[int, Hook]] = {}
        for key, value in weights.items():
            scope = {"key": key.removeprefix(prefix), "value": value, "step": step}
            scope |= {"call": 0, "inputs": {}}
            is_ours = key.startswith(prefix) and self._arrays.is_tensor(value)
            renamer = None
            for site, hook in self._hooks_over(scope["key"], by_name) if is_ours else ():
                before = scope["key"]
                if before is not None and not self._run(hook, site, scope):
                    return None
                renamer = (site, hook) if scope["key"] != before else renamer
            if scope["key"] is None:
                continue
            key = prefix + scope["key"] if is_ours else key
            if renamer:
                renamers[key] = renamer
            if key in edited:
                site, hook = renamers[key]
                clash = HookError(f'two weights would be saved as "{key}"')
                self._runner.switch_off(hook, clash, "edit", self._sites[site])
                return None
            edited[key] = scope["value"]
        return edited

    def _run(self, hook: Hook, site: int, scope: dict[str, Any]) -> bool:
        evaluator, key = Evaluator(self._arrays, scope), "when"
        try:
            if not hook.expressions[key] or evaluator.holds(hook.expressions[key]):
                key = "edit"
                with self._arrays.lib.no_grad():
                    evaluator.run(hook.expressions[key])
            if not isinstance(scope["key"], str | None) or not self._arrays.is_tensor(
                scope["value"]
            ):
                raise HookError("key must stay a string or None, and value a tensor")
        except Exception as error:
            self._runner.switch_off(hook, error, key, self._sites[site])
            return False
        return True
