"""Runs Hookscope and its peers in turn, with the same threads, and prints ratios.

    python tests/bench/speed FOLDER [--rows ROW ...] [--cases CASE ...] [--threads T] [--rounds R]

It needs tests/frameworks/requirements.txt, and `torchlens` for that peer. The models are downloaded
and exported into FOLDER, unless they are there already; the `budget` row writes 8 GB there for a
while. A ratio compares best times. The exit status is 1 if a target is missed. HOOKSCOPE_BINARY
names another build.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import check_models  # noqa: F401  This puts the packages below on the path.

# isort: split
import cases
import engine_rows
import memory_rows
import torch
import transformers
import window_rows
from table import Table

ROWS = (*engine_rows.ROWS, "memory", "torchlens", "paddle", "budget", *window_rows.ROWS)


def paddle_row(table, options):
    """In a process of its own, since Paddle and PyTorch each bring their own OpenMP."""
    script = Path(__file__).with_name("paddle_row.py")
    arguments = map(str, (options.folder, options.threads, options.rounds, options.repeat))
    environment = {**os.environ, "OMP_NUM_THREADS": str(options.threads)}
    command = [sys.executable, "-W", "ignore", script, *arguments]
    table.add_lines(subprocess.check_output(command, env=environment, text=True))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--cases", nargs="+", choices=cases.SIZES, default=list(cases.SIZES))
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--repeat", type=int, default=3, help="passes in each turn of a round")
    options = parser.parse_args()
    if min(options.threads, options.rounds) < 1 or options.repeat < 2:
        parser.error("--threads and --rounds must be at least 1, and --repeat at least 2")
    options.folder.mkdir(parents=True, exist_ok=True)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(options.threads)
    print(f"PyTorch {torch.__version__}, threads: {options.threads}")

    table = Table()
    for name in options.cases if {*engine_rows.ROWS, "memory"} & set(options.rows) else ():
        case = cases.load(name, options.folder)
        engine_rows.measure(table, case, options)
        if "memory" in options.rows:
            memory_rows.peak(table, case, options)
    if "paddle" in options.rows:
        paddle_row(table, options)
    if "budget" in options.rows:
        memory_rows.budget(table, options)
    window_rows.measure(table, options)
    # Last, since it leaves PyTorch's functions wrapped.
    for name in options.cases if "torchlens" in options.rows else ():
        engine_rows.beside_torchlens(table, cases.load(name, options.folder), options)
    return 0 if table.passed else 1


if __name__ == "__main__":
    sys.exit(main())
