"""Where the job's thread waits while it is paused, and the commands that hold and release it."""

import threading
import time
from collections import deque
from collections.abc import Iterator


class Gate:
    def __init__(self) -> None:
        self.next_step = 0
        self.stops_at_next_call = False
        self.ranks_held = 1  # Those on other hosts, or with no probe, run on into a collective.
        self._changed = threading.Condition()
        self._is_open = True  # Nobody is there to resume.
        self._hold_at: int | None = None
        self._is_agreed = True  # False while the ranks look for a step to pause at.
        self._paused_in: int | None = None
        self._edits: deque[str] = deque()

    def set_watched(self, is_watched: bool) -> None:
        with self._changed:
            self._is_open = not is_watched
            if not is_watched:
                self.resume("end", None)

    def reach(self) -> int:
        """Stops before the next step, until `hold_at` names the step to pause at."""
        with self._changed:
            self._is_agreed = False
            return self.next_step

    def hold_at(self, step: int, ranks: int) -> None:
        with self._changed:
            self._hold_at, self._is_agreed, self.ranks_held = step, True, ranks
            self._changed.notify_all()

    def edit(self, text: str) -> None:
        with self._changed:
            if self._paused_in is not None:
                self._edits.append(text)
                self._changed.notify_all()

    def resume(self, until: str, step: int | None) -> None:
        """`step` is the earliest in which a rank is paused."""
        with self._changed:
            self._hold_at = None if until == "end" or step is None else step + 1
            self.stops_at_next_call = (
                until == "call" and step is not None and self._paused_in == step
            )
            if self._paused_in is None or not self.holds(self._paused_in):
                self._paused_in = None  # Else this rank is ahead, and waits for the others.
            self._is_agreed = True
            self._changed.notify_all()

    def begin_step(self) -> int:
        with self._changed:
            self._changed.wait_for(lambda: self._is_agreed)
            self.next_step += 1
            return self.next_step - 1

    def holds(self, step: int) -> bool:
        hold_at = self._hold_at
        return hold_at is not None and step >= hold_at

    def close(self, step: int) -> bool:
        """Begins a pause, unless nobody could end it."""
        with self._changed:
            if not self._is_open:
                self._paused_in, self.stops_at_next_call = step, False
                self._edits.clear()
            return not self._is_open

    def edits(self, patience: float | None) -> Iterator[str]:
        """Waits for each, until the pause ends. Raises TimeoutError when patience does."""
        deadline = None if patience is None else time.monotonic() + patience
        while True:
            with self._changed:
                left = None if deadline is None else deadline - time.monotonic()
                if not self._changed.wait_for(lambda: self._edits or self._paused_in is None, left):
                    raise TimeoutError
                if not self._edits:
                    return
                text = self._edits.popleft()
            yield text
