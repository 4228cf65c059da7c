#!/usr/bin/env python3
"""Measures gort beside Go and other runtimes. `make bench` runs this, and
passes options on: make bench BENCH_ARGS="yield spawn --procs 1 --pairs 9"."""

import argparse
import math
import os
import shlex
import signal
import sys
from pathlib import Path

from runner import (chart, libraries, markdown, parallel, profiles, programs, scale, sections,
                    services, waiting)
from runner.measure import BenchError
from runner.workloads import ALL_NAMES

SECTIONS = {
    "go": sections.against_go,
    "peers": sections.against_peers,
    "parallel": parallel.measure,
    "services": services.measure,
    "alone": sections.gort_alone,
    "growth": sections.growth,
    "crowded": sections.crowded,
    "builds": sections.against_build,
    "libraries": libraries.measure,
    "profiles": profiles.measure,
    "scale": scale.predicted_section,
    "scale-real": scale.measured_section,
}
SECTION_NAMES = [*SECTIONS, "waiting"]


def count(text: str) -> int:
    if not text.strip().isdecimal() or not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 1 to 1024")
    return int(text)


def counts(text: str) -> list[int]:
    return [count(word) for word in text.split(",")]


def seconds(text: str) -> float:
    value = float(text.strip().removesuffix("s"))
    if not value >= 0:
        raise ValueError(text)
    return value


def window(text: str) -> float:
    if not 0.05 <= seconds(text) <= 60:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 0.05 to 60 seconds")
    return seconds(text)


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def section_names(text: str) -> list[str]:
    names = words(text)
    for name in names:
        if name not in SECTION_NAMES:
            raise argparse.ArgumentTypeError(
                f"{name!r} is not one of {', '.join(SECTION_NAMES)}")
    return names


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD",
        help=f"only these, of: {', '.join(ALL_NAMES)}")
    add("--bin", type=Path, default=Path("build/bench"), metavar="DIR",
        help="where bench-gort was built (%(default)s)")
    add("--sections", type=section_names, default="go,peers,parallel,services,alone",
        help="any of go, peers, parallel (tasks and loops), "
        "services (writers, and examples/kv), "
        "alone (stopping the world, dumps, idling, "
        "tracing), growth (a tenth, once and ten times the size), crowded "
        "(64 Ps), scale (speed-ups to 128 Ps, predicted by a model), scale-real (the same, "
        "measured), builds (against another build), libraries (cancelling their "
        "calls, and gort-curl) and waiting (mixed programs); default %(default)s")
    add("--procs", type=counts, default="1,2", help="P counts (%(default)s)")
    add("--pairs", type=count, default=5,
        help="interleaved runs of each program (%(default)s)")
    add("--against", type=Path, metavar="DIR",
        help="the top of another build of gort, for builds and waiting")
    add("--write", type=Path, metavar="FILE",
        help="put each table between its markers in this Markdown file")
    add("--chart", type=Path, metavar="FILE",
        help="draw the ratios to Go in this SVG file")
    add = parser.add_argument_group("the waiting section").add_argument
    add("--cells", type=words, default="*", metavar="PATTERNS",
        help="only those that match, as in 'echo/*,*/chain/20us/8/1P,calls/*'")
    add("--sample", type=int, default=500, metavar="N",
        help="how many of the grid's 3,780 cells to run (%(default)s)")
    add("--seed", type=int, default=0, help="chooses them (%(default)s)")
    add("--window", type=window, default=0.5, metavar="SECONDS",
        help="how long events fall due in each (%(default)s)")
    add("--rounds", type=count, default=1,
        help="interleaved runs of each (%(default)s)")
    add("--log", type=Path, metavar="FILE",
        help="append each round here, and count those already there")
    add("--seconds", type=seconds, default=math.inf,
        help="start no round after this long; 0 only sums up the log")
    extra = shlex.split(os.environ.get("BENCH_ARGS", ""))
    options = parser.parse_intermixed_args(sys.argv[1:] + extra)
    for name in options.workloads:
        if name not in ALL_NAMES:
            parser.error(f"{name!r} is not one of {', '.join(ALL_NAMES)}")
    return options


def main() -> int:
    options = parse_options()
    if options.write:
        markdown.check_markers(options.write, options.sections)
    other_build = options.against and options.against.resolve()
    plan = waiting.Plan(options.cells, options.sample, options.seed, options.window,
                        options.rounds, options.log, options.seconds)
    run = sections.Run(programs.Programs(options.bin.resolve(), other_build),
                       options.workloads, options.procs, options.pairs)
    for name in options.sections:
        tables = ([SECTIONS[name](run)] if name in SECTIONS
                  else waiting.measure(run.programs, run.procs, plan, run.failures))
        if options.write and any(table.rows for table in tables):
            markdown.replace_between_markers(options.write, name, tables)
    if options.chart:
        if not run.bars:
            raise BenchError("no chart: nothing was compared with Go")
        options.chart.write_text(chart.draw(run.bars), encoding="utf-8")
    for failure in run.failures:
        print(f"failed: {failure}", file=sys.stderr)
    return 1 if run.failures else 0


if __name__ == "__main__":
    # Unwind on SIGTERM too, so that no benchmark is left running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
