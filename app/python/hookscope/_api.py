"""The package's public functions. Each loads only what it needs, and only when it is called."""

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hookscope._errors import ExportError
from hookscope._export import overrides
from hookscope._export.manifest import Note, Origin
from hookscope._models import framework_of, not_a_model

if TYPE_CHECKING:
    from hookscope._probe.attachment import Attachment


class Probe:
    """What `attach` returns. It watches until `detach()` or the end of a `with` block."""

    __module__ = "hookscope"

    def __init__(self, attachment: "Attachment") -> None:
        self._attachment = attachment

    @property
    def socket(self) -> Path | None:
        """Where a window connects, for `ssh -L`. None if no socket could be made."""
        return self._attachment.socket

    def detach(self) -> None:
        """Sends the last step and takes every hook off the model. A second call does nothing."""
        self._attachment.detach()

    def __enter__(self) -> "Probe":
        return self

    def __exit__(self, *error: object) -> None:
        self.detach()


def attach(
    model: Any,
    session: str | os.PathLike[str] | None = None,
    record: str | os.PathLike[str] | None = None,
    *,
    record_every: int | None = None,
) -> Probe:
    """Let the window watch and hook `model` while this job runs. Each call of it is a step.

    `session` is a `.hooks.toml` file whose hooks run with or without a window. `record` is a
    `.hookrec` file to write. It has all modules' statistics in every `record_every`-th step, or
    in none with 0; by default in the first 200 steps and then in every 50th.

    Returns the probe, whose `detach()` leaves the model as it was.
    Raises `SessionError` if the session cannot be read or does not fit the model.
    """
    from hookscope._probe.attachment import Attachment

    if record_every is not None and (not isinstance(record_every, int) or record_every < 0):
        raise ValueError(f"record_every must be a count of steps, not {record_every!r}")
    files = (None if name is None else Path(name).expanduser() for name in (session, record))
    session_file, recording = files
    return Probe(Attachment(model, session_file, recording and recording.absolute(), record_every))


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
    framework = framework_of(model)
    if framework is None:
        raise ExportError(not_a_model(model))
    if isinstance(args, Mapping):
        raise ExportError("args is a mapping. Pass keyword arguments as kwargs=...")
    if not isinstance(kwargs, Mapping | None):
        raise ExportError(f"kwargs must be a mapping of names, not {type(kwargs).__name__}")
    destination = Path(path).expanduser()
    args, kwargs = tuple(args) if isinstance(args, tuple | list) else (args,), dict(kwargs or {})
    with _without_probes():
        if framework == "torch":
            from hookscope._export.pytorch.exporter import export_module

            origin = Origin(set=overrides.spell(set_kwargs))
            return export_module(model, destination, args, kwargs, origin)

        from hookscope._export.paddlepaddle.exporter import export_layer

        if set_kwargs:
            raise ExportError("set_kwargs is for PyTorch. Change the value where it is passed.")
        return export_layer(model, destination, args, kwargs)


def export_decode_step(
    model: Any,
    path: str | os.PathLike[str],
    *,
    tokenizer: Any = None,
    past: Any = None,
    end_tokens: Sequence[int] | None = None,
    set_kwargs: Mapping[str, Any] | None = None,
) -> list[Note]:
    """Save one step of a PyTorch language model's generation, for a session's `[generate]`.

    A Hugging Face model needs nothing more. Any other is called as `model(ids)` with the whole
    text so far, and returns logits first. If it has a cache, give an empty one as `past`: tensors
    in tuples, lists or dicts, each with size 0 along the axis that grows. It is then called as
    `model(new_ids, past)`, and returns `(logits, present)`.

    A Hugging Face `tokenizer` is saved beside the file, so that prompts can be typed.
    `end_tokens` end a text. Otherwise it is as `hookscope.export`.
    """
    if framework_of(model) != "torch":
        raise ExportError(f"the model must be a torch.nn.Module, not {type(model).__name__}")

    from hookscope._export.pytorch import companions, decoding

    destination = Path(path).expanduser()
    origin = Origin(set=overrides.spell(set_kwargs))
    options = decoding.Options(tokenizer, past, end_tokens)
    with _without_probes():
        notes = decoding.export_step(model, destination, options, origin)
    if tokenizer is not None:
        companions.save_tokenizer(tokenizer, destination)
    return notes


def _without_probes() -> contextlib.AbstractContextManager[None]:
    attachment = sys.modules.get("hookscope._probe.attachment")
    return attachment.lifted() if attachment else contextlib.nullcontext()
