"""The waiting benchmark: gathers rounds of its cells, and sums them up."""

import json
import shutil
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from . import cells
from .cells import Cell, Figures
from .markdown import Table, number
from .measure import BenchError
from .programs import OTHER_BUILD, Programs, leave_out

SHORT_ENOUGH_US = 5_000  # a wait below this is as good as Go's; twice it beside cells.SLICED
JOB_ALLOWANCE = 3  # a long job gives way to short ones, so it may take this many times Go's

Round = dict[str, Figures]  # by runtime


@dataclass(frozen=True)
class Plan:
    patterns: list[str]
    sample: int
    seed: int
    window: float
    rounds: int
    log: Path | None
    seconds: float


def read_log(plan: Plan) -> dict[str, list[Round]]:
    """The rounds that earlier runs made with the same window, by cell."""
    rounds = defaultdict(list)
    if plan.log and plan.log.exists():
        for index, line in enumerate(plan.log.read_text(encoding="utf-8").splitlines()):
            try:
                record = json.loads(line)
                if record["window"] == plan.window:
                    rounds[record["cell"]].append(record["figures"])
            except (ValueError, KeyError, TypeError):
                raise BenchError(f"{plan.log}:{index + 1}: not the record of a cell") from None
    return rounds


def run_round(programs: Programs, plan: Plan, cell: Cell, backwards: bool) -> Round:
    order = cells.runtimes(programs, cell)[::-1 if backwards else 1]
    figures = {program.name: cells.run(programs, program, cell, plan.window) for program in order}
    if plan.log:
        with plan.log.open("a", encoding="utf-8") as log:
            record = {"cell": cell.name, "window": plan.window, "figures": figures}
            print(json.dumps(record), file=log)
    return figures


def gather(programs: Programs, plan: Plan, chosen: list[Cell],
           failures: list[str]) -> dict[Cell, list[Round]]:
    """Runs the rounds that the log lacks, for as long as the plan allows."""
    rounds = read_log(plan)
    end = time.monotonic() + plan.seconds
    wanted = [cell for count in range(plan.rounds) for cell in chosen
              if len(rounds[cell.name]) <= count]
    for index, cell in enumerate(wanted):
        if time.monotonic() >= end:
            print(f"Out of time, with {len(wanted) - index} rounds to go.", file=sys.stderr)
            break
        backwards = (chosen.index(cell) + len(rounds[cell.name])) % 2 == 1
        try:
            rounds[cell.name].append(run_round(programs, plan, cell, backwards))
        except BenchError as error:
            failures.append(str(error))
    return {cell: rounds[cell.name] for cell in chosen if rounds[cell.name]}


def middle(rounds: list[Round], runtime: str, figure: str) -> float | None:
    found = [figures[runtime][figure] for figures in rounds if runtime in figures]
    return median(found) if found else None


@dataclass(frozen=True)
class Outcome:
    """How one runtime did in one cell of the grid."""

    wait: float
    cut_short: bool  # then the wait is a lower bound
    work: float
    threads: float

    def __str__(self) -> str:
        return (">" if self.cut_short else "") + number(self.wait / 1e3)


def outcome(cell: Cell, rounds: list[Round], runtime: str) -> Outcome | None:
    if not any(runtime in figures for figures in rounds):
        return None
    figure, open_allowed = ("longest", 0) if cell.foreground == "job" else ("p99", 1)
    wait, still_open, work, threads = (
        middle(rounds, runtime, name) or 0 for name in (figure, "open", "work", "threads"))
    return Outcome(wait, still_open > open_allowed, work, threads)


@dataclass(frozen=True)
class Comparison:
    cell: Cell
    gort: Outcome
    go: Outcome

    @property
    def ratio(self) -> float:
        return self.go.wait / self.gort.wait

    @property
    def work_ratio(self) -> float:
        """A background that got no turn at all counts as having one a second."""
        return max(self.gort.work, 1) / max(self.go.work, 1)

    @property
    def verdict(self) -> str:
        short_enough = SHORT_ENOUGH_US * (2 if self.cell.background in cells.SLICED else 1)
        allowed = (JOB_ALLOWANCE * self.go.wait if self.cell.foreground == "job"
                   else max(self.go.wait, short_enough))
        if self.gort.wait <= allowed:
            return "unknown" if self.gort.cut_short else ""
        return "unknown" if self.go.cut_short else "worse"


def list_cells(grid: dict[Cell, list[Round]]) -> list[Comparison]:
    table = Table(
        "Each cell: the p99 wait in ms (job: until it ends), and the background's work as a share "
        "of Go's. > marks a wait cut short. A longer --window settles an unknown verdict.",
        {"cell": -32, "gort": 7, "Go": 7, "ratio": 8, "work": 5, "threads": 7, "verdict": -7,
         **({OTHER_BUILD: 7} if any(OTHER_BUILD in r[-1] for r in grid.values()) else {})})
    comparisons = []
    for cell in sorted(grid, key=lambda cell: cell.name):
        gort, go, other = (outcome(cell, grid[cell], name) for name in ("gort", "Go", OTHER_BUILD))
        assert gort
        against_go = ["", "", "", number(gort.threads), ""]
        if go:
            pair = Comparison(cell, gort, go)
            comparisons.append(pair)
            against_go = [str(go), f"{pair.ratio:.2f}x", f"{pair.work_ratio:.2f}",
                          number(gort.threads), pair.verdict]
        table.add(cell.name, str(gort), *against_go, str(other or ""))
    return comparisons


def list_others(others: dict[Cell, list[Round]]) -> Table:
    shown = {cells.CALLS.title: [("work", "calls/s")],
             cells.THREADS.title: [("threads", "peak threads"), ("longest", "us for all")],
             cells.HTTPD.title: [("httpd-p99", "us, p99"), ("httpd", "requests/s")]}
    runtimes = [name for name in ("gort", "Go", "pthreads", OTHER_BUILD)
                if any(name in rounds[-1] for rounds in others.values())]
    table = Table("Unannounced calls, threads for long jobs, and a server beside workers.",
                  {"cell": -10, "unit": -12, **dict.fromkeys(runtimes, 10)})
    for cell, rounds in others.items():
        for figure, unit in shown[cell.title]:
            found = (middle(rounds, runtime, figure) for runtime in runtimes)
            table.add(cell.name, unit, *("" if value is None else number(value) for value in found))
    return table


def summarise(comparisons: list[Comparison], window: float) -> Table:
    table = Table(
        f"Waiting in mixed programs, in windows of {window:g} s: geometric means of the p99 wait "
        "in ms, of its ratio, and of the background's work as a share of Go's.",
        {"cells": -16, "count": 5, "gort": 7, "Go": 7, "ratio": 7, "work": 5, "worse": 5,
         "unknown": 7})
    groups = {name: [pair for pair in comparisons if pair.cell.foreground == name]
              for name in cells.FOREGROUNDS}
    groups |= {f"beside {name}": [pair for pair in comparisons if pair.cell.background == name]
               for name in cells.BACKGROUNDS}
    groups["all"] = comparisons
    for name, pairs in groups.items():
        if pairs:
            verdicts = [pair.verdict for pair in pairs]
            table.add(name, str(len(pairs)),
                      number(geometric_mean(pair.gort.wait for pair in pairs) / 1e3),
                      number(geometric_mean(pair.go.wait for pair in pairs) / 1e3),
                      f"{geometric_mean(pair.ratio for pair in pairs):.2f}x",
                      f"{geometric_mean(pair.work_ratio for pair in pairs):.2f}",
                      str(verdicts.count("worse")), str(verdicts.count("unknown")))
    return table


def measure(programs: Programs, procs: list[int], plan: Plan, failures: list[str]) -> list[Table]:
    """Prints every cell, and returns the tables that sum them up."""
    chosen = cells.choose(procs, plan.patterns, plan.sample, plan.seed)
    if not shutil.which("wrk"):
        leave_out("httpd", "Install wrk.")
        chosen = [cell for cell in chosen if cell.title != cells.HTTPD.title]
    results = gather(programs, plan, chosen, failures)
    comparisons = list_cells({cell: rounds for cell, rounds in results.items() if not cell.title})
    return [summarise(comparisons, plan.window),
            list_others({cell: rounds for cell, rounds in results.items() if cell.title})]
