"""Expressions and statistics in a running job mean what they mean in the engine."""

from pathlib import Path

import numpy as np
import pytest

from hookscope._probe import statistics
from hookscope._probe.attachment import framework_for
from hookscope._probe.expression import syntax
from hookscope._probe.expression.evaluator import Evaluator
from hookscope._probe.expression.values import Values
from hookscope._probe.problems import HookError
from hookscope._probe.report import Report
from hookscope._probe.sites import Sites

ANSWERS = Path(__file__).parents[1] / "fixtures/expressions/answers.tsv"


@pytest.fixture
def arrays(side):
    return framework_for(side.model()).arrays


def evaluate(arrays, text, **names):
    scope = {
        "x": np.arange(24, dtype=np.float32).reshape(2, 3, 4),
        "row": np.array([-1.5, 0.25, 2, 3], np.float32),
        "ids": np.array([[0, 3, 2], [1, 3, 1]]),
        "odd": np.array([1, np.nan, np.inf, -np.inf], np.float32),
    }
    scope = {name: arrays.from_numpy(array) for name, array in scope.items()} | names
    statements = syntax.parse(text)
    syntax.check_names(statements, scope, scope)
    return Evaluator(arrays, scope).run(statements)


def test_the_engines_test_vectors_hold(arrays):
    lines, wrong = ANSWERS.read_text().splitlines(), []
    for text, shape, numbers in (line.split("\t") for line in lines):
        try:
            result = arrays.to_numpy(Values(arrays).tensor(evaluate(arrays, text)))
            assert str(list(result.shape)) == shape
            np.testing.assert_allclose(result.ravel(), np.array(numbers.split(), float), 2e-6)
        except Exception as error:
            wrong.append(f"{text}: {error!r:.300}")
    assert len(lines) > 200
    assert not wrong, "\n".join(wrong)


def test_dtypes_combine_and_round_as_in_the_engine(arrays):
    for text in (
        "(h * 2.5).dtype == float16 and (h * [1.0, 2, 3, 4]).dtype == 'fp16'",
        "(h * sum(x)).dtype == float16 and (h + row).dtype == torch.float32",
        "(ids * 0.5).dtype == float32 and ((ids > 1) * 2).dtype == int64",
        "all(isinf(h * 60000 * 60000 / 60000)) and (h * 1e5)[1] == 24992",
        "h[0] = 0.1; h[h > 2] = 7; h.dtype == float16 and h[0] == 0.1 and h[-1] == 7",
        "y = x; y[0] = -1; min(x) == 0 and max(2, 3.5) == 3.5",
        "'a.b'.removeprefix('a.') == 'b' and 'ab'.endswith(['x', 'b']) and 'abc'[::-1] == 'cba'",
        "torch.clamp(x, min=2).sum(dim=0, keepdim=True).shape == (1, 3, 4)",
    ):
        assert Values(arrays).truth(evaluate(arrays, f"h = astype(row, half); {text}")), text


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "x.__class__",
        "x.data_ptr()",
        "torch.load('f')",
        "[i for i in x]",
        "lambda: 1",
        "import os",
        "f'{x}'",
        "torch.std(x)",
        "x[0].shape = 1",
        "x[[0, 9]] = 1; x[0.5]",
        "1 if x else 0",
        "a = 'ab'" + "; a = a + a" * 40,
        "a = [1]" + "; a = [a, a]" * 40,
        "1" + " + 1" * 5000,
    ],
    ids=lambda text: text[:20],
)
def test_what_is_outside_the_language_is_refused(arrays, text):
    with pytest.raises((HookError, IndexError)):
        evaluate(arrays, text)


def test_patterns_match_what_they_match_in_the_engine(side):
    model = side.model()
    sites = Sites(framework_for(model), model)
    for pattern, names in {
        ".": ["."],
        "*": ["stem", "head"],
        "blocks.*": ["blocks.0", "blocks.1"],
        "**.l*r": ["blocks.0.linear", "blocks.1.linear"],
        "blocks.1.**": ["blocks.1.linear", "blocks.1.act"],
        " CLASS: Re*": ["blocks.0.act", "blocks.1.act"],
        "value:*.bias": ["stem.bias", "head.bias"],
    }.items():
        assert [site.name for site in sites.match(pattern)] == names
    for pattern, cause in {
        "block.*": "Did you mean",
        "blocks": "never called",
        "op:a": "no ops",
    }.items():
        with pytest.raises(HookError, match=cause):
            sites.match(pattern)


@pytest.mark.parametrize("way", ["cpu", "accelerator", "blocks"])
def test_statistics_agree_with_numpy(arrays, monkeypatch, way):
    if way == "blocks":
        monkeypatch.setattr(statistics, "_BLOCK", 70_000)
    if way != "cpu":
        monkeypatch.setattr(arrays, "quick_statistics", lambda flat: None)
    noise = np.random.default_rng(0).normal(size=300_000).astype(np.float32)
    cases = [noise, noise.clip(0), noise + 1000, noise[:99] * 1e30, noise[:99] * 1e-30, noise * 0]
    cases += [
        noise[:99].astype(np.float16),
        noise[:99] > 0,
        np.arange(-3, 9),
        noise[:99].astype(float),
    ]
    cases += [np.array(x, np.float32) for x in ([1, np.nan, -np.inf, 0, -4], [np.nan], [], 2.5)]
    cases.append(np.concatenate([noise * np.nan, noise * 0, noise * 1e-3, noise + 5])[::4])
    for case in cases:
        report = Report(arrays)
        index = report.tensor(arrays.from_numpy(case))
        report.fetch()
        x = case[np.isfinite(case)].astype(float)
        expected = [case.size, np.isnan(case).sum(), np.isinf(case).sum(), (x == 0).sum()]
        reals = [x.min(), x.max(), x.mean(), x.std(), np.linalg.norm(x)] if x.size else [0] * 5
        expected += [*reals, np.abs(x[x != 0]).min() if x.any() else 0]
        for name, value in zip(statistics.ROW, expected, strict=True):
            slack = 1e-6 * np.abs(x).max(initial=0) if name == "mean" else 0
            assert report.statistic(index, name) == pytest.approx(value, 2e-5, slack), name
