"""Every listing in the manual, apart from the tutorial's.

A block with a `main` is built and run. It must succeed, and print the `text` block that follows it,
if one does. Any other block is compiled, after context/PAGE.h has declared what it takes for
granted."""

import contextlib
import http.server
import os
import re
import shutil
import ssl
import threading
import unittest
from pathlib import Path

from manual import HANG_SECONDS, PAGES, ROOT, WARNINGS, Block, InstalledTest, blocks

README = PAGES[0]
CONTEXT = Path(__file__).resolve().parent / "context"


def listings(language: str) -> list[Block]:
    return [block for page in PAGES if page.name not in ("api.md", "tutorial.md")
            for block in blocks(page, language)]


def stated_output(program: Block) -> str | None:
    """A Go program shares its output with the C program after it."""
    later = [block for block in blocks(program.page) if block.line > program.line]
    later = later[1:] if program.language == "go" else later
    return later[0].text if later and later[0].language == "text" else None


class Listings(InstalledTest):
    def test_programs_print_what_the_page_says(self) -> None:
        programs = [block for block in listings("c")
                    if block.is_program and block.page.name != "tls.md"]
        self.assertTrue(programs)
        for program in programs:
            with self.subTest(str(program)):
                self.assertNotRegex(program.text, "gort_dial|gort_listen",
                                    "it needs a test of its own, which keeps it on loopback")
                self.compile(program.source, "-O2")
                for procs in "1", "2", "8":
                    output = self.succeed("env", f"GORT_MAXPROCS={procs}", "./program")
                    self.assertEqual(output, stated_output(program) or output)

    def test_cxx_programs_print_what_the_page_says(self) -> None:
        if not os.environ.get("CXX"):
            self.skipTest("no C++ compiler")
        flags = self.succeed("pkg-config", "--cflags", "--libs", "gort").split()
        self.assertTrue(listings("cpp"))
        for program in listings("cpp"):
            with self.subTest(str(program)):
                self.succeed(os.environ["CXX"], "-std=c++17", *WARNINGS, "-pedantic", "-Wshadow",
                             "-xc++", "-", "-o", "program", *flags, stdin=program.source)
                self.assertEqual(self.succeed("./program"), stated_output(program))

    def test_fragments_compile(self) -> None:
        fragments = [block for block in listings("c") if not block.is_program]
        self.assertTrue(fragments)
        for fragment in fragments:
            with self.subTest(str(fragment)):
                paths = [CONTEXT / "common.h", CONTEXT / f"{fragment.page.stem}.h"]
                context = "".join(path.read_text() for path in paths if path.exists())
                has_functions = re.search(r"(?m)^\w+ [^=(]*\w\(.*\) \{$", fragment.text)
                source = (fragment.source if has_functions
                          else f"void fragment(void) {{\n{fragment.source}}}\n")
                self.compile(context + source, "-fsyntax-only", "-Wno-unused")

    def test_the_reference_compiles_in_place_of_the_header(self) -> None:
        includes = re.findall(r"#include <.*>\n", (ROOT / "include/gort.h").read_text())
        declarations = [block.source for block in blocks(ROOT / "docs/api.md", "c")]
        self.compile("".join(includes + declarations), "-fsyntax-only")


class GoPrograms(InstalledTest):
    def test_they_print_what_the_c_does(self) -> None:
        self.environment |= {"GOTOOLCHAIN": "local", "GOPROXY": "off"}
        self.assertTrue(listings("go"))
        for program in listings("go"):
            with self.subTest(str(program)):
                (self.work / "main.go").write_text(program.text)
                self.assertEqual(self.succeed(os.environ["GO"], "run", "main.go"),
                                 stated_output(program))


class Readme(InstalledTest):
    """Each way to link, in the README's own words."""

    def setUp(self) -> None:
        super().setUp()
        [program] = blocks(README, "c")
        (self.work / "squares.c").write_text(program.text)
        self.output = stated_output(program)

    def configure_project(self, keyword: str, option: str) -> None:
        [lists] = [block.text for block in blocks(README, "cmake") if keyword in block.text]
        (self.work / "CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.21)\nproject(squares C)\n{lists}")
        self.succeed(os.environ["CMAKE"], "-S", ".", "-B", "build", option)

    def test_pkg_config(self) -> None:
        [command] = re.findall(r"(?m)^cc (.*)$", README.read_text())
        self.assertEqual(self.succeed("sh", "-c", f'"$CC" {command}'), self.output)

    def test_find_package(self) -> None:
        self.configure_project("find_package", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.succeed(os.environ["CMAKE"], "--build", "build")
        self.assertEqual(self.succeed("build/squares"), self.output)

    def test_fetch_content(self) -> None:
        """Only as far as generating the build: install.fetch_content compiles such a project."""
        for part in "cmake", "include", "src":
            shutil.copytree(ROOT / part, self.work / "gort" / part)
        shutil.copy(ROOT / "CMakeLists.txt", self.work / "gort")
        git = ["git", "-C", "gort", "-c", "user.name=test", "-c", "user.email=test@localhost"]
        self.succeed(*git, "init", "-b", "main")
        self.succeed(*git, "add", ".")
        self.succeed(*git, "commit", "--no-gpg-sign", "-m", "A copy of gort")
        self.configure_project("FetchContent", f"-DGORT_URL=file://{self.work}/gort")


class FrontPage(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.wfile.write(f"{self.path} of {self.headers['Host']}".encode())
        with contextlib.suppress(OSError):  # the client leaves without answering the goodbye
            self.request.unwrap()


class TlsClient(InstalledTest):
    def test_it_fetches_a_page_and_checks_the_name(self) -> None:
        [program] = [block for block in blocks(ROOT / "docs/tls.md", "c") if block.is_program]
        self.assertIn('gort_dial("tcp", argv[1],', program.text, "it must stay on loopback")
        self.compile(program.source, "-O2")
        self.succeed("openssl", "req", "-x509", "-nodes", "-newkey", "ed25519", "-keyout", "key",
                     "-out", "cert", "-subj", "/CN=localhost",
                     "-addext", "subjectAltName=DNS:localhost")
        self.environment["SSL_CERT_FILE"] = str(self.work / "cert")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.work / "cert", self.work / "key")

        with http.server.HTTPServer(("127.0.0.1", 0), FrontPage) as server:
            server.socket = context.wrap_socket(server.socket, server_side=True)
            server.timeout = HANG_SECONDS
            results = []
            for name in "localhost", "other.invalid":
                thread = threading.Thread(target=server.handle_request)
                thread.start()
                results.append(self.execute("./program", f"127.0.0.1:{server.server_port}", name))
                thread.join()
        self.assertEqual([(result.returncode, result.stdout) for result in results],
                         [(0, "/ of localhost"), (1, "")])
        self.assertIn("mismatch", results[1].stderr)


if __name__ == "__main__":
    unittest.main()
