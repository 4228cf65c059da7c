"""Each profile names the fault that was planted for it, as `go tool pprof` reads it."""

import re
from typing import Dict, Tuple

import driver
from driver import COMMAND, contains, run
from pprof import Profile, near, pprof

MS = 1000000


def profile_of(scenario: str, procs: int = 2) -> Tuple[Profile, Dict[str, int]]:
    output = run([*COMMAND, scenario], GORT_MAXPROCS=str(procs))
    return Profile("profile"), {k: int(v) for k, v in re.findall(r"(?m)^(\w+) (\d+)$", output)}


def test_cpu_time_goes_to_its_function_line_and_label() -> None:
    for procs in 1, 2:
        profile, _ = profile_of("hot_function", procs)
        near(profile.time("hot"), 450 * MS, 0.2)
        near(profile.time("warm"), 150 * MS, 0.4)
        for function in "hot", "warm":
            for sample in profile.within(function):
                assert sample.labels == {"route": f"/{function}"}
                # It reaches them by a tail call, which leaves no frame.
                assert sample.functions[-1] == "serve_request"
        assert all(re.search(r"\bhot \S*profiled\.c:[1-9]", "\n".join(sample.stack))
                   for sample in profile.within("hot"))
    assert re.search(r"(?m)^1: .*tools_profiled [0-9a-f]{16,} \[FN\]", profile.mappings)
    contains(pprof("-top", "-cum", "-tagfocus=route=/warm", "profile"), "Type: cpu", " warm\n")


def test_a_stripped_program_is_named_from_its_unstripped_copy() -> None:
    run(["strip", "-o", "stripped", COMMAND[0]])
    run(["./stripped", "hot_function"])
    assert not Profile("profile").within("hot")
    contains(pprof("-top", "-cum", "-symbolize=force", COMMAND[0], "profile"), " hot\n", " warm\n")


def test_stacks_go_through_libc_and_across_segments() -> None:
    profile, _ = profile_of("through_libc")
    assert profile.within("compare_slowly")
    for sample in profile.within("compare_slowly"):
        contains(" ".join(sample.functions), "qsort", "sort_on_a_segment", "through_libc")


def test_plain_threads_are_sampled_or_accounted_for() -> None:
    profile, _ = profile_of("plain_threads")
    assert profile.time("work_on_a_thread") > 0
    assert all(sample.labels == {"route": "thread"} for sample in profile.within("hot"))
    assert profile.time("[not sampled]") > 100 * MS
    near(sum(sample.time for sample in profile.samples), 600 * MS, 0.2)


def test_a_lock_is_charged_to_its_slow_holder() -> None:
    profile, truth = profile_of("contended_lock")
    near(profile.time("hold_long"), truth["waited"], 0.25)
    assert profile.time("hold_briefly") < profile.time("hold_long") / 4
    assert profile.count("hold_briefly") >= 19
    assert profile.count("rewrite_table") == 2 and profile.time("rewrite_table") > 100 * MS


def test_a_wait_is_charged_to_the_waiter() -> None:
    profile, truth = profile_of("long_wait")
    [sample] = profile.within("await_reply")
    assert sample.count == 1 and sample.labels == {"state": "chan receive"}
    near(sample.time, truth["reply"], 0.2)
    assert not profile.within("gort_sleep")


def test_sampling_keeps_the_totals() -> None:
    profile, truth = profile_of("long_wait_in_a_flood", procs=1)
    near(profile.time("await_reply"), truth["reply"], 0.2)
    near(profile.time("bounce"), truth["flood"], 0.4)
    near(profile.count("bounce"), truth["count"], 0.4)


def test_a_leak_has_its_number_age_and_origin() -> None:
    profile, _ = profile_of("leak")
    assert profile.count("leaked") == 300
    assert sum(sample.count for sample in profile.samples) == 302
    assert profile.time("leaked") > 300 * 200 * MS
    for sample in profile.within("leaked"):
        assert sample.functions[-2:] == ["leaked", "created by start_leaks"]
        assert sample.labels["state"] == "chan receive (nil chan)"
        assert sample.labels["tenant"] == r'a"b\x0a\x1b\xff'
    assert "waited:[" in profile.text
    assert [sample.labels["name"] for sample in profile.within("spin_for_ever")] == ["spinner"]
    contains(pprof("-top", "profile"), "Type: goroutine", "of 302 total")


def test_the_setting_profiles_a_whole_run() -> None:
    run([*COMMAND, "everything"], GORT_PROFILE=" CPU = c , mutex=m,block=b,goroutine=g,")
    near(Profile("c").time("hot"), 450 * MS, 0.2)
    assert Profile("m").share("hold_long") > 0.75
    assert Profile("b").count("hold_briefly") >= 20
    assert Profile("g").count("leaked") == 300


driver.main(globals())
