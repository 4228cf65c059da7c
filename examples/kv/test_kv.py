#!/usr/bin/env python3
"""kv under redis-cli, redis-benchmark and clients that misbehave."""

import socket
import subprocess

from testing import ServerTest, main, read_exactly, run


def command(*words: bytes) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(
        b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class Kv(ServerTest):
    def setUp(self) -> None:
        self.start("127.0.0.1:0")
        self.target = ["-h", "127.0.0.1", "-p", str(self.port)]

    def cli(self, *words: str, stdin: bytes = b"") -> bytes:
        return run("redis-cli", *self.target, *words, stdin=stdin)

    def subscriber(self) -> socket.socket:
        sock = self.connect()
        sock.sendall(b"SUBSCRIBE news\r\n")
        confirmation = b"*3\r\n$9\r\nsubscribe\r\n$4\r\nnews\r\n:1\r\n"
        self.assertEqual(read_exactly(sock, len(confirmation)), confirmation)
        return sock

    def test_redis_cli_sets_and_gets(self) -> None:
        self.assertEqual(self.cli("--no-raw", "get", "key"), b"(nil)\n")
        for value in (b"first", b"", bytes(range(256)) * 200):
            self.assertEqual(self.cli("-x", "set", "key", stdin=value),
                             b"OK\n")
            self.assertEqual(self.cli("get", "key"), value + b"\n")

    def test_redis_cli_subscribes_and_publishes(self) -> None:
        with subprocess.Popen(["redis-cli", *self.target, "subscribe", "news"],
                              stdout=subprocess.PIPE) as listener:
            assert listener.stdout
            try:
                self.assertEqual(listener.stdout.read(17),
                                 b"subscribe\nnews\n1\n")
                self.assertEqual(self.cli("publish", "other", "no"), b"0\n")
                self.assertEqual(self.cli("publish", "news", "yes"), b"1\n")
                self.assertEqual(listener.stdout.read(17),
                                 b"message\nnews\nyes\n")
            finally:
                listener.kill()

    def test_redis_benchmark_finishes(self) -> None:
        report = run("redis-benchmark", *self.target, "--csv", "-n", "4000",
                     "-c", "50", "-P", "4", "-r", "500", "-t", "ping,set,get")
        for name in (b"PING_INLINE", b"PING_MBULK", b"SET", b"GET"):
            self.assertIn(b'"%s",' % name, report)

    def test_every_subscriber_gets_every_message_in_order(self) -> None:
        subscribers = [self.subscriber() for _ in range(5)]
        payloads = [b"%d" % i for i in range(100)]
        replies = self.exchange(b"".join(command(b"PUBLISH", b"news", payload)
                                         for payload in payloads))
        self.assertEqual(replies, b":5\r\n" * len(payloads))
        want = b"".join(command(b"message", b"news", payload)
                        for payload in payloads)
        for sock in subscribers:
            self.assertEqual(read_exactly(sock, len(want)), want)

    def test_a_subscriber_that_never_reads_is_dropped(self) -> None:
        self.subscriber()
        publish = command(b"PUBLISH", b"news", b"x" * 60_000)
        replies = self.exchange(publish * 1000).split()
        self.assertEqual((replies[0], replies[-1]), (b":1", b":0"))

    def test_bad_commands_are_refused(self) -> None:
        for request, reply in (
            (b"FLUSHALL\r\n\r\nPING\r\n", rb"^-ERR expected .*\n\+PONG"),
            (b"GET\r\n", rb"^-ERR expected"),
            (b"*-1\r\n", rb"malformed"),
            (b"*1\r\n$3\r\nlonger\r\n", rb"malformed"),
            (b"*33\r\n", rb"over 64 KiB or 32 words"),
            (b"*1\r\n$" + b"9" * 30 + b"\r\n", rb"over 64 KiB"),
            (b"x" * 65536 + b"\n", rb"over 64 KiB"),
        ):
            with self.subTest(request=request[:40]):
                self.assertRegex(self.exchange(request), reply)


if __name__ == "__main__":
    main()
