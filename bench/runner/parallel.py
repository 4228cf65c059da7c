"""Tasks, loops and pipelines, beside oneTBB, rayon and libgomp."""

from statistics import median

from .markdown import Table, number
from .measure import Job, interleave
from .sections import Run, median_ratio, values, verdict
from .workloads import PARALLEL

PEERS = ("oneTBB", "rayon", "libgomp")
LEFT_OUT = {("rayon", "pipeline")}  # it has none that is ordered


def measure(run: Run) -> Table:
    table = Table(
        f"Parallel work: medians of {run.pairs} interleaved runs. Each peer's column is its time "
        "over gort's, and the target is against oneTBB at 2 Ps.",
        {"workload": -11, "Ps": 2, "gort ms": 7, **{peer: 7 for peer in PEERS}, "target": -11})
    for name, (size, target) in PARALLEL.items():
        for procs in run.procs if run.wants(name) else []:
            with run.attempt(table, name, procs):
                peers = [peer for peer in run.programs.parallel_peers
                         if (peer.name, name) not in LEFT_OUT]
                ours, *theirs = (values(samples, name) for samples in interleave(
                    [Job(program, name, procs, size)
                     for program in (run.programs.beside("bench-parallel-gort"), *peers)],
                    run.pairs))
                ratios = {peer.name: median_ratio(times, ours)
                          for peer, times in zip(peers, theirs)}
                is_judged = procs == 2 and PEERS[0] in ratios
                table.add(name, str(procs), number(median(ours)),
                          *(f"{ratios[peer]:.2f}x" if peer in ratios else "" for peer in PEERS),
                          verdict(f"{target:g}x", ratios[PEERS[0]] >= target) if is_judged else "")
    return table
