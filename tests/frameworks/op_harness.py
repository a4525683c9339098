"""Compares many small functions with eager PyTorch, a few dozen to an exported file.

    CASES = [Case("add", torch.add, normal(2, 3), normal(3)), ...]
    test_matches_pytorch = comparison_test(CASES)

Each case has inputs of its own, so a NaN in one reaches no other's gradients.
"""

import itertools

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils import _pytree as pytree

import application

CASES_PER_FILE = 40
_generator = torch.Generator().manual_seed(0)


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=_generator, dtype=dtype)


def uniform(*shape, low=0.0, high=1.0):
    return torch.rand(shape, generator=_generator) * (high - low) + low


def integers(*shape, low=0, high):
    return torch.randint(low, high, shape, generator=_generator)


class Case:
    """A function of tensors that returns tensors, nested or not.

    Outputs, their dtypes and the float inputs' gradients are compared, each within `tolerance` of
    its largest value. `decomposed=False` is for what PyTorch cannot decompose, or decomposes into
    something that differs from eager. `dynamic` makes the first axis of every input dynamic.
    """

    def __init__(
        self, name, function, *inputs, tolerance=1e-5, gradient=True, decomposed=True, dynamic=False
    ):
        self.name = name
        self.function = function
        self.inputs = inputs
        self.tolerance = tolerance
        self.gradient = gradient
        self.decomposed = decomposed
        self.dynamic = dynamic

    def outputs(self, inputs):
        return [t for t in pytree.tree_leaves(self.function(*inputs)) if t is not None]


class _Reference:
    """Eager PyTorch's outputs, and its gradients under random cotangents."""

    def __init__(self, case):
        leaves = [
            t.clone().requires_grad_(case.gradient and t.is_floating_point()) for t in case.inputs
        ]
        self.outputs = case.outputs(leaves)
        generator = torch.Generator().manual_seed(1)
        self.cotangents = {
            i: torch.randn(output.shape, generator=generator)
            for i, output in enumerate(self.outputs)
            if output.requires_grad
        }
        if self.cotangents:
            sum((self.outputs[i] * c).sum() for i, c in self.cotangents.items()).backward()
        self.gradients = {i: t.grad for i, t in enumerate(leaves) if t.grad is not None}


class _SideBySide(nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = cases

    def forward(self, tensors):
        # The cotangents are inputs too, which only the session's loss reads.
        return [
            case.outputs([tensors[f"x{n}_{i}"] for i in range(len(case.inputs))])
            for n, case in enumerate(self.cases)
        ]


def _run(cases, references, decomposed, folder):
    tensors, shapes, terms, keep = {}, {}, [], []
    first_output = 0
    for n, (case, reference) in enumerate(zip(cases, references, strict=True)):
        for i, tensor in enumerate(case.inputs):
            tensors[f"x{n}_{i}"] = tensor.clone()
            shapes[f"x{n}_{i}"] = {0: torch.export.Dim.AUTO} if case.dynamic else None
        for i, cotangent in reference.cotangents.items():
            tensors[f"c{n}_{i}"], shapes[f"c{n}_{i}"] = cotangent, None
            terms.append(f"sum(outputs[{first_output + i}] * inputs['tensors_c{n}_{i}'])")
        keep += [f"tensors_x{n}_{i}" for i in reference.gradients]
        first_output += len(reference.outputs)

    dynamic_shapes = (shapes,) if any(case.dynamic for case in cases) else None
    program = torch.export.export(_SideBySide(cases), (tensors,), dynamic_shapes=dynamic_shapes)
    torch.export.save(program.run_decompositions() if decomposed else program, folder / "ops.pt2")
    named = {f"tensors_{name}": tensor for name, tensor in tensors.items()}
    session = {"model": "ops.pt2", "inputs": application.input_file(named, folder)}
    if keep:
        session["backward"] = {"loss": _balanced_sum(terms), "keep": keep}
    return application.run_session(session, folder)


def _balanced_sum(terms):
    half = len(terms) // 2
    return f"({_balanced_sum(terms[:half])} + {_balanced_sum(terms[half:])})" if half else terms[0]


def _differences(what, actual, expected, tolerance):
    expected = expected.detach()
    if expected.is_floating_point():
        expected = expected.double().numpy()
        agrees = application.relative_error(actual, expected) <= tolerance
    else:
        expected = expected.numpy()
        agrees = np.array_equal(actual, expected)
    return [] if agrees else [f"{what} is\n{actual!r}\nbut PyTorch gives\n{expected!r}"]


def faults_by_case(cases, decomposed, new_folder):
    """What is wrong with each case. A file that does not run is halved, to find the cause."""
    try:
        references = [_Reference(case) for case in cases]
        return _compare(cases, references, *_run(cases, references, decomposed, new_folder()))
    except Exception as failure:
        if len(cases) == 1:
            return {cases[0]: [f"{type(failure).__name__}: {failure}"]}
    half = len(cases) // 2
    first = faults_by_case(cases[:half], decomposed, new_folder)
    return first | faults_by_case(cases[half:], decomposed, new_folder)


def _compare(cases, references, arrays, report):
    result = {}
    positions = itertools.count()
    for n, (case, reference) in enumerate(zip(cases, references, strict=True)):
        faults = result[case] = []
        for i, expected in enumerate(reference.outputs):
            position = next(positions)
            dtype = report["outputs"][position]["dtype"]
            if f"torch.{dtype}" != str(expected.dtype):
                faults.append(f"output {i} is {dtype}, but PyTorch gives {expected.dtype}")
            actual = arrays.get(f"output/{position}")
            faults += _differences(f"output {i}", actual, expected, case.tolerance)
        for i, expected in reference.gradients.items():
            actual = arrays.get(f"grad/tensors_x{n}_{i}")
            faults += _differences(f"the gradient of input {i}", actual, expected, case.tolerance)
    return result


def comparison_test(cases):
    """A pytest function with one test for each case, exported plainly and decomposed."""
    # The next file then draws the same inputs whether or not it is collected after this one.
    _generator.manual_seed(0)
    forms = {"plain": cases, "decomposed": [case for case in cases if case.decomposed]}
    known = {form: {} for form in forms}
    tests = [
        pytest.param(case, form, id=f"{form}-{case.name}") for form in forms for case in forms[form]
    ]

    @pytest.mark.parametrize(("case", "form"), tests)
    def test(case, form, request, tmp_path_factory):
        if case not in known[form]:
            selected = [item.callspec.params for item in request.session.items if item.obj is test]
            waiting = [p["case"] for p in selected if p["form"] == form]
            batch = waiting[waiting.index(case) :][:CASES_PER_FILE]
            known[form] |= faults_by_case(
                batch, form == "decomposed", lambda: tmp_path_factory.mktemp(form)
            )
        if known[form][case]:
            pytest.fail("\n".join(known[form][case]), pytrace=False)

    return test
