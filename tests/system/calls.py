"""Checks gort's system calls against SystemCallFilter=@system-service, as systemd defines it.

usage: calls.py written SOURCE_DIR LIBRARY   those that the source names or the library imports
       calls.py made COMMAND...              those that a run makes, libc's own included"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def members(group: str) -> set[str]:
    lines = output_of("systemd-analyze", "syscall-filter", group).splitlines()[1:]
    words = [line.strip() for line in lines if line.strip() and "#" not in line]
    return {call for word in words for call in (members(word) if word[0] == "@" else {word})}


def written(source: str, library: str) -> set[str]:
    files = [file for folder in ("src", "modules") for file in Path(source, folder).rglob("*.[ch]")]
    text = "".join(file.read_text() for file in files)
    # A number that is newer than libc's headers is a constant named LINUX_ and the call.
    named = re.findall(r"\bSYS_(\w+)", text)
    numbered = re.findall(r"SYSCALL\(\s*LINUX_(\w+)", text)
    imports = re.findall(r" [Uw] (\w+)", output_of("nm", "--dynamic", library))
    wrappers = members("@known") - {"getpagesize", "syscall"}  # calls only on other processors
    return {*named, *map(str.lower, numbered), *wrappers.intersection(imports)}


def made(*command: str) -> set[str]:
    with tempfile.NamedTemporaryFile("r") as summary:
        output_of("strace", "--follow-forks", "--summary-only", "--summary-columns=name",
                  "--output", summary.name, *command)
        return set(re.findall(r"^(\w+)$", summary.read(), re.MULTILINE)) - {"syscall", "total"}


def main() -> None:
    calls = written(*sys.argv[2:]) if sys.argv[1] == "written" else made(*sys.argv[2:])
    assert {"futex", "madvise", "mmap", "epoll_ctl"} <= calls, f"found only {calls}"
    refused = calls - members("@system-service")
    if refused:
        sys.exit(f"systemd would kill the process for: {', '.join(sorted(refused))}")


if __name__ == "__main__":
    main()
