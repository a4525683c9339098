"""What is asked of a model in the same way, whichever framework it is from."""

import inspect
import sys
from collections.abc import Callable
from typing import Any


def framework_of(model: Any) -> str | None:
    """Whoever holds a model has imported its framework, so none needs to be loaded to tell."""
    for name, base in (("paddle", "Layer"), ("torch", "Module")):
        library = sys.modules.get(name)
        if library is not None and isinstance(model, getattr(library.nn, base)):
            return name
    return None


def not_a_model(thing: Any) -> str:
    return f"the model must be a torch.nn.Module or a paddle.nn.Layer, not {type(thing).__name__}"


def positional_names(forward: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(forward).parameters.values()
    return [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]


def argument_names(forward: Callable[..., Any], count: int) -> list[str]:
    """A name for each of `count` positional arguments. Those in `*rest` are `rest_0` and so on."""
    parameters = inspect.signature(forward).parameters.values()
    rest = next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), "args")
    return [*positional_names(forward), *(f"{rest}_{index}" for index in range(count))][:count]


def matches_glob(pattern: str, name: str) -> bool:
    """`*` is any text without a dot, and `**` any text but none. No pattern is slow."""
    reached = {0}  # How much of the name the pattern so far can match.
    for piece in pattern.replace("**", "\0"):
        if not reached:
            break
        if piece == "\0":
            reached = set(range(min(reached) + 1, len(name) + 1))
        elif piece == "*":
            for end in range(min(reached), len(name)):
                if end in reached and name[end] != ".":
                    reached.add(end + 1)
        else:
            reached = {end + 1 for end in reached if name[end : end + 1] == piece}
    return len(name) in reached
