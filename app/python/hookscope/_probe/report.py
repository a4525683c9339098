"""A message in the making. Its numbers stay on their devices until it is finished."""

import math
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from hookscope._probe import dtypes, statistics, trees, wire
from hookscope._probe.arrays import Arrays
from hookscope._probe.wire import Fields, Message

# Well inside the limits of a frame.
_MOST_VALUE_BYTES = 192 << 20
_MOST_TENSORS = 40_000
_MOST_EVENTS = 40_000
_MOST_TREE_ITEMS = 256
_DEEPEST_TREE = 8
_LONGEST_STRING = 200


@dataclass
class _Entry:
    dtype: str
    shape: list[int]
    row: list[float] | None
    reduced: Any = None  # Until there is a row.
    values: Any = None


class Report:
    def __init__(self, arrays: Arrays) -> None:
        self.events: list[Fields] = []
        self.lacks_values = False
        self._arrays = arrays
        self._entries: list[_Entry] = []
        self._numbers: list[tuple[Fields, str, Any, type]] = []
        self._value_bytes = 0
        self._latest: tuple[weakref.ref[Any], int, int] | None = None

    @property
    def is_full(self) -> bool:
        return len(self.events) >= _MOST_EVENTS or len(self._entries) >= _MOST_TENSORS

    def fork(self) -> "Report":
        """The same events so far, with room for values of its own."""
        other = Report(self._arrays)
        other.events, other._numbers = list(self.events), list(self._numbers)
        other._entries = [_Entry(e.dtype, e.shape, e.row, e.reduced) for e in self._entries]
        return other

    def event(self, kind: str, /, **fields: Any) -> Fields:
        fields["event"] = kind
        self.events.append(fields)
        return fields

    def number(self, fields: Fields, key: str, tensor: Any, kind: type = float) -> None:
        """Sets `fields[key]` to the tensor's one value when the numbers are fetched."""
        self._numbers.append((fields, key, tensor, kind))

    def tensor(self, tensor: Any, with_values: bool = False) -> int | None:
        """Its index in the message, or None if it cannot be measured."""
        with self._arrays.unobserved():
            return self._tensor(tensor, with_values)

    def tree(self, value: Any, with_values: bool = False, depth: int = 0) -> Any:
        if self._arrays.is_tensor(value):
            index = self.tensor(value, with_values)
            return f"<tensor of {value.dtype}>" if index is None else {"tensor": index}
        if value is None or (isinstance(value, int) and abs(value) < 1 << 63):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"real": wire.real(value)}
        if isinstance(value, str):
            return value[:_LONGEST_STRING]
        if isinstance(value, self._arrays.lib.dtype):
            name = str(value).rpartition(".")[2]
            return {"dtype": name} if name in dtypes.NAMES else name
        items = trees.items_of(value)
        if items is None or len(items) > _MOST_TREE_ITEMS or depth > _DEEPEST_TREE:
            return f"<{type(value).__name__}>"
        parts = [self.tree(item, with_values, depth + 1) for item in items]
        if (named := trees.named_items(value)) is None:
            return parts
        return {"dict": [[str(key), part] for key, part in zip(named, parts, strict=True)]}

    def fetch(self) -> None:
        """The one transfer."""
        waiting = [entry for entry in self._entries if entry.row is None]
        vectors = [entry.reduced for entry in waiting] + [number[2] for number in self._numbers]
        fetched = iter(self._arrays.fetch(vectors))
        for entry in waiting:
            entry.row = statistics.finish(math.prod(entry.shape), next(fetched))
        for fields, key, _, kind in self._numbers:
            fields[key] = kind(next(fetched)[0])
        self._numbers = []

    def statistic(self, index: int, name: str) -> float:
        """After `fetch`."""
        return (self._entries[index].row or [])[statistics.ROW.index(name)]

    def is_finite(self, index: int) -> bool:
        return not self.statistic(index, "nan") and not self.statistic(index, "inf")

    def message(self, kind: str, /, **fields: Any) -> Message:
        self.fetch()
        parts = [np.array([entry.row for entry in self._entries], "<f8").tobytes()]
        offset = len(parts[0])
        tensors: list[Fields] = []
        for entry in self._entries:
            tensors.append({"dtype": entry.dtype, "shape": entry.shape})
            if entry.values is not None:
                parts.append(self._arrays.to_bytes(entry.values))
                tensors[-1]["values"] = [offset, len(parts[-1])]
                offset += len(parts[-1])
        fields |= {"type": kind, "tensors": tensors, "events": self.events}
        return Message(fields, b"".join(parts))

    def _tensor(self, tensor: Any, with_values: bool) -> int | None:
        arrays = self._arrays
        version = arrays.version_of(tensor)
        # A module often hands on the very tensor that its last child gave it.
        is_known = self._latest and self._latest[0]() is tensor and self._latest[1] == version
        if self._latest and is_known and not with_values:
            return self._latest[2]
        plain = arrays.readable(tensor)
        if plain is None:
            return None
        index = self._latest[2] if self._latest and is_known else self._measure(plain)
        self._latest = None if version is None else (weakref.ref(tensor), version, index)
        if with_values and self._entries[index].values is None:
            size = math.prod(plain.shape) * plain.element_size()
            if self._value_bytes + size <= _MOST_VALUE_BYTES:
                self._value_bytes += size
                self._entries[index].values = plain.clone()
            else:
                self.lacks_values = True
        return index

    def _measure(self, plain: Any) -> int:
        arrays = self._arrays
        entry = _Entry(arrays.dtype_of(plain), list(plain.shape), [0.0] * len(statistics.ROW))
        if math.prod(entry.shape):
            flat = plain.reshape([-1])
            entry.row = arrays.quick_statistics(flat)
            if entry.row is None:
                entry.reduced = statistics.reduce(arrays, flat)
        self._entries.append(entry)
        return len(self._entries) - 1
