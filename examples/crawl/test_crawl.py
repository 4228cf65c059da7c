#!/usr/bin/env python3
"""crawl against sites of the test's own, on loopback."""

import os
import signal
import subprocess
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from testing import COMMAND, HANG_SECONDS, main

ENVIRONMENT = {name: value for name, value in os.environ.items()
               if not name.lower().endswith("_proxy")}
AT_ONCE = 16


def links(*targets: str) -> str:
    return "".join(f'<p><A class=x HREF="{to}">link</a>' for to in targets)


class Site(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.pages: dict[str, str] = {}
        self.requests: list[str] = []
        self.stalled = threading.Semaphore(0)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Site

    def do_GET(self) -> None:
        self.server.requests.append(self.path)
        if self.path.startswith("/stall"):
            self.server.stalled.release()
            self.rfile.read()
        if self.path.startswith(("/stall", "/hang-up")):
            self.close_connection = True
            return
        page = self.server.pages.get(self.path)
        if self.path == "/moved":
            self.send_response(302)
            self.send_header("Location", "/new")
        else:
            self.send_response(404 if page is None else 200)
        body = (page or "").encode()
        kind = "plain" if self.path.endswith(".txt") else "html"
        self.send_header("Content-Type", f"text/{kind}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


class Crawl(unittest.TestCase):
    def serve(self) -> Site:
        site = Site()
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        self.addCleanup(site.server_close)
        self.addCleanup(site.shutdown)
        return site

    def crawl(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*COMMAND, *arguments], text=True,
                              env=ENVIRONMENT, capture_output=True,
                              timeout=HANG_SECONDS)

    def test_each_page_of_the_site_is_fetched_once(self) -> None:
        site, other = self.serve(), self.serve()
        site.pages = {
            "/": links("d/a", "#top", "", "/moved", "/notes.txt", "/absent",
                       other.url, "mailto:x", "/q?a=1&amp;b=%20", "/two words"),
            "/d/a": " " * 100_000 + links("../", "b#part", site.url + "/d/a"),
            "/d/b": "<!-- " + links("/comment") + " -->",
            "/notes.txt": links("/not-html"),
            "/new": "", "/q?a=1&b=%20": "", "/two%20words": "",
        }
        result = self.crawl(site.url)
        self.assertEqual(result.returncode, 0, result.stderr)
        statuses = dict.fromkeys(site.pages, 200) | {"/moved": 302, "/absent": 404}
        self.assertCountEqual(
            result.stdout.splitlines(),
            [f"{code} {site.url}{path}" for path, code in statuses.items()])
        self.assertCountEqual(site.requests, statuses)
        self.assertEqual(other.requests, [])

    def test_it_says_when_it_has_stopped_at_the_limit(self) -> None:
        site = self.serve()
        site.pages = {f"/{n}": links(f"/{2 * n}", f"/{2 * n + 1}")
                      for n in range(1, 1000)}
        result = self.crawl(site.url + "/1", "100")
        self.assertEqual(len(site.requests), 100)
        self.assertIn("100 fetched, 0 failed, stopped at", result.stderr)

    def test_a_failure_is_named_and_stops_no_other(self) -> None:
        site = self.serve()
        site.pages = {"/": links("/hang-up", "/a"), "/a": ""}
        result = self.crawl(site.url)
        self.assertEqual(result.returncode, 1)
        self.assertIn(f"{site.url}/hang-up: ", result.stderr)
        self.assertIn("2 fetched, 1 failed", result.stderr)

    def test_ctrl_c_ends_stalled_and_waiting_fetches(self) -> None:
        site = self.serve()
        site.pages = {"/": links(*(f"/stall{n}" for n in range(200)))}
        with subprocess.Popen([*COMMAND, site.url], text=True, env=ENVIRONMENT,
                              stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE) as process:
            for _ in range(AT_ONCE):
                self.assertTrue(site.stalled.acquire(timeout=HANG_SECONDS))
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=HANG_SECONDS)
        self.assertEqual(process.returncode, 130)
        self.assertEqual(out, f"200 {site.url}/\n")
        self.assertEqual(err, "crawl: 1 fetched, 0 failed, interrupted\n")
        self.assertEqual(len(site.requests), 1 + AT_ONCE)

    def test_bad_arguments_get_the_usage(self) -> None:
        url = self.serve().url
        for line in ("", "nonsense", "file:///", f"{url} 0", f"{url} 9x"):
            result = self.crawl(*line.split())
            self.assertEqual(result.returncode, 2)
            self.assertIn("usage:", result.stderr)


if __name__ == "__main__":
    main()
