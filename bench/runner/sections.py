"""The experiments. Each fills one table, a row at a time."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, median

from . import workloads
from .chart import Bar
from .markdown import Table, number
from .measure import BenchError, Job, Sample, interleave, measure
from .programs import Programs, leave_out
from .workloads import Goal, Growing


@dataclass
class Run:
    """What was asked for, and what the sections have found so far."""

    programs: Programs
    only: list[str]
    procs: list[int]
    pairs: int
    bars: list[Bar] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def wants(self, name: str) -> bool:
        return not self.only or name in self.only

    @contextmanager
    def attempt(self, table: Table, name: str, procs: int) -> Iterator[None]:
        """A workload that fails gets a row saying so, and the rest go on."""
        try:
            yield
        except BenchError as error:
            self.failures.append(str(error))
            table.add(name, str(procs), "failed")


def values(samples: list[Sample], figure: str) -> list[float]:
    return [sample.values[figure] for sample in samples]


def median_ratio(tops: list[float], bottoms: list[float]) -> float:
    """The median over the rounds, each of which ran side by side."""
    if min(tops + bottoms) <= 0:
        raise BenchError("a figure is too small to take a ratio of")
    return median(top / bottom for top, bottom in zip(tops, bottoms))


def cpu_and_wall(samples: list[Sample]) -> str:
    cpu = median(sample.cpu for sample in samples)
    wall = median(sample.wall for sample in samples)
    return f"{number(cpu * 1e3)} / {number(wall * 1e3)}"


def verdict(target: str, met: bool) -> str:
    return f"{target} {'met' if met else 'MISSED'}"


def judge(goal: Goal, value: float, ratio: float | None) -> str:
    if goal.at_most:
        return verdict(f"<= {number(goal.at_most)}", value <= goal.at_most)
    if goal.ratio and ratio:
        return verdict(f"{goal.ratio:g}x", ratio >= goal.ratio)
    return f"{goal.ratio:g}x" if goal.ratio else ""


def goal_row(run: Run, label: str, goal: Goal, procs: int, gort: list[Sample],
             go: list[Sample] | None) -> list[str]:
    ours = values(gort, goal.figure)
    row = [label, str(procs), gort[0].units[goal.figure],
           number(median(ours))]
    if not go:
        return row + ["", "", judge(goal, median(ours), None),
                      cpu_and_wall(gort)]
    theirs = values(go, goal.go_figure or goal.figure)
    ratio = (median_ratio(ours, theirs) if goal.higher_is_better
             else median_ratio(theirs, ours))
    run.bars.append(Bar(label, procs, ratio))
    return row + [number(median(theirs)), f"{ratio:.2f}x",
                  judge(goal, median(ours), ratio),
                  cpu_and_wall(gort), cpu_and_wall(go)]


def against_go(run: Run) -> Table:
    table = Table(
        f"Against Go: medians of {run.pairs} interleaved pairs, or three at most "
        "for parked. A ratio above 1 is a win for gort.",
        {"workload": -20, "Ps": 2, "unit": -15, "gort": 7, "Go": 7,
         "ratio": 7, "target": -15, "gort CPU / wall ms": 18,
         "Go CPU / wall ms": 16})
    for workload in workloads.AGAINST_GO:
        if not run.wants(workload.name):
            continue
        if workload.name == "httpd" and not shutil.which("wrk"):
            leave_out("httpd", "Install wrk.")
            continue
        for procs in run.procs:
            jobs = [Job(run.programs.gort, workload.name, procs,
                        workload.size, workload.environment)]
            if go := run.programs.go:
                jobs.append(Job(go, workload.go_name, procs, workload.size))
            with run.attempt(table, workload.label(workload.name), procs):
                samples = interleave(jobs, workload.pairs(run.pairs))
                for goal in workload.goals:
                    table.add(*goal_row(run, workload.label(goal.figure), goal, procs,
                                        samples[0], samples[1] if go else None))
    return table


def against_build(run: Run) -> Table:
    table = Table(
        f"Against another build: medians of {run.pairs} interleaved pairs. "
        "A ratio above 1 is a win for this one.",
        {"workload": -20, "Ps": 2, "unit": -15, "this": 7, "other": 7, "ratio": 7,
         "lowest": 7, "highest": 7})
    programs = run.programs.gort, run.programs.in_other_build(run.programs.gort)
    ratios = []
    for workload in workloads.AGAINST_GO:
        if workload.name not in (run.only or workloads.SCHEDULING):
            continue
        for procs in run.procs:
            with run.attempt(table, workload.label(workload.name), procs):
                this, other = interleave(
                    [Job(program, workload.name, procs, workload.size, workload.environment)
                     for program in programs],
                    workload.pairs(run.pairs))
                for goal in (goal for goal in workload.goals if goal.figure in other[0].values):
                    ours, theirs = values(this, goal.figure), values(other, goal.figure)
                    tops, bottoms = (ours, theirs) if goal.higher_is_better else (theirs, ours)
                    ratios.append(median_ratio(tops, bottoms))
                    each = [top / bottom for top, bottom in zip(tops, bottoms)]
                    table.add(workload.label(goal.figure), str(procs), this[0].units[goal.figure],
                              number(median(ours)), number(median(theirs)),
                              *(f"{ratio:.2f}x" for ratio in (ratios[-1], min(each), max(each))))
    if ratios:
        table.add("geometric mean", "", "", "", "", f"{geometric_mean(ratios):.2f}x")
    return table


def cost_each(job: Job, samples: list[Sample]) -> list[float]:
    """Per operation, so that sizes compare: a total becomes ns for each."""
    total = samples[0].units[job.workload] == "ms"
    scale = 1e6 / job.size if total and job.size else 1
    return [value * scale for value in values(samples, job.workload)]


def against_peers(run: Run) -> Table:
    table = Table(
        "Against other runtimes: ns for each operation (skynet: each leaf). "
        "N is smaller where a peer cannot manage gort's.",
        {"workload": -8, "Ps": 2, "runtime": -11, "N": 9, "ns": 7,
         "ratio to gort": 13, "CPU / wall ms": 15})
    for name, sizes in workloads.PEER_SIZES.items():
        for procs in run.procs if run.wants(name) else []:
            jobs = [Job(program, name, procs, sizes[program.name])
                    for program in [run.programs.gort, *run.programs.peers]]
            with run.attempt(table, name, procs):
                results = interleave(jobs, run.pairs)
                ours = cost_each(jobs[0], results[0])
                for job, samples in zip(jobs, results):
                    costs = cost_each(job, samples)
                    table.add(name, str(procs), job.program.name,
                              f"{job.size:,}", number(median(costs)),
                              f"{median_ratio(costs, ours):.2f}x",
                              cpu_and_wall(samples))
    return table


def tracing_row(run: Run, procs: int) -> list[str]:
    name, size = workloads.TRACED_WORKLOAD, workloads.TRACED_SIZE
    with tempfile.TemporaryDirectory() as directory:
        tracing = {"GORT_TRACE": f"{directory}/trace.json"}
        plain = Job(run.programs.gort, name, procs, size)
        traced = Job(run.programs.gort, name, procs, size, tracing)
        off, on = interleave([plain, traced], run.pairs)
        if not Path(tracing["GORT_TRACE"]).exists():
            raise BenchError("GORT_TRACE wrote no trace")
    slowdown = median_ratio(values(on, name), values(off, name))
    return [f"{name}, traced", str(procs), f"{size:,}",
            f"{slowdown:.2f}", "x untraced", "", cpu_and_wall(on)]


def gort_alone(run: Run) -> Table:
    table = Table(
        "gort alone. N is the number of parked goroutines, or of requests.",
        {"workload": -15, "Ps": 2, "N": 9, "figure": 7, "unit": -10,
         "target": -16, "CPU / wall ms": 15})
    for solo in filter(lambda s: run.wants(s.name), workloads.ALONE):
        goal = Goal(solo.name, at_most=solo.at_most)
        for procs in solo.procs or [max(run.procs)]:
            with run.attempt(table, solo.name, procs):
                for size in solo.sizes:
                    sample = measure(Job(run.programs.gort, solo.name, procs,
                                         size))
                    value = sample.values[solo.name]
                    table.add(solo.name, str(procs), f"{size:,}",
                              number(value), sample.units[solo.name],
                              judge(goal, value, None), cpu_and_wall([sample]))
    for procs in run.procs if run.wants(workloads.TRACE) else []:
        with run.attempt(table, workloads.TRACE, procs):
            table.add(*tracing_row(run, procs))
    return table


def growth_row(run: Run, growing: Growing, procs: int) -> list[str]:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    sizes = [growing.size // 10, growing.size, growing.size * 10]
    jobs = [Job(run.programs.gort, growing.name, procs, size)
            for size in sizes if size * growing.bytes_each < memory / 2]
    if len(jobs) < 2:
        raise BenchError(f"{growing.name}: too little memory to compare sizes")
    results = interleave(jobs, run.pairs)
    costs = [median(cost_each(*pair)) for pair in zip(jobs, results)]
    spread = median_ratio([max(costs)], [min(costs)])
    cells = [number(cost) for cost in costs] + ["no memory"]
    limit = workloads.GROWTH_AT_MOST
    return [growing.name, str(procs), f"{growing.size:,}", *cells[:len(sizes)],
            f"{spread:.2f}x", verdict(f"<= {limit}x", spread <= limit)]


def growth(run: Run) -> Table:
    table = Table(
        "Growth: gort's cost for each goroutine in ns (parked: bytes; timers: "
        "CPU ns a sleep). The spread is the highest over the lowest.",
        {"workload": -8, "Ps": 2, "N": 9, "N / 10": 7, "at N": 7, "N x 10": 9,
         "spread": 6, "target": -14})
    for growing in workloads.GROWING:
        for procs in run.procs if run.wants(growing.name) else []:
            with run.attempt(table, growing.name, procs):
                table.add(*growth_row(run, growing, procs))
    return table


def crowded(run: Run) -> Table:
    few, many = max(run.procs), workloads.CROWDED_PROCS
    table = Table(
        f"{many} Ps on {len(os.sched_getaffinity(0))} CPUs. The slowdown is "
        f"against the same program at {few} P.",
        {"workload": -9, "Ps": 2, "runtime": -7, "figure": 7, "unit": -12,
         "slowdown": 8, "CPU / wall ms": 15})
    for name in filter(run.wants, workloads.CROWDED):
        for program in filter(None, [run.programs.gort, run.programs.go]):
            with run.attempt(table, name, many):
                base, crowd = interleave(
                    [Job(program, name, few), Job(program, name, many)],
                    run.pairs)
                figures = values(crowd, name)
                table.add(name, str(many), program.name,
                          number(median(figures)), crowd[0].units[name],
                          f"{median_ratio(figures, values(base, name)):.2f}x",
                          cpu_and_wall(crowd))
    return table
