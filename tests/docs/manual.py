"""What the tests of the manual share: its pages, and an installation to build their listings on.
CMakeLists.txt sets the environment variables."""

import os
import re
import shlex
import subprocess
import tempfile
import textwrap
import unittest
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"(?ms)^ *```(\S*)\n(.*?)^ *```$")
HANG_SECONDS = 120
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wno-unused-parameter", "-Werror"]


@dataclass
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}"

    @property
    def is_program(self) -> bool:
        return re.search(r"(?m)^(int|func) main\(", self.text) is not None

    @property
    def source(self) -> str:
        """The C, with the compiler's messages pointed at the page."""
        return f'#line {self.line} "{self.page}"\n{self.text}'


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def blocks(page: Path, language: str = "") -> list[Block]:
    text = read(page)
    return [Block(page, text.count("\n", 0, match.start(2)) + 1, match[1],
                  textwrap.dedent(match[2]))
            for match in FENCE.finditer(text) if language in ("", match[1])]


class InstalledTest(unittest.TestCase):
    """Each case has an empty directory, and gort installed outside the checkout."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.work = Path(scratch.name)
        self.prefix = self.work / "prefix"
        lib = self.prefix / os.environ["LIBDIR"]
        self.environment = dict(os.environ, LD_LIBRARY_PATH=str(lib))
        self.environment["PKG_CONFIG_PATH"] = os.pathsep.join(
            [str(lib / "pkgconfig"), *filter(None, [os.environ.get("PKG_CONFIG_PATH")])])
        self.succeed(os.environ["CMAKE"], "--install", os.environ["BUILD"],
                     "--prefix", str(self.prefix))

    def execute(self, *command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, input=stdin, cwd=self.work, env=self.environment,
                              capture_output=True, encoding="utf-8", timeout=HANG_SECONDS)

    def succeed(self, *command: str, stdin: str = "") -> str:
        result = self.execute(*command, stdin=stdin)
        self.assertEqual(result.returncode, 0,
                         f"{shlex.join(command)}\n{result.stdout}{result.stderr}")
        return result.stdout

    def compile(self, source: str, *options: str) -> None:
        """Makes ./program, with the libraries whose headers the source includes."""
        packages = ["gort", *re.findall(r"#include <(gort-\w+)\.h>", source)]
        packages = ["gort-sim"] if "gort-sim" in packages else packages  # it replaces gort
        if self.execute("pkg-config", "--exists", *packages[-1:]).returncode and packages[1:]:
            self.skipTest(f"{packages[-1]} is not built")
        wanted = ["--cflags"] if "-fsyntax-only" in options else ["--cflags", "--libs"]
        flags = shlex.split(self.succeed("pkg-config", *wanted, *packages))
        self.succeed(os.environ["CC"], *WARNINGS, *options, "-g", "-xc", "-", "-o", "program",
                     *flags, stdin=source)
