"""What differs in Paddle. A definition here takes the place of the one of its name."""

from typing import Any

import paddle
from script_base import Applied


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
    weight.clear_gradient(False)
    weight.get_tensor()._share_data_with(
        values.astype(dtype)._copy_to(weight.place, True).get_tensor()
    )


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
