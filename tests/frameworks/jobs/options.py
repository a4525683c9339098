"""The flags that all these jobs take. Each prints `ready` once attached, then a line a step."""

import argparse
import time

import hookscope


def parse(**more):
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--sleep", type=float, default=0, help="seconds between steps")
    parser.add_argument("--session")
    parser.add_argument("--record")
    parser.add_argument("--fault-step", type=int, help="feeds the model an infinity in this step")
    parser.add_argument("--fault-rank", type=int, default=0)
    for name, settings in more.items():
        parser.add_argument(f"--{name}", **settings)
    return parser.parse_args()


def say(text):
    print(f"{text}\n", end="", flush=True)


def steps(model, options):
    hookscope.attach(model, options.session, options.record)
    say("ready")
    for step in range(options.steps):
        yield step
        time.sleep(options.sleep)


def is_faulty(options, step, rank=0):
    return step == options.fault_step and rank == options.fault_rank
