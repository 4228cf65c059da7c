"""A program built with -fsanitize=thread, against the ordinary library."""

import driver
from driver import COMMAND, contains, run

OPTIONS = "atexit_sleep_ms=0"


def test_correct_programs_are_silent() -> None:
    for procs in "1", "2", "8":
        assert run([*COMMAND, "correct"], GORT_MAXPROCS=procs, TSAN_OPTIONS=OPTIONS) == ""


def test_a_traced_program_is_silent() -> None:
    assert run([*COMMAND, "correct"], GORT_TRACE="trace.json", TSAN_OPTIONS=OPTIONS) == ""


def test_a_profiled_program_is_silent() -> None:
    profiles = "cpu=c,block=b,mutex=m,goroutine=g"
    assert run([*COMMAND, "correct"], GORT_PROFILE=profiles, TSAN_OPTIONS=OPTIONS) == ""


def test_no_signal_is_lost() -> None:
    for procs in "1", "2", "8":
        command = [*COMMAND, "signals_amid_switches"]
        assert run(command, GORT_MAXPROCS=procs, TSAN_OPTIONS=OPTIONS) == ""


def test_a_race_is_reported_at_one_p() -> None:
    report = run([*COMMAND, "race"], 66, GORT_MAXPROCS="1", TSAN_OPTIONS=OPTIONS)
    contains(report, "data race", "racer", "racer", "'shared'", "'goroutine ", "race ")


def test_parking_hides_no_race() -> None:
    report = run([*COMMAND, "race_despite_parking"], 66, GORT_MAXPROCS="1", TSAN_OPTIONS=OPTIONS)
    contains(report, "data race", "race_with_own_channel", "race_with_own_channel", "'shared'")


def test_ended_goroutines_do_not_count_heavy() -> None:
    assert run([*COMMAND, "many_short_lives"], TSAN_OPTIONS=OPTIONS) == ""


driver.main(globals())
