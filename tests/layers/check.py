"""check.py SOURCES NM OBJECT...: fails on an include or a call that goes up the layers."""

import re
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# The folders of src/, lowest first. "." is what lies in src/ itself.
LAYERS = """
    arch os base frames stack
    sched/policy sched/state sched/sanitize sched/event sched/proc sched/memory
    sched/keep sched/goroutine sched/loop sched/monitor sched/runtime
    sync parallel io toolkit
    debug/unwind debug/dump debug/fatal debug/trace debug/profile debug
    .
""".split()

# The direct calls up: starting the runtime (start.h), the list of services
# (service.h), and the C half of a function that begins in assembly.
HOOKS = {
    "gort__runtime_hold", "gort__runtime_let_go", "gort__threads_ensure",
    "gort__runtime_hold_until_joined", "gort__services", "gort__syscall_announce",
}
# Leaving one goroutine means starting another, which may leave in its turn.
CYCLIC = Path("sched/goroutine")

Edge = tuple[Path, Path, str]


def layer(file: Path) -> int:
    if str(file.parent) not in LAYERS:
        sys.exit(f"{file}: add its folder to LAYERS in {__file__}")
    return LAYERS.index(str(file.parent))


def includes(root: Path) -> list[Edge]:
    return [(file.relative_to(root), Path(name), "includes")
            for file in root.rglob("*.[chS]")
            for name in re.findall(r'^#include "(.*)"', file.read_text(), re.M)
            if (root / name).exists()]


def calls(nm: str, objects: list[str]) -> list[Edge]:
    homes: dict[str, Path] = {}
    uses: list[tuple[Path, str]] = []
    listing = subprocess.check_output([nm, "-APg", *objects], text=True)
    for path, symbol, kind in re.findall(r"(.*)\.o: (\S+) (\w)", listing):
        file = Path(path.rsplit("/src/", 1)[1])
        if kind in "Uw":
            uses.append((file, symbol))
        elif symbol not in HOOKS:
            homes[symbol] = file
    if not uses:
        sys.exit("the objects have no symbols")
    return [(file, homes[symbol], f"uses {symbol} of")
            for file, symbol in uses if symbol in homes]


def faults(edges: list[Edge]) -> list[str]:
    found = [f"{low} {how} {high}" for low, high, how in edges
             if layer(low) < layer(high)]
    order: TopologicalSorter[Path] = TopologicalSorter()
    for user, used, how in edges:
        if user.parent == used.parent and (
                user.parent != CYCLIC or how == "includes"):
            order.add(user, used)
    try:
        order.prepare()
    except CycleError as error:
        found.append("a cycle: " + " <- ".join(map(str, error.args[1])))
    return found


if __name__ == "__main__":
    wrong = faults(includes(Path(sys.argv[1]))) + faults(
        calls(sys.argv[2], sys.argv[3:]))
    sys.exit("\n".join(wrong) or None)
