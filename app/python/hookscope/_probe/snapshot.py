"""Saves the step that went wrong, so that `hookscope diagnose` can replay it."""

import ast
import copy
import itertools
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from hookscope._api import export
from hookscope._errors import ExportError, summary
from hookscope._probe import trees
from hookscope._probe.framework import Framework
from hookscope._probe.hooks import SESSION_FORMAT, Hook
from hookscope._probe.sites import ROOT, Sites
from hookscope._probe.steps import Step
from hookscope._probe.wire import Fields

MOST_GRADIENT_VALUES = 2048  # Of all outputs together, written into the session's loss.


def _toml_lines(table: Fields) -> list[str]:
    # JSON spells strings, numbers, booleans and lists of them as TOML does.
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()]


def _new_directory(stem: Path) -> Path:
    for attempt in itertools.count(1):
        path = stem.with_name(f"{stem.name}-{attempt}") if attempt > 1 else stem
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return path


class Snapshot:
    def __init__(self, framework: Framework, sites: Sites, step: Step) -> None:
        self._framework, self._arrays = framework, framework.arrays
        self._sites, self._step = sites, step

    def save(self, stem: Path, hooks: list[Hook], obstacle: str, with_weights: bool) -> Fields:
        """The fields of the `snapshot` message. An `obstacle` is a reason not to export."""
        saved: Fields = {}
        try:
            saved["directory"] = directory = _new_directory(stem)
            if self._step.arguments is None:
                obstacle = "the model's inputs were not seen, since only its parts were called"
            else:
                saved["inputs"] = self._save_inputs(directory / "inputs.npz")
            if with_weights:
                saved["weights"] = self._save_weights(directory)
            if obstacle:
                raise ExportError(obstacle)
            saved["session"] = self._export(directory, hooks)
        except Exception as error:
            saved["export_error"] = str(error) if isinstance(error, ExportError) else summary(error)
            self._explain(saved)
        return {key: str(value) for key, value in saved.items()}

    def _explain(self, saved: Fields) -> None:
        try:
            if "directory" in saved:
                (saved["directory"] / "not-exported.txt").write_text(saved["export_error"] + "\n")
        except OSError as error:
            saved["export_error"] += f" ({summary(error)})"

    def _save_inputs(self, path: Path) -> Path:
        arrays: dict[str, Any] = {}
        for name, value in self._step.inputs.items():
            for index, tensor in enumerate(trees.tensors_in(value, self._arrays.tensor_class)):
                if (plain := self._arrays.readable(tensor)) is not None:
                    key = name if tensor is value else f"{name}.{index}"
                    arrays[key] = self._arrays.to_numpy(plain)
        np.savez(path, **arrays)
        return path

    def _save_weights(self, directory: Path) -> Path:
        weights = {name: self._arrays.readable(t) for name, t, _ in self._sites.weights()}
        present = {name: tensor for name, tensor in weights.items() if tensor is not None}
        try:
            return self._framework.save_weights(present, directory / "weights")
        except Exception:
            # Half a file would keep the disk full, and the job's next checkpoint would fail.
            for half in directory.glob("weights.*"):
                half.unlink()
            raise

    def _export(self, directory: Path, hooks: list[Hook]) -> Path:
        model = directory / f"model{self._framework.model_suffix}"
        args, kwargs = self._step.arguments or ((), {})
        with self._arrays.without_autocast():
            export(self._sites[ROOT].module, model, args, kwargs)
        lines = [f"# Step {self._step.number}. Its inputs and weights are in the model's file."]
        lines += _toml_lines({"format": SESSION_FORMAT, "model": model.name})
        for hook in hooks:
            if hook.is_on and hook.table["edit"] and hook.table["kind"] != "state_dict":
                lines += ["", "[[hook]]", *_toml_lines(self._as_replayed(hook))]
        lines += self._backward_table()
        if self._step.precision:
            lines += ["", "[precision]", *_toml_lines(self._step.precision)]
        session = directory / "fault.hooks.toml"
        session.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return session

    def _as_replayed(self, hook: Hook) -> Fields:
        """The replay is step 0, so `step` is given the number that it had."""
        table = {key: value for key, value in hook.table.items() if value and key != "pause_if"}
        for key in ("when", "edit"):
            tree = ast.Module(hook.expressions[key], [])
            if any(isinstance(n, ast.Name) and n.id == "step" for n in ast.walk(tree)):
                table[key] = ast.unparse(_WithStep(self._step.number).visit(copy.deepcopy(tree)))
        return table

    def _backward_table(self) -> list[str]:
        step, scale = self._step, self._step.fields.get("scale", 1.0)
        gradients = {i: self._arrays.to_numpy(g) for i, g in step.output_gradients.items()}
        is_known = sum(g.size for g in gradients.values()) <= MOST_GRADIENT_VALUES and all(
            np.isfinite(g).all() for g in gradients.values()
        )
        if step.loss_output is not None:
            remark, loss = "The model's own loss.", f"outputs[{step.loss_output}]"
        elif gradients and is_known:
            remark = "The job's loss is outside the model. This one has the same gradient."
            loss = " + ".join(
                f"sum(outputs[{index}] * {_literal(gradient / np.float64(scale))})"
                for index, gradient in sorted(gradients.items())
            )
        elif step.float_outputs:
            remark = "The job's loss is outside the model. Put it in place of this stand-in."
            loss = f"mean(outputs[{step.float_outputs[0]}] ** 2)"
        else:
            return []
        table: Fields = {"loss": loss, "keep": ["**"]}
        if isinstance(scale, float) and math.isfinite(scale) and scale not in (0, 1):
            table["loss_scale"] = scale
        return ["", "[backward]", f"# {remark}", *_toml_lines(table)]


class _WithStep(ast.NodeTransformer):
    def __init__(self, step: int) -> None:
        self._step = step

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(self._step) if node.id == "step" else node


def _literal(array: Any) -> str:
    return f"[{', '.join(map(_literal, array))}]" if array.ndim else f"{array:.9g}"
