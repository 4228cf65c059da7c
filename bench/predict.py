#!/usr/bin/env python3
"""Predicts how gort scales, on the modelled machine in scale/. SCALE_<name> in the environment
changes one of the prices in scale/model/costs.h, and SCALE_longer multiplies the window."""

import argparse
import sys
from pathlib import Path

from runner import scale
from runner.measure import BenchError
from runner.scale_runs import STEPS, Model, Row, ThisMachine

CHECK_PROCS, CHECK_STEPS = 32, 1e8
# The least and the most of the ideal speed-up, for each expectation in scale/workloads/workloads.h.
BOUNDS = {"scales": (1 / 3, 2), "perfect": (0.95, 1.05), "slowed": (0.1, 0.8),
          "collapses": (0, 0.1)}


def counts(text: str) -> list[int]:
    numbers = [int(word) for word in text.split(",")]
    if not all(1 <= number <= 192 for number in numbers):
        raise argparse.ArgumentTypeError(f"{text!r} is not from 1 to 192")
    return numbers


def effort(text: str) -> float:
    if not 1e6 <= float(text) <= 1e12:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 1e6 to 1e12")
    return float(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="only these")
    add("--bin", type=Path, default=Path("build/bench"), metavar="DIR",
        help="where bench-scale-model was built (%(default)s)")
    add("--procs", type=counts, default=",".join(map(str, scale.PROCS)),
        help="P counts (%(default)s)")
    add("--why", action="store_true",
        help="list the dearest lines and the system calls, at the last P count")
    add("--kernel", action="store_true",
        help="guess at the locks of epoll, the table of files and the address space too")
    add("--steps", type=effort, help=f"the effort that each run may take ({STEPS:g})")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--list", action="store_true", help="describe the workloads")
    add("--real", action="store_true", help="measure this machine instead")
    add("--check", action="store_true",
        help=f"fail unless the model passes its own checks, and independent work scales to "
        f"{CHECK_PROCS} Ps")
    return parser.parse_intermixed_args()


def check(model: Model, rows: list[Row], failures: list[str]) -> None:
    for row in rows:
        if row.expectation in BOUNDS:
            least, most = (CHECK_PROCS * share for share in BOUNDS[row.expectation])
            speed_up = model.run(row, CHECK_PROCS).speed_up(model.run(row, 1))
            verdict = f"{row.name:16}{speed_up:5.1f}, expected {least:.1f} to {most:.1f}"
            print(verdict, flush=True)
            if not least <= speed_up <= most:
                failures.append(verdict)


def main() -> int:
    options = parse_options()
    failures: list[str] = []
    if options.real:
        machine = ThisMachine(options.bin.resolve())
        scale.measure(machine, machine.rows(options.workloads), options.procs, 3, failures)
    else:
        model = Model(options.bin.resolve(),
                      options.steps or (CHECK_STEPS if options.check else STEPS))
        rows = model.rows(options.workloads)
        if options.list:
            print("\n".join(f"{row.name:16}{row.about}" for row in rows))
        elif options.check:
            check(model, rows, failures)
        else:
            scale.predict(model, rows, options.procs, failures, options.kernel, options.why)
    for failure in failures:
        print(f"failed: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"predict: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
