"""Timing by turns, so that every contender meets the same load."""

import time

import application

STATISTICS = {"hook": [{"name": "all", "kind": "forward", "at": "op:*"}]}


def of_function(work, repeat):
    """A turn, which gives its best time in milliseconds."""

    def turn():
        times = []
        for _ in range(repeat):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return min(times) * 1e3

    return turn


def of_hookscope(session, folder, expected, threads, repeat, limit=1e-4):
    """The same for a session. Its first pass packs the weights, and is one more."""
    flags = ["--repeat", str(repeat + 1), "--threads", str(threads)]
    flags += ["--histograms"] if "hook" in session else []

    def turn():
        arrays, report = application.run_session(session, folder, flags)
        error = application.relative_error(arrays["output/0"], expected)
        if not error <= limit:
            raise application.RunFailed(f"the output is {error:.1e} away from the framework's")
        return min(each["forward"] + each["backward"] for each in report["repeats"]) * 1e3

    return turn


def best_of(turns, rounds):
    results = [{name: turn() for name, turn in turns.items()} for _ in range(rounds)]
    return {name: min(result[name] for result in results) for name in turns}
