"""Options of `hookscope run` that change what it records or holds, but no result."""

import numpy as np
import pytest
import torch

import application


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Its 42 MB of weights pass a quarter of the smallest memory budget."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(10)), torch.nn.ReLU())
    x = torch.randn(8, 1024)
    file = tmp_path_factory.mktemp("stack") / "stack.pt2"
    torch.export.save(torch.export.export(model, (x,)), file)
    return {"model": str(file)}, model(x).detach().numpy()


def test_a_memory_budget_changes_no_bit(stack, tmp_path):
    session, expected = stack
    free, _ = application.run_session(session, tmp_path)
    bound, _ = application.run_session(session, tmp_path, ["--memory", "100MB", "--repeat", "2"])
    np.testing.assert_array_equal(bound["output/0"], free["output/0"])
    assert application.relative_error(bound["output/0"], expected) < 1e-5


def test_histograms_count_each_power_of_two(stack, tmp_path):
    hook = {"name": "last", "kind": "forward", "at": "type:relu"}
    arrays, report = application.run_session(
        {**stack[0], "hook": [hook]}, tmp_path, ["--histograms"]
    )
    values = arrays["output/0"]
    exponents = np.frexp(values[values != 0])[1] - 1
    assert report["captures"][0]["histogram"] == {
        "lowest_exponent": exponents.min(),
        "counts": np.bincount(exponents - exponents.min()).tolist(),
    }
