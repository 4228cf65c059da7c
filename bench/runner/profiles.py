"""What being profiled costs."""

from statistics import median

from .markdown import Table, number
from .measure import Job, interleave
from .sections import Run, median_ratio, values

SIZES = {"request": 1_000_000}
SETTINGS = {
    "cpu": {"GORT_PROFILE": "cpu=/dev/null"},
    "block": {"GORT_PROFILE": "block=/dev/null"},
    "mutex": {"GORT_PROFILE": "mutex=/dev/null"},
    "flight": {"GORT_FLIGHT": "5s"},
}


def measure(run: Run) -> Table:
    table = Table(
        f"Profiles: ns for each operation, medians of {run.pairs} interleaved runs, "
        "and the time with each switched on over that.",
        {"workload": -8, "Ps": 2, "off": 6, **{name: 6 for name in SETTINGS}})
    for name, size in SIZES.items():
        for procs in run.procs if run.wants(name) else []:
            with run.attempt(table, name, procs):
                off, *on = (values(samples, name) for samples in interleave(
                    [Job(run.programs.gort, name, procs, size, SETTINGS.get(kind, {}))
                     for kind in ("off", *SETTINGS)], run.pairs))
                table.add(name, str(procs), number(median(off)),
                          *(f"{median_ratio(each, off):.2f}x" for each in on))
    return table
