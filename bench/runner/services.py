"""gort_writer beside Go and gort_write, examples/kv beside redis-server, and gort-uring."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from . import connections
from .markdown import Table, number
from .measure import HANG_SECONDS, BenchError, Job, Program, free_port, interleave
from .programs import SOURCES, build, leave_out
from .sections import Run, median_ratio, values, verdict

AGAINST_GO = {"pipelined": (400_000, 1.5), "log": (400_000, 5.0)}  # the size, and the target
COMMANDS = 300_000


def add_row(table: Table, name: str, procs: int, unit: str, ours: list[float], other: str,
            theirs: list[float], target: float) -> None:
    ratio = median_ratio(theirs, ours)
    table.add(name, str(procs), unit, number(median(ours)), other, number(median(theirs)),
              f"{ratio:.2f}x", verdict(f"{target:g}x", ratio >= target))


def compare(run: Run, table: Table, name: str, jobs: list[Job], other: str, target: float) -> None:
    with run.attempt(table, name, jobs[0].procs):
        ours, theirs = interleave(jobs, run.pairs)
        add_row(table, name, jobs[0].procs, ours[0].units[jobs[0].workload],
                values(ours, jobs[0].workload), other, values(theirs, jobs[1].workload), target)


def go_program(run: Run, folder: str) -> Program | None:
    compiler = run.programs.go and shutil.which(os.environ.get("GO") or "go")
    path = run.programs.directory / f"bench-go-{Path(folder).name}"
    if compiler and build("Go", [os.path.abspath(compiler), "build", "-buildvcs=false",
                                 "-o", str(path)], SOURCES / folder / "go"):
        return Program("Go", path, "GOMAXPROCS")
    return None


@contextmanager
def serving(command: list[str], port: int, procs: int) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as empty, subprocess.Popen(
            command, cwd=empty, env={**os.environ, "GORT_MAXPROCS": str(procs)},
            stdout=subprocess.DEVNULL) as server:
        try:
            give_up = time.monotonic() + HANG_SECONDS
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if server.poll() is not None or time.monotonic() > give_up:
                    raise BenchError(f"{command[0]}: never listened")
                time.sleep(0.01)
            yield
        finally:
            server.kill()


def redis_benchmark(port: int, command: str) -> float:
    """Nanoseconds for each command."""
    result = subprocess.run(
        ["redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "-P", "16", "-n", str(COMMANDS),
         "-t", command, "--csv"], text=True, capture_output=True, timeout=HANG_SECONDS)
    rate = re.search(rf'^"{command}","([\d.]+)"', result.stdout, re.M)
    if result.returncode != 0 or not rate:
        raise BenchError(f"redis-benchmark said:\n{result.stdout}{result.stderr}")
    return 1e9 / float(rate[1])


def against_redis(run: Run, table: Table, kv: Path, procs: int) -> None:
    ours = free_port()
    with serving([str(kv), f"127.0.0.1:{ours}"], ours, procs):
        theirs = free_port()
        with serving(["redis-server", "--bind", "127.0.0.1", "--port", str(theirs), "--save", ""],
                     theirs, procs):
            for command in "SET", "GET":
                times: dict[int, list[float]] = {ours: [], theirs: []}
                for pair in range(run.pairs):
                    for port in (ours, theirs) if pair % 2 == 0 else (theirs, ours):
                        times[port].append(redis_benchmark(port, command))
                add_row(table, f"kv {command}", procs, "ns/command", times[ours], "redis-server",
                        times[theirs], 1)


def against_liburing(run: Run, table: Table) -> None:
    if not (run.programs.directory / "bench-uring").exists():
        leave_out("O_DIRECT reads", "Install liburing.")
        return
    program = run.programs.beside("bench-uring")
    for procs in run.procs:
        jobs = [Job(program, f"direct-{way}", procs) for way in ("goroutines", "bare")]
        compare(run, table, "O_DIRECT reads", jobs, "bare liburing", 0.85)


def measure(run: Run) -> Table:
    table = Table(
        f"Services: medians of {run.pairs} interleaved pairs. A ratio above 1 is a win for gort.",
        {"workload": -22, "Ps": 2, "unit": -10, "gort": 7, "against": -17, "other": 7, "ratio": 7,
         "target": -12})
    gort, go = run.programs.beside("bench-services"), go_program(run, "services")
    kv = run.programs.directory.parent / "examples/kv/kv"
    has_redis = kv.exists() and shutil.which("redis-server") and shutil.which("redis-benchmark")
    if not has_redis:
        leave_out("kv", "Build the examples, and install redis-server and redis-benchmark.")
    for procs in run.procs:
        for name, (size, target) in AGAINST_GO.items():
            if go:
                compare(run, table, name, [Job(each, name, procs, size) for each in (gort, go)],
                        "Go's log" if name == "log" else "Go, which flushes", target)
        for name, label in ("lone", "unpipelined, 1 client"), ("many", "unpipelined, 50"):
            jobs = [Job(gort, f"{name}-{way}", procs) for way in ("writer", "write")]
            compare(run, table, label, jobs, "gort_write", 0.95)
        if has_redis:
            with run.attempt(table, "kv", procs):
                against_redis(run, table, kv, procs)
    against_liburing(run, table)
    connections.add_rows(run, table, go_program(run, "services/connections"))
    return table
