"""gort-inspect, as pprof, promtool and curl read it. The commands are tools_inspected, and then
faulty-httpd, in which docs/profiling.md finds four faults."""

import contextlib
import json
import os
import pathlib
import re
import subprocess
from typing import Dict, Iterator, List, Tuple

import driver
from driver import COMMAND, SOURCES, contains, run
from pprof import Profile, pprof

CURL = ["curl", "-q", "--silent", "--show-error", "--noproxy", "*"]
os.environ["no_proxy"] = "127.0.0.1"


@contextlib.contextmanager
def running(command: List[str], lines: int, **settings: str) -> Iterator[List[str]]:
    """Gives a URL for each port that the program announces."""
    with subprocess.Popen(command, env={**os.environ, **settings}, text=True,
                          stdout=subprocess.PIPE) as program:
        try:
            assert program.stdout
            said = "".join(program.stdout.readline() for _ in range(lines))
            yield [f"http://127.0.0.1:{port}" for port in re.findall(r"(\d+)\n", said)]
        finally:
            program.kill()


def get(url: str, *options: str) -> Tuple[str, str]:
    """Returns the status with the type, and the body."""
    heading = run([*CURL, *options, "-o", "body", "-w", "%{http_code} %{content_type}", url])
    return heading, pathlib.Path("body").read_text()


def metrics(url: str) -> Dict[str, float]:
    text = get(f"{url}/metrics")[1]
    subprocess.run([os.environ["PROMTOOL"], "check", "metrics"], input=text, text=True, check=True)
    return {name: float(value) for name, value in re.findall(r"(?m)^(gort\S+) (.*)$", text)}


def test_it_answers_while_every_p_is_stuck() -> None:
    with running([COMMAND[0], "stuck"], 1, GORT_MAXPROCS="1", GORT_DEBUG="asyncpreemptoff",
                 GORT_FLIGHT="5s") as [url]:
        assert Profile(f"{url}/debug/pprof/profile?seconds=1").share("stuck_in_a_loop") > 0.5
        goroutines = Profile(f"{url}/debug/pprof/goroutine")
        assert goroutines.count("stuck_in_a_loop") == 1
        assert sum(sample.count for sample in goroutines.samples) == 2

        heading, dump = get(f"{url}/debug/pprof/goroutine?debug=2")
        assert heading == "200 text/plain; charset=utf-8"
        contains(dump, r'{"<b>\"\x0a": "</script>"}', "stuck_in_a_loop")
        for page in "trace", "flight":
            events = json.loads(get(f"{url}/debug/pprof/{page}")[1])["traceEvents"]
            assert "stuck_in_a_loop" in [event["name"] for event in events]

        now = metrics(url)
        assert now['gort_goroutines{state="running"}'] == now["gort_maxprocs"] == 1
        assert now['gort_goroutines{state="waiting"}'] == 1
        assert 0 < now["gort_stack_resident_bytes"] < now["gort_stack_reserved_bytes"]
        assert get(f"{url}/debug/pprof/cmdline")[1].endswith("\0stuck\0")


def test_it_answers_after_the_main_thread_has_ended() -> None:
    with running([COMMAND[0], "headless"], 1) as [url]:
        assert Profile(f"{url}/debug/pprof/goroutine").count("stuck_in_a_loop") == 1
        contains(get(f"{url}/debug/pprof/goroutine?debug=2")[1], "stuck_in_a_loop", "inspected.c:")
        contains(get(f"{url}/debug/pprof/trace")[1], "traceEvents")
        assert get(f"{url}/debug/pprof/cmdline")[1].endswith("\0headless\0")


def test_mistakes_are_explained() -> None:
    with running([COMMAND[1], "127.0.0.1:0"], 1, INSPECT=":0", GORT_PROFILE="mutex=m") as [url]:
        links = re.findall(r'href="(.*?)"', get(f"{url}/debug/pprof/")[1])
        assert {"/metrics", "/debug/pprof/profile", "/debug/pprof/block"} <= set(links)
        for path, status, text in [
                *[(f"{page}?seconds={seconds}", "400", "from 1 to 300")
                  for page in ("profile", "trace") for seconds in ("0", "301", "1x", "")],
                ("mutex", "409", "already"), ("flight", "404", "GORT_FLIGHT"),
                ("heap", "404", "no such page")]:
            heading, body = get(f"{url}/debug/pprof/{path}")
            assert heading.startswith(f"{status} text/plain") and text in body
        assert get(f"{url}/metrics", "--data", "x")[0].startswith("405")
        # The status of the failure depends on the version of Go.
        said = subprocess.run([os.environ["GO"], "tool", "pprof", f"{url}/debug/pprof/mutex"],
                              stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        assert said.returncode != 0
        contains(said.stderr, "that profile is being taken already")


def test_the_manual_finds_the_four_faults() -> None:
    """Runs the page's own commands, and expects the first function that it shows for each."""
    page = (SOURCES / "docs/profiling.md").read_text()
    steps = re.findall(r"(?m)^\$ go tool pprof (.*) http://localhost:6060(\S+)\n"
                       r"(?:.*\n)*? +flat +flat%.*\n.*%  (\S+)", page)
    assert len(steps) == 4
    with contextlib.ExitStack() as stack:
        url, site = stack.enter_context(running([COMMAND[1], "127.0.0.1:0"], 2, INSPECT=":0"))
        for path, connections in ("search", 1), ("count", 4), ("order", 32), ("price", 4):
            load = stack.enter_context(subprocess.Popen(
                ["wrk", "-t1", f"-c{connections}", "-d60", f"{site}/{path}"]))
            stack.callback(load.kill)
        for options, path, culprit in steps:
            top = pprof(*options.split(), url + re.sub(r"seconds=\d+", "seconds=2", path))
            assert re.findall(r"%  ([a-z]\w+)", top.split(" cum%\n")[1])[0] == culprit
        now = metrics(url)
        assert now['gort_goroutines{state="waiting"}'] > 32
        assert now["gort_runnable_wait_seconds_count"] > 0 < now["gort_runnable_wait_seconds_sum"]


driver.main(globals())
