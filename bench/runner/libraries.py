"""Cancelling calls in other libraries, gort-curl, and the crawler's Ctrl-C."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from .markdown import Table, number
from .measure import (HANG_SECONDS, BenchError, Job, Process, Program, free_port, interleave,
                      wait_for_listener)
from .programs import SOURCES, build, leave_out
from .sections import Run, median_ratio, values, verdict

FETCHES = 2000
CRAWLED_AT_ONCE, CRAWL_LINKS = 16, 900
# The figure that is to stay under each limit.
UNDER = {"cancel": 5000, "cancellable": 100, "fetch-threads": 10, "crawl-ctrl-c": 100}


def add_row(table: Table, name: str, procs: int, unit: str, value: float) -> None:
    target = verdict(f"< {number(UNDER[name])}", value < UNDER[name]) if name in UNDER else ""
    table.add(name, str(procs), unit, number(value), "", "", target)


def go_fetch(run: Run) -> Program | None:
    compiler = run.programs.go and shutil.which(os.environ.get("GO") or "go")
    path = run.programs.directory / "bench-go-fetch"
    if compiler and build("Go", [os.path.abspath(compiler), "build", "-buildvcs=false",
                                 "-o", str(path)], SOURCES / "libraries/go"):
        return Program("Go", path, "GOMAXPROCS")
    return None


def fetch(run: Run, table: Table, gort: Program, procs: int) -> None:
    port = free_port()
    jobs = [Job(program, "fetch", procs, FETCHES, {"BENCH_PORT": str(port)})
            for program in (gort, go_fetch(run)) if program]
    with Process(Job(gort, "serve", 1), port) as server:
        wait_for_listener(server, port)
        interleave(jobs[:1], 1)  # so that the server has grown before anyone is timed
        samples = interleave(jobs, run.pairs)
    ours = values(samples[0], "fetch")
    row = ["fetch", str(procs), "ms", number(median(ours))]
    if len(jobs) == 2:
        theirs = values(samples[1], "fetch")
        ratio = median_ratio(theirs, ours)
        row += [number(median(theirs)), f"{ratio:.2f}x", verdict("1x", ratio >= 1)]
    table.add(*row)
    add_row(table, "fetch-threads", procs, "most", max(values(samples[0], "fetch-threads")))


def interrupt_crawl(crawl: Path, procs: int) -> float:
    """Milliseconds from SIGINT to its exit, when every fetch has stalled."""
    page = "".join(f'<a href="/{n}">' for n in range(CRAWL_LINKS))
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(HANG_SECONDS)
        process = stack.enter_context(subprocess.Popen(
            [str(crawl), f"http://127.0.0.1:{listener.getsockname()[1]}/"],
            env={"GORT_MAXPROCS": str(procs)}, stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL))
        stack.callback(process.kill)
        with listener.accept()[0] as first:
            first.recv(4096)
            first.sendall(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{page}".encode())
        for _ in range(CRAWLED_AT_ONCE):
            stack.enter_context(listener.accept()[0]).recv(4096)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        if process.wait() != 128 + signal.SIGINT:
            raise BenchError(f"{crawl}: exit status {process.returncode}")
        elapsed = time.perf_counter() - start
    return elapsed * 1e3


def measure(run: Run) -> Table:
    table = Table(
        f"Other libraries: medians of {run.pairs} runs, but one run of 200 cancellations of each "
        "call. A ratio above 1 is a win for gort.",
        {"workload": -20, "Ps": 2, "unit": -8, "gort": 7, "Go": 7, "ratio": 7, "target": -15})
    if not (run.programs.directory / "bench-libraries").exists():
        leave_out("libraries", "Install libcurl, libpq, OpenSSL and hiredis.")
        return table
    gort = run.programs.beside("bench-libraries")
    crawl = run.programs.directory.parent / "examples/crawl/crawl"
    for procs in run.procs:
        for name in ("cancel", "cancellable", "cancellable-thread", "thread-stack"):
            with run.attempt(table, name, procs):
                [samples] = interleave([Job(gort, name, procs)],
                                       1 if name == "cancel" else run.pairs)
                for figure, unit in samples[0].units.items():
                    add_row(table, figure, procs, unit, median(values(samples, figure)))
        with run.attempt(table, "fetch", procs):
            fetch(run, table, gort, procs)
        if crawl.exists():
            with run.attempt(table, "crawl-ctrl-c", procs):
                add_row(table, "crawl-ctrl-c", procs, "worst ms",
                        max(interrupt_crawl(crawl, procs) for _ in range(run.pairs)))
    return table
