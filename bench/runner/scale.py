"""Speed-ups on many cores: predicted by the model in bench/scale, or measured on this machine."""

from collections.abc import Sequence
from statistics import median

from .markdown import Table, number
from .measure import BenchError
from .scale_costs import explain
from .scale_names import Names
from .scale_runs import Model, Result, Row, ThisMachine
from .sections import Run

PROCS = (8, 32, 64, 128)


def _table(title: str, headings: Sequence[str], rows: list[Row]) -> Table:
    return Table(title, {"workload": -15, "ns at 1 P": 9, **{heading: 7 for heading in headings},
                         "load": -max(len(row.about) for row in rows)})


def _marked(result: Result, figure: str) -> str:
    return f"~{figure}" if result.is_unsteady else figure


def predict(model: Model, rows: list[Row], procs: Sequence[int], failures: list[str],
            kernel_locks: bool = False, why: bool = False) -> Table:
    table = _table("Predicted, not measured: the time of an operation at 1 P, and speed-ups over "
                   "that. A ~ marks a run whose rate was still changing.",
                   [f"{count} Ps" for count in procs], rows)
    names = Names(model.program) if why else None
    for row in rows:
        try:
            base, *results = (model.run(row, count, kernel_locks) for count in (1, *procs))
        except BenchError as error:
            failures.append(str(error))
            table.add(row.name, "failed")
            continue
        table.add(row.name, _marked(base, number(1 / base.rate)),
                  *(_marked(result, f"{result.speed_up(base):.1f}") for result in results),
                  row.about)
        if names:
            print(explain(results[-1], names), flush=True)
    return table


def measure(machine: ThisMachine, rows: list[Row], procs: Sequence[int], rounds: int,
            failures: list[str]) -> Table:
    """At those of `procs` that the machine has CPUs for, and with all its CPUs."""
    counts = sorted({min(count, len(machine.cpus)) for count in (*procs, len(machine.cpus))})
    table = _table("Measured: the time of an operation at 1 P, and speed-ups over that. "
                   f"Medians of {rounds} interleaved runs.",
                   [f"{count} Ps" for count in counts], rows)
    for row in rows:
        try:
            runs = [[machine.run(row, count) for count in (1, *counts)] for _ in range(rounds)]
        except BenchError as error:
            failures.append(str(error))
            table.add(row.name, "failed")
            continue
        columns = zip(*([result.speed_up(base) for result in results] for base, *results in runs))
        table.add(row.name, number(median(1 / base.rate for base, *_ in runs)),
                  *(f"{median(column):.1f}" for column in columns), row.about)
    return table


def predicted_section(run: Run) -> Table:
    model = Model(run.programs.directory)
    return predict(model, [row for row in model.rows([]) if not row.checks_model], PROCS,
                   run.failures)


def measured_section(run: Run) -> Table:
    machine = ThisMachine(run.programs.directory)
    return measure(machine, [row for row in machine.rows([]) if not row.checks_model], PROCS,
                   run.pairs, run.failures)
