"""The cells of the waiting benchmark: which there are, and how one is run."""

import fnmatch
import itertools
import os
import random
import subprocess
from dataclasses import dataclass, replace

from .measure import HANG_SECONDS, BenchError, Job, Program, figures_in, load_with_wrk
from .programs import Programs

FOREGROUNDS = ("sleep", "heartbeat", "spawn", "timers", "hook", "echo", "connect", "locked", "job")
BACKGROUNDS = ("loop", "yield", "sleep", "usleep", "mutex", "pingpong", "chain")
TURN_MICROSECONDS = (2, 4, 7, 12, 20, 35, 60, 90, 170, 240, 400, 700, 1300, 2500, 5000)
CROWDS = (8, 400)
SLICED = ("loop", "usleep", "mutex")  # backgrounds that never park

Figures = dict[str, float]


@dataclass(frozen=True)
class Cell:
    foreground: str
    background: str
    turn: int
    crowd: int
    procs: int
    title: str = ""  # only the few cells outside the grid have one

    @property
    def name(self) -> str:
        what = self.title or f"{self.foreground}/{self.background}/{self.turn}us/{self.crowd}"
        return f"{what}/{self.procs}P"


CALLS = Cell("none", "calls", 1, 100, 0, "calls")
THREADS = Cell("jobs", "none", 1, 1, 0, "threads")
HTTPD = Cell("", "", 0, 0, 0, "httpd")


def choose(procs: list[int], patterns: list[str], sample: int, seed: int) -> list[Cell]:
    """Those that match any pattern, shuffled so that a run cut short is a fair sample too."""
    grid = [Cell(*row) for row in itertools.product(
        FOREGROUNDS, BACKGROUNDS, TURN_MICROSECONDS, CROWDS, procs)]
    others = [replace(cell, procs=count) for cell in (CALLS, HTTPD) for count in procs]
    others.append(replace(THREADS, procs=max(procs)))
    for pattern in patterns:
        if not fnmatch.filter((cell.name for cell in grid + others), pattern):
            raise BenchError(f"no cell matches {pattern!r}: they have names such as "
                             f"{grid[0].name} and {others[0].name}")
    random.Random(seed).shuffle(grid)

    def matching(cells: list[Cell]) -> list[Cell]:
        return [cell for cell in cells
                if any(fnmatch.fnmatch(cell.name, pattern) for pattern in patterns)]

    return matching(others) + matching(grid)[:sample]


def runtimes(programs: Programs, cell: Cell) -> list[Program]:
    """gort, and what it is compared with."""
    gort = programs.beside("bench-httpd" if cell.title == HTTPD.title else "bench-cell")
    found = [gort, programs.go]
    if cell.title == CALLS.title:
        found.append(replace(programs.beside("bench-pthreads-calls"), name="pthreads"))
    if programs.other_build and cell.title != HTTPD.title:
        found.append(programs.in_other_build(gort))
    return [program for program in found if program]


def run(programs: Programs, program: Program, cell: Cell, window: float) -> Figures:
    if cell.title == HTTPD.title:
        job = Job(program, "httpd-mixed", cell.procs)
        return load_with_wrk(job, max(2, round(window))).values
    grace = HANG_SECONDS if cell.title == THREADS.title else window / 2
    command = [programs.beside("bench-observer").path, cell.foreground, cell.background,
               cell.turn, cell.crowd, round(window * 1e3), round(grace * 1e3), program.path]
    command += ["cell"] if program is programs.go else []
    try:
        result = subprocess.run(
            list(map(str, command)), text=True, capture_output=True,
            env={**os.environ, **program.environment(cell.procs)},
            timeout=2 * window + grace + HANG_SECONDS)
    except subprocess.TimeoutExpired:
        raise BenchError(f"{program.name} {cell.name}: never started") from None
    if result.returncode != 0:
        raise BenchError(f"{program.name} {cell.name}: {result.stderr.strip()}")
    return {name: value for name, value, _ in figures_in(result.stdout)}
