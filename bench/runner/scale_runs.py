"""Runs one of bench/scale's workloads, once, on the model or on this machine."""

import json
import os
import resource
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .measure import BenchError

HANG_SECONDS = 900
MOST_DESCRIPTORS = 65536  # the model's MAX_FDS
STEPS = 5e8


def output(*command: str | Path, text: str = "", env: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(command, input=text, env=env, text=True, capture_output=True,
                              timeout=HANG_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(str(error)) from error
    if done.returncode != 0:
        raise BenchError(f"{' '.join(map(str, command))}: exit status {done.returncode}\n"
                         + done.stderr)
    return done.stdout


@dataclass(frozen=True)
class Row:
    name: str
    expectation: str
    about: str

    @property
    def checks_model(self) -> bool:
        return self.name.startswith("check-")


@dataclass(frozen=True)
class Result:
    procs: int
    record: dict[str, Any]  # as printed by scale/model/record.c or scale/real.c

    @property
    def rate(self) -> float:
        """Operations in each ns."""
        return float(self.record["operations"] / self.record["ns"])

    @property
    def capacity(self) -> int:
        """The ns that all the CPUs had."""
        return int(self.procs * self.record["ns"])

    @property
    def is_unsteady(self) -> bool:
        first_half = float(self.record["half_operations"] / self.record["half_ns"])
        return abs(first_half - self.rate) > 0.1 * self.rate

    def speed_up(self, base: "Result") -> float:
        return self.rate / base.rate


class Machine:
    def __init__(self, program: Path, needs: str) -> None:
        if not program.exists():
            raise BenchError(f"no {program}: `make` builds it{needs}")
        self.program = program
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, MOST_DESCRIPTORS), hard))

    def rows(self, names: list[str]) -> list[Row]:
        """Those named, or all."""
        rows = [Row(*line.split("\t")) for line in output(self.program).splitlines()]
        known = [row.name for row in rows]
        for name in names:
            if name not in known:
                raise BenchError(f"{name!r} is not one of {', '.join(known)}")
        return [row for row in rows if not names or row.name in names]

    def _run(self, prefix: list[str], row: Row, procs: int, settings: dict[str, str]) -> Result:
        # The size of the environment moves the first stack, and so would change the figures.
        env = {name: value for name, value in os.environ.items()
               if name.startswith(("SCALE_", "GORT_"))}
        record = json.loads(output(*prefix, self.program, row.name, str(procs),
                                   env={**env, **settings}))
        if procs == 1 and not record["operations"]:
            raise BenchError(f"{row.name} finished nothing at 1 P")
        return Result(procs, record)


class Model(Machine):
    def __init__(self, directory: Path, steps: float = STEPS) -> None:
        super().__init__(directory / "bench-scale-model",
                         " with gcc and glibc on x86-64, without checks, sanitizers or LTO")
        self.steps = steps

    def run(self, row: Row, procs: int, kernel_locks: bool = False) -> Result:
        """Addresses are not randomised, so that a run can be repeated."""
        return self._run(["setarch", "-R"], row, procs,
                         {"SCALE_kernel": str(int(kernel_locks)), "SCALE_steps": str(self.steps),
                          "SCALE_cpus": str(procs)})


class ThisMachine(Machine):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory / "bench-scale-real", "")
        self.cpus = sorted(os.sched_getaffinity(0))

    def run(self, row: Row, procs: int) -> Result:
        return self._run(["taskset", "-c", ",".join(map(str, self.cpus[:procs]))], row, procs, {})
