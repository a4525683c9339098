"""Export models for Hookscope, the neural network debugger, or attach it to a running job."""

import contextlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hookscope import overrides
from hookscope.errors import ExportError, SessionError
from hookscope.generation import export_decode_step
from hookscope.manifest import Note, Origin

if TYPE_CHECKING:
    from hookscope.probe.attachment import Probe

__all__ = ["ExportError", "Note", "SessionError", "attach", "export", "export_decode_step"]


def attach(
    model: Any,
    session: str | os.PathLike[str] | None = None,
    record: str | os.PathLike[str] | None = None,
    *,
    record_every: int | None = None,
) -> "Probe":
    """Let the window watch and hook `model` while this job runs. Each call of it is a step.

    `session` is a `.hooks.toml` file whose hooks run with or without a window. `record` is a
    `.hookrec` file to write. It has all modules' statistics in every `record_every`-th step, or
    in none with 0; by default in the first 200 steps and then in every 50th.

    Returns the probe, whose `detach()` leaves the model as it was.
    Raises `SessionError` if the session cannot be read or does not fit the model.
    """
    from hookscope.probe.attachment import Probe

    if record_every is not None and (not isinstance(record_every, int) or record_every < 0):
        raise ValueError(f"record_every must be a count of steps, not {record_every!r}")
    files = (None if name is None else Path(name).expanduser() for name in (session, record))
    session_file, recording = files
    return Probe(model, session_file, recording and recording.absolute(), record_every)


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
    attachment = sys.modules.get("hookscope.probe.attachment")
    with attachment.lifted() if attachment else contextlib.nullcontext():
        return _export(model, path, args, kwargs, set_kwargs)


def _export(
    model: Any,
    path: str | os.PathLike[str],
    args: Any,
    kwargs: Mapping[str, Any] | None,
    set_kwargs: Mapping[str, Any] | None,
) -> list[Note]:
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
