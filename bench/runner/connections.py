"""The memory of idle connections, and small TLS requests, beside a lean Go server."""

import re
import resource
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from .markdown import Table, number
from .measure import (HANG_SECONDS, BenchError, Job, Process, Program, free_port, run_to_end,
                      wait_for_listener)
from .programs import leave_out
from .sections import Run, median_ratio, verdict

# The first are not counted: they bring in what the process needs only once.
FIRST_CONNECTIONS, CONNECTIONS = 200, 2000
SETTLING_SECONDS = 3  # gort packs and shrinks a stack that stays parked for two sweeps
# gort's workload, Go's, and the most KiB for a connection.
IDLE = (("tls", "tls", 28), ("tls-packed", "tls", 18), ("plain-packed", "plain", 3.5))
TLS_RATIO = 1.1


def make_identity(pem: Path) -> None:
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-noenc", "-subj", "/CN=localhost",
                    "-keyout", str(pem), "-out", str(pem)], check=True, capture_output=True)


def settled_kib(server: Process) -> int:
    time.sleep(SETTLING_SECONDS)
    status = Path(f"/proc/{server.pid}/status").read_text()
    return sum(int(kib) for kib in re.findall(r"^(?:RssAnon|VmPTE):\s*(\d+)", status, re.M))


def connect(stack: ExitStack, port: int, tls: ssl.SSLContext | None, count: int) -> None:
    """Each makes one request, and stays open as long as `stack`."""
    for _ in range(count):
        conn = stack.enter_context(socket.create_connection(("127.0.0.1", port), HANG_SECONDS))
        conn.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            conn = stack.enter_context(tls.wrap_socket(conn, server_hostname="localhost"))
        conn.sendall(b"GET / HTTP/1.1\r\n\r\n")
        if not conn.recv(4096).endswith(b"hello\n"):
            raise ConnectionError("a wrong reply")


def idle_kib(job: Job) -> float:
    tls = (ssl.create_default_context(cafile=job.environment["BENCH_PEM"])
           if job.workload.startswith("tls") else None)
    port = free_port()
    try:
        with ExitStack() as stack, Process(job, port) as server:
            wait_for_listener(server, port)
            connect(stack, port, tls, FIRST_CONNECTIONS)
            before = settled_kib(server)
            connect(stack, port, tls, CONNECTIONS)
            after = settled_kib(server)
    except OSError as error:
        raise BenchError(f"{job}: {error}") from error
    return (after - before) / CONNECTIONS


def request_ns(job: Job, client: Program) -> float:
    port = free_port()
    with Process(job, port) as server:
        wait_for_listener(server, port)
        sample = run_to_end(Job(client, "requests", 1, None, {"BENCH_PORT": str(port)}))
    return sample.values["requests"]


def add_requests(table: Table, ours: Job, theirs: Job, pairs: int) -> None:
    times: list[list[float]] = [[], []]
    for pair in range(pairs):
        for index in (0, 1) if pair % 2 == 0 else (1, 0):
            times[index].append(request_ns((ours, theirs)[index], ours.program))
    ratio = median_ratio(times[1], times[0])
    table.add("small TLS requests", str(ours.procs), "ns/request", number(median(times[0])),
              "lean Go", number(median(times[1])), f"{ratio:.2f}x",
              verdict(f"{TLS_RATIO}x", ratio >= TLS_RATIO))


def add_idle(run: Run, table: Table, gort: Program, go: Program | None,
             environment: dict[str, str]) -> None:
    procs = max(run.procs)
    theirs: dict[str, float] = {}
    for name, go_name, most in IDLE:
        with run.attempt(table, f"idle {name}", procs):
            ours = idle_kib(Job(gort, name, procs, None, environment))
            beside = ["", "", ""]
            if go:
                if go_name not in theirs:
                    theirs[go_name] = idle_kib(Job(go, go_name, procs, None, environment))
                beside = ["lean Go", number(theirs[go_name]), f"{theirs[go_name] / ours:.2f}x"]
            table.add(f"idle {name}", str(procs), "KiB", number(ours), *beside,
                      verdict(f"<= {most}", ours <= most))


def add_rows(run: Run, table: Table, go: Program | None) -> None:
    """Adds to the table of services.py."""
    if not ((run.programs.directory / "bench-connections").exists() and shutil.which("openssl")):
        leave_out("connections", "Install OpenSSL, with its command.")
        return
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gort = run.programs.beside("bench-connections")
    with tempfile.TemporaryDirectory() as directory:
        pem = Path(directory) / "identity.pem"
        make_identity(pem)
        environment = {"BENCH_PEM": str(pem)}
        for procs in run.procs:
            with run.attempt(table, "small TLS requests", procs):
                if go:
                    add_requests(table, Job(gort, "tls", procs, None, environment),
                                 Job(go, "tls", procs, None, environment), run.pairs)
        add_idle(run, table, gort, go, environment)
