"""What differs in Paddle. A definition here takes the place of the one of its name."""

from typing import Any

import numpy
import paddle
from script_base import Applied
from script_expressions import compute


def after(applied: Applied, module: Any, hook: Any, **options: bool) -> None:
    applied.callback(module.register_forward_post_hook(hook, with_kwargs=True, **options).remove)


def all_modules(model: Any) -> dict[str, Any]:
    return {".": model, **dict(model.named_sublayers(remove_duplicate=False))}


def autocast(model: Any, dtype: Any, **options: Any) -> Any:
    """None turns it off."""
    name = "bfloat16" if dtype == paddle.bfloat16 else "float16"
    return paddle.amp.auto_cast(dtype is not None, dtype=name, **options)


def tensor_of(value: Any, dtype: Any, beside: Any) -> Any:
    if not isinstance(value, paddle.Tensor):
        exact = dtype if dtype in (paddle.int64, paddle.bool) else paddle.float64
        value = paddle.to_tensor(value, exact, getattr(beside, "place", None))
    return value if value.dtype == dtype else value.astype(dtype)


def set_values(weight: Any, values: Any, dtype: Any) -> None:
    # get_tensor() does not keep its tensor alive, so this one needs a name.
    placed = values.astype(dtype)._copy_to(weight.place, True)
    if weight.grad is not None:
        weight.clear_gradient(False)
    weight.get_tensor()._share_data_with(placed.get_tensor())


def version_of(tensor: Any) -> int:
    return int(tensor.inplace_version)


def versioned_copy(tensor: Any, dtype: Any) -> Any:
    return tensor.astype(dtype)


def set_gradient(parameter: Any, values: Any) -> None:
    if values is None:
        parameter.clear_gradient(False)
    else:
        parameter.grad = values.astype(parameter.dtype)


def needs_gradient(tensor: Any) -> bool:
    return not tensor.stop_gradient


def after_state_dict(model: Any, edit: Any) -> Any:
    return model.register_state_dict_hook(lambda state: edit(state, ""))


def plain_index(index: Any) -> Any:
    if isinstance(index, tuple):
        return tuple(map(plain_index, index))
    return index.numpy() if isinstance(index, paddle.Tensor) else index


def gathered(x: Any, places: Any) -> Any:
    if not places.size:
        return paddle.zeros(places.shape, x.dtype)
    chosen = paddle.to_tensor(places.flatten(), place=x.place)
    return compute(lambda t: paddle.gather(t.flatten(), chosen).reshape(places.shape), x)


def picked(x: Any, index: Any) -> Any:
    """NumPy finds the places, since Paddle misplaces axes where arrays meet `None` or `...`."""

    return gathered(x, numpy.arange(x.size).reshape(x.shape)[plain_index(index)])


def filled(x: Any, index: Any, new: Any) -> Any:
    sources = numpy.arange(x.size).reshape(x.shape)
    sources[plain_index(index)] = numpy.arange(x.size, x.size + new.size).reshape(new.shape)
    if not new.size:
        return x
    return compute(
        lambda old, more: gathered(paddle.concat([old.flatten(), more.flatten()]), sources), x, new
    )
