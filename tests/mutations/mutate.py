#!/usr/bin/env python3
"""Breaks each rule and protocol step of the list in turn, in a copy of the
source, and shows that a test then fails. `make mutations` runs this."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

from catalogue import MUTATIONS, Mutation

ROOT = Path(__file__).resolve().parents[2]
HANG_SECONDS = 20


def check_list() -> list[str]:
    """What is out of date, in the list or in the manual's table of rules."""
    faults = [f"{each.name}: its text is not in {each.file} exactly once" for each in MUTATIONS
              if (ROOT / "src" / each.file).read_text(encoding="utf-8").count(each.old) != 1]
    table = (ROOT / "docs/policy.md").read_text(encoding="utf-8")
    shown = re.findall(r"(?m)^\| (?:\d+) \|.*\| ([^|]*) \|$", table)
    named = {name for cell in shown for name in re.findall(r"`([a-z-]+)`", cell.split("bench")[0])}
    faults += [f"docs/policy.md: no mutation is called {name}"
               for name in named - {each.name for each in MUTATIONS}]
    faults += [f"docs/policy.md: nothing shows the worth of rule {number}"
               for number, cell in enumerate(shown, 1) if "`" not in cell]
    return faults if shown else ["docs/policy.md has no rules"]


def prepare(work: Path) -> None:
    shutil.rmtree(work / "source", ignore_errors=True)
    shutil.copytree(ROOT, work / "source", copy_function=shutil.copy,
                    ignore=shutil.ignore_patterns("build*", ".git"))
    subprocess.run(["cmake", "-S", work / "source", "-B", work / "build", "--log-level=ERROR",
                    "-DGORT__LEAVE_OUT=election;bench;sim", "-DCMAKE_C_FLAGS=-w"],
                   check=True, stdout=subprocess.DEVNULL)


def passes(work: Path, mutation: Mutation) -> bool:
    suite = mutation.test.partition(".")[0]
    subprocess.run(["cmake", "--build", work / "build", "--parallel", "2",
                    "--target", f"{suite}_test"], check=True, stdout=subprocess.DEVNULL)
    command = ["ctest", "--test-dir", str(work / "build"), "--no-tests=error",
               "--stop-on-failure", "-R", f"^{re.escape(mutation.test)}"]
    return subprocess.run(["timeout", str(HANG_SECONDS), *command],
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode == 0


def is_caught(work: Path, mutation: Mutation) -> bool:
    path = work / "source/src" / mutation.file
    whole = path.read_text(encoding="utf-8")
    path.write_text(whole.replace(mutation.old, mutation.new), encoding="utf-8")
    try:
        return not passes(work, mutation)
    finally:
        path.write_text(whole, encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MUTATION", help="only these")
    parser.add_argument("--check", action="store_true", help="only see that the list is up to date")
    parser.add_argument("--work", type=Path, default=ROOT / "build/mutations",
                        help="where to build")
    options = parser.parse_args()
    chosen = [each for each in MUTATIONS if each.name in options.names or not options.names]
    faults = check_list() + [f"no mutation is called {name}" for name in
                             set(options.names) - {each.name for each in chosen}]
    if not faults and not options.check:
        prepare(options.work)
        faults = [f"{each.test} fails with no mutation" for each in
                  {each.test: each for each in chosen}.values() if not passes(options.work, each)]
        for mutation in [] if faults else chosen:
            caught = is_caught(options.work, mutation)
            print(f"{mutation.name:22} {'caught by' if caught else 'SURVIVES'} {mutation.test}",
                  flush=True)
            faults += [] if caught else [f"{mutation.name} survives"]
    print("\n".join(faults), file=sys.stderr, end="\n" * bool(faults))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
