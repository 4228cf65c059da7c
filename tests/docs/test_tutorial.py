"""Follows the tutorial: pastes in each listing, builds the server, and talks to it on loopback."""

import re
import signal
import socket
import subprocess
import unittest

from manual import HANG_SECONDS, ROOT, InstalledTest, blocks

STEPS = [block.text for block in blocks(ROOT / "docs/tutorial.md", "c")]


def program_at(step: int) -> str:
    """A listing takes the place of the function that it ends with."""
    program = STEPS[0]
    for listing in STEPS[1:step]:
        heading = re.findall(r"(?m)^static .*\) \{$", listing)[-1]
        start = program.index(heading)
        program = program[:start] + listing + program[start:].partition("\n}\n")[2]
    return program


class Client:
    def __init__(self, port: int) -> None:
        with socket.create_connection(("127.0.0.1", port), HANG_SECONDS) as sock:
            self.stream = sock.makefile("rw")

    def send(self, line: str) -> None:
        print(line, file=self.stream, flush=True)

    def receive(self) -> str:
        """Returns "" once the server has closed the connection."""
        try:
            return self.stream.readline().rstrip("\n")
        except ConnectionResetError:
            return ""

    def ask(self, line: str) -> str:
        self.send(line)
        return self.receive()


class Tutorial(InstalledTest):
    def start(self, step: int, procs: int = 2) -> None:
        self.compile(program_at(step))
        self.server = subprocess.Popen(
            ["./program", "127.0.0.1:0"], cwd=self.work, text=True, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, env=dict(self.environment, GORT_MAXPROCS=str(procs)))
        self.addCleanup(self.server.__exit__, None, None, None)
        self.addCleanup(self.server.kill)
        assert self.server.stdout
        line = self.server.stdout.readline()
        self.assertRegex(line, r"^listening on 127\.0\.0\.1:\d+$")
        self.port = int(line.rpartition(":")[2])

    def connect(self) -> Client:
        client = Client(self.port)
        self.addCleanup(client.stream.close)
        return client

    def stop(self, signo: int) -> tuple[str, str]:
        self.server.send_signal(signo)
        return self.server.communicate(timeout=HANG_SECONDS)

    def test_every_step_is_tested(self) -> None:
        tested = {name[5] for name in dir(self) if re.match(r"test_\d_", name)}
        self.assertEqual(len(tested), len(STEPS) - 1)  # the last step has two listings

    def test_1_echoes_to_many_at_once(self) -> None:
        self.start(1)
        clients = [self.connect() for _ in range(50)]
        for number, client in reversed(list(enumerate(clients))):
            self.assertEqual(client.ask(f"hello {number}"), f"hello {number}")
        second = self.execute("./program", f"127.0.0.1:{self.port}")
        self.assertEqual(second.returncode, 1)
        self.assertRegex(second.stderr, "cannot listen: Address (already )?in use")

    def test_2_answers_beside_a_long_computation(self) -> None:
        self.start(2, procs=1)
        slow, quick = self.connect(), self.connect()
        self.assertEqual(slow.ask("primes 10\nprimes 4000000000"), "4")
        for _ in range(5):
            self.assertEqual(quick.ask("primes 100"), "25")
        self.assertEqual(quick.ask("x" * 255), "unknown request")
        self.assertEqual(quick.ask("x" * 256), "")

    def test_3_passes_jobs_between_connections(self) -> None:
        self.start(3)
        taker, putter = self.connect(), self.connect()
        taker.send("take")
        self.assertEqual(putter.ask("put hello"), "ok")
        self.assertEqual(taker.receive(), "hello")
        self.assertEqual([putter.ask(f"put job {n}") for n in range(101)], ["ok"] * 100 + ["full"])
        self.assertEqual([taker.ask("take") for _ in range(100)], [f"job {n}" for n in range(100)])
        self.assertEqual(taker.ask("primes 100"), "25")

    def test_4_answers_a_request_that_has_begun(self) -> None:
        for signo, procs in (signal.SIGINT, 1), (signal.SIGTERM, 8):
            self.start(len(STEPS), procs)
            assert self.server.stdout
            self.assertIn("Ctrl-C", self.server.stdout.readline())
            idle, busy = self.connect(), self.connect()
            self.assertEqual(idle.ask("primes 10"), "4")
            print("primes 10\nprimes 1", end="", file=busy.stream, flush=True)
            self.assertEqual(busy.receive(), "4")
            self.server.send_signal(signo)
            self.assertEqual(idle.receive(), "")
            self.assertEqual((busy.ask("00"), busy.receive()), ("25", ""))
            self.assertEqual(self.server.communicate(timeout=HANG_SECONDS), ("stopped\n", ""))
            self.assertEqual(self.server.returncode, 0)

    def test_4_lists_its_goroutines_on_sigquit(self) -> None:
        self.start(len(STEPS))
        self.assertEqual(self.connect().ask("primes 10"), "4")
        report = self.stop(signal.SIGQUIT)[1]
        self.assertIn("goroutine 1 ", report)
        self.assertIn("connection", report)


if __name__ == "__main__":
    unittest.main()
