"""Finds the benchmark programs, and builds those that CMake does not."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from .measure import BenchError, Program

SOURCES = Path(__file__).resolve().parent.parent
DEBIAN_CRATES = Path("/usr/share/cargo/registry")
OTHER_BUILD = "other"


def leave_out(name: str, advice: str) -> None:
    print(f"Left out: {name}. {advice}", file=sys.stderr)


def build(name: str, command: list[str], directory: Path) -> bool:
    # GOTOOLCHAIN: an old Go must say so, and not download a newer one.
    result = subprocess.run(command, cwd=directory, text=True,
                            env={**os.environ, "GOTOOLCHAIN": "local"},
                            capture_output=True)
    if result.returncode != 0:
        leave_out(name, f"It did not build:\n{result.stderr}")
    return result.returncode == 0


class Programs:
    """Each is looked for when first wanted. A missing one is explained."""

    def __init__(self, directory: Path, other_build: Path | None) -> None:
        self.directory = directory
        self.other_build = other_build

    def beside(self, file: str) -> Program:
        """One of the programs that this build has made."""
        if not (self.directory / file).exists():
            raise BenchError(f"no {self.directory / file}: run `make bench`")
        return Program("gort", self.directory / file, "GORT_MAXPROCS")

    @cached_property
    def gort(self) -> Program:
        return self.beside("bench-gort")

    def in_other_build(self, program: Program) -> Program:
        """The other build's own copy of one of this build's programs."""
        if not self.other_build:
            raise BenchError("name the other build's directory with --against")
        path = self.other_build / "bench" / program.path.name
        if not path.exists():
            raise BenchError(f"no {path}: build the target {path.name} there")
        return replace(program, name=OTHER_BUILD, path=path)

    @cached_property
    def go(self) -> Program | None:
        wanted = os.environ.get("GO") or "go"
        compiler = shutil.which(wanted)
        if not compiler:
            leave_out("Go", f"There is no {wanted!r}. To compare with it, put "
                      "Go 1.26 or later (https://go.dev/dl/) on PATH, or set "
                      "GO to its `go` command.")
            return None
        path = self.directory / "bench-go"
        command = [os.path.abspath(compiler), "build", "-buildvcs=false",
                   "-o", str(path)]
        if not build("Go", command, SOURCES / "go"):
            return None
        return Program("Go", path, "GOMAXPROCS")

    @cached_property
    def peers(self) -> list[Program]:
        found = [
            self._crate("Tokio", "tokio"),
            self._built("Boost.Fiber", "bench-boost-fiber",
                        "Install it (Debian: libboost-fiber-dev)."),
            self._built("pthreads", "bench-pthreads", "Run `make bench`."),
        ]
        return [peer for peer in found if peer]

    @cached_property
    def parallel_peers(self) -> list[Program]:
        found = [
            self._built("oneTBB", "bench-parallel-tbb", "Install it (Debian: libtbb-dev)."),
            self._crate("rayon", "rayon"),
            self._built("libgomp", "bench-parallel-gomp", "Build with gcc."),
        ]
        return [peer for peer in found if peer]

    def _built(self, name: str, file: str, advice: str) -> Program | None:
        if not (self.directory / file).exists():
            leave_out(name, advice)
            return None
        return Program(name, self.directory / file, "BENCH_THREADS")

    def _crate(self, name: str, package: str) -> Program | None:
        if not (shutil.which("cargo") and any(DEBIAN_CRATES.glob(f"{package}-1*"))):
            leave_out(name, f"Install Debian's cargo and librust-{package}-dev.")
            return None
        # Cargo writes beside the sources, so it gets a copy of them.
        crate = self.directory / package
        shutil.copytree(SOURCES / "peers" / package, crate, dirs_exist_ok=True)
        command = ["cargo", "build", "--release", "--offline",
                   "--target-dir", "target",
                   "--config", 'source.crates-io.replace-with="debian"',
                   "--config", f'source.debian.directory="{DEBIAN_CRATES}"']
        if not build(name, command, crate):
            return None
        return Program(name, crate / f"target/release/bench-{package}",
                       "BENCH_THREADS")
