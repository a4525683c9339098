"""Plain `paddle.jit.save` files give eager Paddle's outputs and gradients."""

import functools

import pytest

import paddle_networks
import paddle_op_list
import saved_cases


@pytest.fixture(scope="module")
def misses(tmp_path_factory):
    @functools.cache
    def written(group, *names):
        folder = tmp_path_factory.mktemp(group)
        saved_cases.write(folder, group, names)
        return folder

    return lambda name, *group: saved_cases.misses(saved_cases.errors(written(*group) / name))


@pytest.mark.parametrize("name", paddle_op_list.for_version(is_legacy=False))
def test_op_agrees_with_paddle(name, misses):
    assert misses(name, "ops") == {}


@pytest.mark.parametrize("name", paddle_networks.SMALL)
def test_network_agrees_with_paddle(name, misses):
    assert misses(name, "small") == {}


# tests/bench/check_paddle.py has the other families, which take minutes.
VISION = ["lenet", "mobilenet_v3_small", "squeezenet"]


@pytest.mark.parametrize("name", VISION)
def test_vision_model_agrees_with_paddle(name, misses):
    assert misses(name, "vision", *VISION) == {}
