"""Runs one workload of one program, once."""

import os
import re
import select
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType

HANG_SECONDS = 120
HELLO_RUNS = 51
WRK = ("wrk", "-t1", "-c100", "--latency")
MICROSECONDS_IN = {"us": 1.0, "ms": 1e3, "s": 1e6}


class BenchError(Exception):
    """Something could not be measured. The message says why."""


@dataclass(frozen=True)
class Program:
    name: str
    path: Path
    procs_variable: str

    def environment(self, procs: int) -> dict[str, str]:
        return {self.procs_variable: str(procs)}


@dataclass(frozen=True)
class Job:
    program: Program
    workload: str
    procs: int
    size: int | None = None
    environment: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.program.name} {self.workload} at {self.procs} P"


@dataclass
class Sample:
    """The figures of one run by name, and the whole process's seconds."""

    wall: float
    cpu: float
    values: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, value: float, unit: str) -> None:
        self.values[name] = value
        self.units[name] = unit


class Process:
    """A running job, killed on leaving the `with`. It is not a
    subprocess.Popen, which would not report the CPU time."""

    def __init__(self, job: Job, argument: int | None) -> None:
        self.job = job
        self.output = tempfile.TemporaryFile("w+")
        argv = [str(job.program.path), job.workload]
        argv += [str(argument)] if argument else []
        environment = {**os.environ, **job.environment,
                       **job.program.environment(job.procs)}
        redirect = [(os.POSIX_SPAWN_DUP2, self.output.fileno(), 1)]
        self.started = time.perf_counter()
        self.pid = os.posix_spawn(argv[0], argv, environment,
                                  file_actions=redirect)
        self.pidfd = os.pidfd_open(self.pid)
        self.status: int | None = None

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, kind: type[BaseException] | None,
                 error: BaseException | None,
                 traceback: TracebackType | None) -> None:
        if self.status is None:
            self.kill()
        os.close(self.pidfd)
        self.output.close()

    def ends_within(self, seconds: float) -> bool:
        return bool(select.select([self.pidfd], [], [], seconds)[0])

    def reap(self) -> Sample:
        _, status, usage = os.wait4(self.pid, 0)
        wall = time.perf_counter() - self.started
        self.status = os.waitstatus_to_exitcode(status)
        return Sample(wall, usage.ru_utime + usage.ru_stime)

    def kill(self) -> Sample:
        os.kill(self.pid, signal.SIGKILL)
        return self.reap()


def figures_in(output: str) -> list[tuple[str, float, str]]:
    """The name, value and unit of each line that reports a figure."""
    return [(name, float(value), unit)
            for name, value, unit in re.findall(r"^(\S+) (-?[\d.]+) (\S+)$", output, re.M)]


def run_to_end(job: Job) -> Sample:
    with Process(job, job.size) as process:
        if not process.ends_within(HANG_SECONDS):
            raise BenchError(f"{job}: still running after {HANG_SECONDS} s")
        sample = process.reap()
        if process.status != 0:
            raise BenchError(f"{job}: exit status {process.status}")
        process.output.seek(0)
        for name, value, unit in figures_in(process.output.read()):
            sample.add(name, value, unit)
    if job.workload not in sample.values:
        raise BenchError(f"{job}: printed no result")
    return sample


def time_from_outside(job: Job) -> Sample:
    runs = [run_to_end(job) for _ in range(HELLO_RUNS)]
    sample = Sample(statistics.median(run.wall for run in runs),
                    statistics.mean(run.cpu for run in runs))
    sample.add(job.workload, sample.wall * 1e6, "us")
    return sample


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_for_listener(server: Process, port: int) -> None:
    give_up = time.monotonic() + HANG_SECONDS
    while not server.ends_within(0.01) and time.monotonic() < give_up:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
    raise BenchError(f"{server.job}: never listened")


def load_with_wrk(job: Job, seconds: int = 1) -> Sample:
    port = free_port()
    with Process(job, port) as server:
        wait_for_listener(server, port)
        wrk = subprocess.run([*WRK, f"-d{seconds}s", f"--timeout={HANG_SECONDS}s",
                              f"http://127.0.0.1:{port}/"],
                             text=True, capture_output=True, timeout=seconds + HANG_SECONDS)
        sample = server.kill()
    rate = re.search(r"Requests/sec:\s*([\d.]+)", wrk.stdout)
    p99 = re.search(r"\s99%\s*([\d.]+)(us|ms|s)", wrk.stdout)
    if not rate or not p99 or re.search("Socket errors|Non-2xx", wrk.stdout):
        raise BenchError(f"{job}: wrk said:\n{wrk.stdout}{wrk.stderr}")
    sample.add("httpd", float(rate[1]), "requests/s")
    sample.add("httpd-p99", float(p99[1]) * MICROSECONDS_IN[p99[2]], "us")
    return sample


def measure(job: Job) -> Sample:
    if job.workload == "hello":
        return time_from_outside(job)
    return load_with_wrk(job) if job.workload == "httpd" else run_to_end(job)


def interleave(jobs: list[Job], rounds: int) -> list[list[Sample]]:
    """Returns each job's samples. Every round runs each job once, and the
    order alternates, so that a drifting machine favours none of them."""
    samples: list[list[Sample]] = [[] for _ in jobs]
    order = list(range(len(jobs)))
    for _ in range(rounds):
        for index in order:
            samples[index].append(measure(jobs[index]))
        order.reverse()
    return samples
