"""The execution trace, read back by a strict JSON parser."""

import json
import os
import pathlib
import subprocess
import time
from typing import Any, Dict, List

import driver
from driver import COMMAND, contains, run

Event = Dict[str, Any]
FILE = pathlib.Path("trace.json")


def nanoseconds(microseconds: float) -> int:
    return round(microseconds * 1000)


def load() -> Any:
    return json.loads(FILE.read_bytes().decode("utf-8"))


def having(events: List[Event], **fields: Any) -> List[Event]:
    return [event for event in events if fields.items() <= event.items()]


def slices(events: List[Event]) -> List[Event]:
    return [event for event in having(events, ph="X") if "goroutine" in event.get("args", {})]


def endings(events: List[Event]) -> List[str]:
    return [event["args"]["end"] for event in slices(events)]


def check_disjoint(events: List[Event]) -> None:
    end = 0
    for event in sorted(events, key=lambda event: float(event["ts"])):
        assert nanoseconds(event["ts"]) >= end, f"{event} overlaps the one before"
        end = nanoseconds(event["ts"]) + nanoseconds(event["dur"])


def checked_events() -> List[Event]:
    """Checks what holds for every complete trace."""
    trace = load()
    events: List[Event] = trace["traceEvents"]
    assert trace["otherData"]["dropped_events"] == 0
    titled = {event["tid"] for event in having(events, name="thread_name")}
    assert {event["tid"] for event in events if event["ph"] != "M"} <= titled
    for track in titled:
        check_disjoint(having(slices(events), tid=track))
    for first, second in ("s", "f"), ("b", "e"):
        for start, end in zip(having(events, ph=first), having(events, ph=second), strict=True):
            assert start["id"] == end["id"] and start["ts"] <= end["ts"]
    return events


def test_every_kind_of_event_is_drawn() -> None:
    for procs in 1, 2, 8:
        assert run([*COMMAND, "everything", str(FILE)], GORT_MAXPROCS=str(procs)) == ""
        events = checked_events()
        assert {"exit", "preempted", "blocking call", "sleep"} <= set(endings(events))
        assert {"chan send", "chan receive"} & set(endings(events))
        assert "unknown" not in endings(events)
        assert having(events, ph="s", name="wake") and having(events, ph="s", name="spawn")
        assert having(events, ph="i", name="preempt")
        assert len({event["id"] for event in having(events, ph="b")}) >= 2
        assert having(events, args={"name": "P0"})
        starts = {(event["tid"], event["ts"]) for event in slices(events)}
        assert all((event["tid"], event["ts"]) in starts for event in having(events, ph="f"))


def test_steals_name_their_victim() -> None:
    run([*COMMAND, "steal"], GORT_MAXPROCS="2", GORT_TRACE=str(FILE))
    steals = having(checked_events(), ph="i", name="steal")
    assert steals
    for steal in steals:
        assert steal["args"]["count"] > 0 and steal["args"]["from"] == 2 - steal["tid"]


def test_the_variable_traces_until_exit() -> None:
    # The leak checker complains in a child of fork that its parent's threads are missing.
    for scenario, leaks in ("exit_from_a_goroutine", 1), ("fork_a_child_that_exits", 0):
        assert run([*COMMAND, scenario], GORT_MAXPROCS="1", GORT_TRACE=str(FILE),
                   ASAN_OPTIONS=f"detect_leaks={leaks}") == ""
        ends = endings(checked_events())
        # The goroutine that exits waits for the file to be finished, and may lose its P meanwhile.
        assert "exit" in ends and ends[-1] in ("end of trace", "blocking call")


def test_a_killed_program_leaves_valid_json() -> None:
    environment = {**os.environ, "GORT_TRACE": str(FILE)}
    with subprocess.Popen([*COMMAND, "run_until_killed"], env=environment) as program:
        text = b""
        # Its last two events, which on two Ps come in either order.
        while not (b'"exit"' in text and b'"sleep"' in text and text.endswith(b"\n]}\n")):
            time.sleep(0.01)
            text = FILE.read_bytes() if FILE.exists() else b""
        program.kill()
    assert "exit" in endings(load()["traceEvents"])


def test_a_deadlock_is_still_reported() -> None:
    if len(COMMAND) > 1:
        driver.skip("an emulator has threads of its own, so no deadlock is certain")
    contains(run([*COMMAND, "deadlock"], 2, GORT_TRACE=str(FILE)), "deadlock")
    assert load()["traceEvents"]


def test_any_name_stays_text() -> None:
    expected = {
        b'"},{"\\': '"},{"\\',
        b"a\n\t\x01\x1b\x7f": "a\n\t\x01\x1b\x7f",
        "é€🙂".encode(): "é€🙂",
        b"\xff\x80 \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82": "�� �� ��� ���� ��",
        b"%s%n" * 8: "%s%n" * 8,
        "é".encode() * 5000: "é" * 63 + "�",
    }
    names = {f"NAME_{chr(ord('A') + i)}": os.fsdecode(name) for i, name in enumerate(expected)}
    run([*COMMAND, "names"], 0, GORT_TRACE=str(FILE), **names)
    assert set(expected.values()) <= {event["name"] for event in slices(checked_events())}


def test_misuse_gives_errors() -> None:
    assert run([*COMMAND, "misuse", str(FILE)]) == ""
    checked_events()


def test_an_unwritable_path_is_reported_and_survived() -> None:
    os.mkfifo("no-reader")
    for path in "/no/such/directory", "no-reader":
        output = run([*COMMAND, "exit_from_a_goroutine"], GORT_TRACE=path)
        contains(output, "gort: cannot write", "GORT_TRACE", path, "No such ")
        assert output.count("\n") == 1


def test_a_full_disk_is_reported_and_survived() -> None:
    contains(run([*COMMAND, "full_disk", str(FILE)]), "No space left", "File too large")
    assert slices(load()["traceEvents"])


def test_a_stalled_disk_drops_events_and_stalls_nothing() -> None:
    reader, writer = os.pipe()
    with subprocess.Popen([*COMMAND, "stalled_disk", f"/proc/self/fd/{writer}"], pass_fds=[writer],
                          env={**os.environ, "GORT_MAXPROCS": "1"},
                          stdout=subprocess.PIPE) as program:
        os.close(writer)
        assert program.stdout and program.stdout.readline() == b"\n"
        with open(reader, "rb") as pipe:
            trace = json.load(pipe)
    assert program.returncode == 0
    assert trace["otherData"]["dropped_events"] > 0 and slices(trace["traceEvents"])


def test_tracing_restarts_while_goroutines_run() -> None:
    assert run([*COMMAND, "restart_while_busy", str(FILE)]) == ""
    assert "exit" in endings(checked_events())


def test_slices_have_their_labels() -> None:
    run([*COMMAND, "labels"], GORT_TRACE=str(FILE))
    labelled = [event["args"].get("labels") for event in slices(checked_events())]
    assert labelled.count({'k"': "},�"}) >= 2 and labelled.count({'k"': "\n" * 1020}) >= 2
    assert None in labelled


def titles() -> List[str]:
    return [event["name"] for event in slices(load()["traceEvents"])]


def test_the_flight_recorder_keeps_its_window() -> None:
    assert run([*COMMAND, "flight", str(FILE)], GORT_MAXPROCS="2") == ""
    assert {"late", "spinner"} <= set(titles()) and "early" not in titles()
    assert max(event["ts"] + event["dur"] for event in slices(checked_events())) <= 1000000.01
    os.replace("beside.json", FILE)
    assert {"spinner", "late", "after"} <= set(titles()) and "early" not in titles()


def test_the_flight_recorder_keeps_what_fits_heavy() -> None:
    run([*COMMAND, "long_flight", str(FILE)])
    assert "late" in titles() and ("early" not in titles() or load()["otherData"]["dropped_events"])


def test_the_flight_recorder_is_written_at_a_crash() -> None:
    run([*COMMAND, "labels"], GORT_FLIGHT=f"10s,{FILE}")
    assert not FILE.exists()
    for how, status in ("panic", 2), ("abort", -6):
        run([*COMMAND, "crash", how], status, GORT_FLIGHT=f" 600 s , {FILE}")
        assert "late" in titles() and "end of trace" in endings(checked_events())
        FILE.unlink()
    contains(run([*COMMAND, "labels"], GORT_FLIGHT="1s,/no/such/file"), "GORT_FLIGHT", "No such")
    contains(run([*COMMAND, "labels"], GORT_FLIGHT="soon"), "GORT_FLIGHT", "expected a duration")


def test_a_crash_is_recorded_where_the_recorder_started() -> None:
    os.mkdir("elsewhere")
    run([*COMMAND, "crash", "elsewhere"], -6, GORT_FLIGHT=f"600s,{FILE.name}")
    assert "late" in titles() and not os.listdir("elsewhere")


driver.main(globals())
