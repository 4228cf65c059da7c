"""What is measured, and the targets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Goal:
    """One figure of a workload, and what it should reach."""

    figure: str
    ratio: float | None = None  # at least this many times better than Go
    at_most: float | None = None
    go_figure: str | None = None  # if Go's has another name
    higher_is_better: bool = False


@dataclass(frozen=True)
class Workload:
    """The first goal's figure names the workload, in gort and in Go."""

    goals: tuple[Goal, ...]
    size: int | None = None  # None: the programs' default
    slow: bool = False  # takes so long that it gets three pairs at most
    stack: str | None = None  # GORT_STACK_SIZE, if not the default

    @property
    def name(self) -> str:
        return self.goals[0].figure

    def pairs(self, wanted: int) -> int:
        return min(wanted, 3) if self.slow else wanted

    def label(self, figure: str) -> str:
        return f"{figure}-{self.stack}" if self.stack else figure

    @property
    def environment(self) -> dict[str, str]:
        return {"GORT_STACK_SIZE": self.stack} if self.stack else {}

    @property
    def go_name(self) -> str:
        return self.goals[0].go_figure or self.name


def faster(name: str, ratio: float, size: int | None = None) -> Workload:
    return Workload((Goal(name, ratio),), size)


# A size here is below the default, to keep a whole run short. It is given only
# where the figure is for one operation and does not depend on their number.
AGAINST_GO = (
    faster("yield", 6),
    faster("spawn", 10),
    faster("skynet", 10),
    faster("fib", 8),
    faster("pingpong", 7, size=1_000_000),
    faster("ring", 6, size=2_500_000),
    faster("select", 6, size=1_000_000),
    faster("sieve", 4),
    faster("mpmc", 3),
    faster("mutex", 1, size=25_000_000),
    faster("pool-1us", 1),
    faster("pool-10us", 1),
    faster("pool-100us", 1),
    faster("request", 1),
    faster("rpc", 1),
    Workload((Goal("timers"),)),
    Workload((Goal("timers", 2),), stack="64k"),
    faster("sleep-late", 10, size=300),
    faster("hog-latency", 4),
    faster("syscall", 1, size=1_000_000),
    faster("blocking", 1),
    Workload((Goal("blocking-unannounced", 0.7, go_figure="blocking"),)),
    faster("echo", 1.4),
    Workload((Goal("httpd", 1.25, higher_is_better=True),
              Goal("httpd-p99", 1))),
    faster("cpu", 0.97),
    Workload((Goal("parked", at_most=9000), Goal("parked-time")), slow=True),
    Workload((Goal("parked", at_most=4800), Goal("parked-time", 0.67)), slow=True, stack="64k"),
    Workload((Goal("parked-private", 2, go_figure="parked"),
              Goal("parked-private-peak", at_most=2000, go_figure="parked"),
              Goal("parked-private-time", 0.67, go_figure="parked-time")), slow=True),
    faster("hello", 1.3),
)

# The workloads that spend nearly all their time in the scheduler.
SCHEDULING = ("yield", "spawn", "skynet", "fib", "pingpong", "ring", "select", "sieve", "mpmc")

# The size that each program runs. One that takes a stack or a thread for
# every task at once cannot manage gort's size in reasonable time and memory.
PEER_SIZES = {
    "yield": {"gort": 1_000_000, "Tokio": 1_000_000,
              "Boost.Fiber": 1_000_000, "pthreads": 100_000},
    "spawn": {"gort": 1_000_000, "Tokio": 1_000_000,
              "Boost.Fiber": 10_000, "pthreads": 5_000},
    "skynet": {"gort": 1_000_000, "Tokio": 1_000_000,
               "Boost.Fiber": 100_000, "pthreads": 1_000},
    "pingpong": {"gort": 500_000, "Tokio": 500_000,
                 "Boost.Fiber": 500_000, "pthreads": 10_000},
}

# The size of each, and how many times as fast as oneTBB it is to be at 2 Ps.
PARALLEL = {
    "task-fib": (32, 16),
    "task-skynet": (1_000_000, 8),
    "tree": (1_000_000, 1.7),
    "nqueens": (11, 1.3),
    "loop": (1_000_000, 1),
    "reduce": (20_000_000, 1),
    "skewed": (100_000, 1),
    "mergesort": (1_000_000, 1),
    "phases": (1000, 1),
    "pipeline": (4000, 1.1),
}


@dataclass(frozen=True)
class Solo:
    """A workload that only gort runs, once for each size and P count."""

    name: str
    sizes: tuple[int, ...]
    procs: tuple[int, ...] = ()  # none: the largest count asked for
    at_most: float | None = None


ALONE = (
    Solo("lock-queue", (100,), procs=(1, 2), at_most=10),
    Solo("overload", (750,), procs=(1, 2), at_most=150),
    Solo("background-wait", (300,), procs=(1, 2), at_most=500),
    Solo("background-cost", (500,), procs=(1, 2), at_most=10),
    Solo("announced", (1000,), procs=(1, 2), at_most=1),
    Solo("stop-world", (100, 10_000, 100_000), procs=(1, 2, 8)),
    Solo("scan-stacks", (100, 10_000, 100_000)),
    Solo("dump", (1_000_000,), at_most=10_000),
    Solo("idle", (10_000,), at_most=1000),
)

# The cost of tracing is that of this workload with the tracer on and off.
TRACE, TRACED_WORKLOAD, TRACED_SIZE = "trace", "request", 50_000


@dataclass(frozen=True)
class Growing:
    name: str
    size: int
    bytes_each: int  # a generous guess, to skip a size that would not fit


GROWING = (
    Growing("spawn", 1_000_000, 500),
    Growing("parked", 1_000_000, 10_000),
    Growing("timers", 100_000, 10_000),
    Growing("skynet", 1_000_000, 500),
)
GROWTH_AT_MOST = 1.5

CROWDED_PROCS = 64
CROWDED = ("yield", "spawn", "skynet", "fib", "pingpong", "ring", "select",
           "mpmc", "mutex", "pool-10us", "request", "rpc", "timers", "echo", "cpu")

ALL_NAMES = ([workload.name for workload in AGAINST_GO if not workload.stack]
             + [solo.name for solo in ALONE] + [TRACE, *PARALLEL])
