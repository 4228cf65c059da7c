"""tools/gort-gdb.py, in a real gdb."""

import glob
import os
import pathlib
import re
import resource
from typing import List

import driver
from driver import COMMAND, SOURCES, contains, run

STOP = ["break inspect_here", "run"]
LOOK = ["info goroutines", "goroutine all bt full"]


def gdb(commands: List[str], *arguments: str, status: int = 0) -> str:
    # The C library's debug information takes longer to read than all the rest.
    script = ["-iex", "set debug-file-directory /nonexistent",
              "-x", str(SOURCES / "tools/gort-gdb.py")]
    for command in commands:
        script += ["-ex", command]
    output = run(["gdb", "-nx", "-q", "-batch", *script, *arguments], status, GORT_MAXPROCS="1")
    assert "Python Exception" not in output and "Traceback" not in output
    return output


def live(scenario: str, commands: List[str], status: int = 0) -> str:
    return gdb([*STOP, *commands], "--args", *COMMAND, scenario, status=status)


def from_core(scenario: str, commands: List[str]) -> str:
    pattern = pathlib.Path("/proc/sys/kernel/core_pattern").read_text()
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if not pattern.startswith("core") or "/" in pattern or most != resource.RLIM_INFINITY:
        driver.skip("the kernel will not write a core file here")
    resource.setrlimit(resource.RLIMIT_CORE, (most, most))
    # A signal that nothing handles, with the other threads held, leaves everything as it is.
    live(scenario, ["set scheduler-locking on", "signal SIGSYS"])
    return gdb(commands, *COMMAND, *glob.glob("core*"))


def stack_of(output: str, function: str) -> str:
    """The backtrace of the first goroutine that `info goroutines` shows in this function."""
    listed = re.search(rf"^. (goroutine \d+ .*\]) {function} at ", output, re.MULTILINE)
    assert listed, f"{function} is not listed"
    return listed[1] + output.split(f"\n{listed[1]}:\n")[1].split("\n\n")[0]


def check_one_of_each(output: str) -> None:
    contains(stack_of(output, "wait_for_lock"), "[sync.Mutex.Lock]", "wait_for_lock (",
             "created by one_of_each", "in goroutine 1")
    contains(stack_of(output, "wait_for_channel"), "[chan receive]", "wait_for_channel (",
             "answer = 42")
    contains(stack_of(output, "wait_for_socket"), "[IO wait]", "gort_read", "wait_for_socket (")
    contains(stack_of(output, "wait_for_timer"), r'"a \x22b\x22\x0a', "[sleep]", "wait_for_timer (")
    contains(stack_of(output, "block_in_read"), "[syscall, thread ", "read", "block_in_read (")
    contains(stack_of(output, "spin"), "[preempted, thread ", "spin (")
    contains(stack_of(output, "not_yet"), "[not started]", "will run not_yet", "created by")
    contains(stack_of(output, "inspect_here"), "goroutine 1 [running, ", "one_of_each (")
    contains(output, *["recurse ("] * 4, "wait_on_segments (")
    assert "* goroutine 1 " in output
    # Time spent in gdb may let a few start.
    assert 256 < output.count("[not started] not_yet") <= 300


def check_packed(output: str) -> None:
    contains(stack_of(output, "wait_for_channel"), "[chan receive, packed]", "wait_for_channel (",
             "answer = 42", "wait_privately (", "show_stack_and_wait (", "created by packed")


def test_a_live_process_shows_each_kind_of_goroutine() -> None:
    check_one_of_each(live("one_of_each", LOOK))


def test_a_core_shows_each_kind_of_goroutine() -> None:
    check_one_of_each(from_core("one_of_each", LOOK))


def test_gcore_works_without_guard_markers() -> None:
    os.environ["GORT_DEBUG"] = "guardmarkers=0"
    live("one_of_each", ["generate-core-file core"])
    check_one_of_each(gdb(LOOK, *COMMAND, "core"))


def test_packed_stacks_can_be_read_heavy() -> None:
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 13):
        driver.skip("packing needs guard markers")
    check_packed(live("packed", LOOK))
    check_packed(from_core("packed", LOOK))


def test_looking_changes_nothing() -> None:
    # It stops short of the end, since gdb fails on any program that exits as a thread starts.
    run_on = ["break exit", "continue"]
    output = live("one_of_each", ["up", *LOOK, "echo afterwards\\n", "frame", *run_on])
    contains(output, "afterwards\n#1 ", "one_of_each", "hit Breakpoint 2", "exit (")


def test_commands_run_in_a_goroutines_frame() -> None:
    output = live("one_of_each", ["goroutine 1 frame 1 print functions[0]"])
    contains(output, "$1 = ", "<wait_for_lock>")


def test_mistakes_are_explained() -> None:
    contains(gdb(["info goroutines"], *COMMAND, status=1), "There is no process or core file.")
    mistakes = ["goroutine", "goroutine x bt", "goroutine 9999 bt", "goroutine 1 frame 99 print 1"]
    contains(live("one_of_each", mistakes, 1), "Usage:", "Usage:", "There is no goroutine 9999.",
             "Goroutine 1 has no frame 99.")
    contains(gdb(["starti", "info goroutines"], "/bin/true", status=1), "gort is not loaded")


driver.main(globals())
