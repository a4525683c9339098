"""Export models for Hookscope, the neural network debugger."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from hookscope import overrides
from hookscope.errors import ExportError
from hookscope.generation import export_decode_step
from hookscope.manifest import Note, Origin

__all__ = ["ExportError", "Note", "export", "export_decode_step"]


def export(
    model: Any,
    path: str | os.PathLike[str],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    set_kwargs: Mapping[str, Any] | None = None,
) -> list[Note]:
    """Save `model`, as called by `model(*args, **kwargs)`, in a file that Hookscope opens.

    The model is exported in the mode that it is in (training or evaluation) and is left as it
    was. The example inputs become the file's default inputs. A PyTorch module gives one `.pt2`
    file; a Paddle layer gives `NAME.json`, `NAME.pdiparams` and `NAME.hookscope.zip`.

    `set_kwargs` bakes other values in for arguments of modules: `{"layers.*.attn.scale": 0.5}`.

    Returns notes on what the file cannot hold, which the window shows too.
    Raises `ExportError` if the model cannot be exported; a file already at `path` then stays.
    """
    # Whoever holds a model has imported its framework, so no other one needs to be loaded.
    paddle = sys.modules.get("paddle")
    if paddle is not None and isinstance(model, paddle.nn.Layer):
        from hookscope.paddlepaddle.exporter import export_layer

        if set_kwargs:
            raise ExportError("set_kwargs is for PyTorch. Change the value where it is passed.")
        return export_layer(model, path, args, kwargs)

    torch = sys.modules.get("torch")
    if torch is None or not isinstance(model, torch.nn.Module):
        raise ExportError(
            f"the model must be a torch.nn.Module or a paddle.nn.Layer, not {type(model).__name__}"
        )

    from hookscope.pytorch.exporter import export_module

    return export_module(model, path, args, kwargs, Origin(set=overrides.spell(set_kwargs)))
