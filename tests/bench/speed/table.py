"""The printed results."""

import json


class Table:
    def __init__(self):
        self.passed = True

    def add(self, measure, case, ours, theirs, limit=None, unit="ms"):
        """Without `theirs` it is a figure, not a ratio."""
        value = ours if theirs is None else ours / theirs
        shown = f"{ours:9.1f} {unit}"
        if theirs is not None:
            shown += f" ÷ {theirs:9.1f} {unit} = {value:5.2f}"
        if limit is not None:
            shown += f"  target {limit:.2f}  {'ok' if value <= limit else 'MISSED'}"
            self.passed &= value <= limit
        print(f"{measure:42} {case:14} {shown}", flush=True)

    def add_lines(self, text):
        """From another process, which prints the arguments of add() as a JSON object a line."""
        for line in text.splitlines():
            if line.startswith("{"):
                self.add(**json.loads(line))
