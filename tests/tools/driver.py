"""What the tests of the tools share. Each is run as `test_TOOL.py CASE COMMAND...`."""

import os
import pathlib
import subprocess
import sys
import tempfile
from typing import Any, Dict, List

COMMAND = sys.argv[2:]
SOURCES = pathlib.Path(__file__).resolve().parents[2]


def run(command: List[str], status: int = 0, **settings: str) -> str:
    """Checks the command's exit status, and returns all that it printed."""
    result = subprocess.run(command, env={**os.environ, **settings}, stdin=subprocess.DEVNULL,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    output = result.stdout.decode(errors="replace")
    shown = output if len(output) < 20000 else f"{output[:10000]}\n...\n{output[-10000:]}"
    print(shown, flush=True)
    assert result.returncode == status, f"{command} ended with {result.returncode}"
    return output


def contains(text: str, *parts: str) -> None:
    """Checks that the parts are in the text, in this order."""
    position = 0
    for part in parts:
        position = text.find(part, position)
        assert position >= 0, f"no {part!r} where expected"
        position += len(part)


def skip(reason: str) -> None:
    """Only for what the kernel or the machine cannot do."""
    print(f"skipped: {reason}")
    sys.exit(77)


def main(cases: Dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        cases[f"test_{sys.argv[1]}"]()
