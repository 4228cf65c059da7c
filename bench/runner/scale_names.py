"""Puts names to the addresses in the model's records, with binutils. gdb adds the fields."""

import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from .programs import SOURCES
from .scale_runs import output

# Files whose callers say more about a cost than they do.
PLUMBING = re.compile(r"/(lock\.[ch]|list\.h|note\.h|race\.h):|/(arch|os|scale/model)/|^/usr/|^\?")


class Names:
    def __init__(self, program: Path) -> None:
        self.program = program
        self.symbols = [(int(start, 16), int(size, 16), name) for start, size, name in re.findall(
            r"^(\w+) (\w+) [bBdDrR] (\S+)$", output("nm", "-nS", program), re.M)]
        macros = output("gcc", "-dM", "-E", "-include", "sys/syscall.h", "-xc", "-")
        self.calls = {int(number): name for name, number in re.findall(r"__NR_(\w+) (\d+)", macros)}
        self.lines: dict[int, list[str]] = {0: []}
        self.data = {0: "", 1: "(a stack that has moved)"}  # see scale/model/record.c

    def learn_code(self, return_addresses: Iterable[int]) -> None:
        calls = "".join(f"{pc - 1:x}\n" for pc in set(return_addresses) - set(self.lines))
        for line in output("addr2line", "-aie", self.program, text=calls).splitlines():
            if line.startswith("0x"):
                lines = self.lines[int(line, 16) + 1] = []
            else:
                lines.append(line.partition(" (discriminator")[0])

    def learn_data(self, addresses: Iterable[int]) -> None:
        wanted = []
        for address in set(addresses) - set(self.data):
            self.data[address] = "?"
            for start, size, name in self.symbols:
                if 0 <= address - start < size:
                    self.data[address] = name
                    wanted.append((address, name, address - start))
        if wanted and shutil.which("gdb"):
            answer = output("gdb", "-batch", "-nx", "-x", SOURCES / "scale/fields.py",
                            self.program, text=json.dumps(wanted))
            self.data.update(json.loads(answer.splitlines()[-1]))

    def stack(self, pcs: list[int]) -> list[str]:
        """Each frame's "path:line", innermost first."""
        return [line for pc in pcs for line in self.lines[pc]]


def place(stack: list[str]) -> str:
    """The line that explains a cost and, if that is in a header, the one that called it."""
    lines = [line for line in stack if not PLUMBING.search(line)] or stack
    caller = next((line for line in lines if ".c:" in line), lines[0])
    return "<".join(("workloads/" if "/scale/workloads/" in line else "") + Path(line).name
                    for line in dict.fromkeys([lines[0], caller]))
