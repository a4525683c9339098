"""The rows that need the real window."""

ROWS = ()


def measure(table, options):
    pass
