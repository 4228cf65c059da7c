"""Ranks what a run on the model spent its time on."""

from collections import Counter
from dataclasses import dataclass, field

from .scale_names import Names, place
from .scale_runs import Result

# As in scale/model/record.h and kernel.h.
READ, WRITE, ATOMIC, PREFETCH, SPIN, CALL, KERNEL_LOCK, SLEEP = range(8)
KERNEL_LOCKS = ["epoll's ready list", "epoll's mutex", "the table of files", "mmap_lock"]


@dataclass
class Cost:
    subject: str
    is_call: bool
    ns: int = 0
    count: int = 0  # of transfers or calls
    places: Counter[str] = field(default_factory=Counter)


def _subject(kind: int, what: int, stack: list[str], names: Names) -> str | None:
    """None for a thread that is idle, or blocked on purpose."""
    file = place(stack).split(":")[0]
    in_lock = any("/lock.c:" in line for line in stack)
    if kind == CALL:
        return names.calls.get(what, str(what))
    if kind == SLEEP:
        is_held_up = in_lock or names.calls.get(what) == "nanosleep"
        return f"asleep in {file}" if is_held_up and not file.startswith("workloads/") else None
    if kind == KERNEL_LOCK:
        return f"kernel: {KERNEL_LOCKS[what]}"
    if kind == SPIN and not in_lock:
        return "(looking for work)"
    return names.data[what] or f"data in {file}"


def ranked_costs(result: Result, names: Names) -> list[Cost]:
    sites = result.record["sites"]
    names.learn_code(pc for *_, pcs in sites for pc in pcs)
    names.learn_data(what for kind, what, *_ in sites if kind < CALL)
    costs: dict[str, Cost] = {}
    for kind, what, count, ns, pcs in sites:
        stack = names.stack(pcs)
        if subject := _subject(kind, what, stack, names):
            cost = costs.setdefault(subject, Cost(subject, kind == CALL))
            cost.ns += ns
            cost.count += count if kind != SPIN else 0
            cost.places[place(stack)] += ns
    return sorted(costs.values(), key=lambda cost: -cost.ns)


def explain(result: Result, names: Names) -> str:
    """Shares of all the CPUs' time, the dearest lines, and the system calls."""
    record, operations = result.record, max(result.record["operations"], 1)
    shares = {key: record[key] / result.capacity for key in ("work", "stall", "spin", "kernel")}
    shares["other"] = record["busy"] / result.capacity - sum(shares.values())
    shares["idle"] = 1 - record["busy"] / result.capacity
    lines = [f"{result.procs} Ps for {record['ns'] / 1e6:.1f} ms, {record['threads']} threads: "
             + ", ".join(f"{key} {share:.0%}" for key, share in shares.items())
             + f"; each op {record['transfers'] / operations:.2f} transfers, "
             f"{record['faults'] / operations:.2g} faults"]
    costs = ranked_costs(result, names)
    for cost in [cost for cost in costs if not cost.is_call][:8]:
        if cost.ns > result.capacity / 500:
            lines.append(f"{cost.ns / result.capacity:6.1%} {cost.count / operations:8.3f}/op  "
                         f"{cost.subject}  "
                         + " ".join(where for where, _ in cost.places.most_common(3)))
    lines.append("calls/op: " + ", ".join(
        f"{cost.subject} {cost.count / operations:.2g}" for cost in costs
        if cost.is_call and cost.count > operations / 1e5))
    return "\n".join(f"    {line}" for line in lines)
