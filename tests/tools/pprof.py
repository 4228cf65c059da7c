"""Profiles as `go tool pprof` reads them. GO in the environment is the go command."""

import dataclasses
import os
import re
from typing import Dict, List

from driver import run


@dataclasses.dataclass
class Sample:
    count: int
    time: int
    labels: Dict[str, str]
    stack: List[str]  # "FUNCTION FILE:LINE", innermost first

    @property
    def functions(self) -> List[str]:
        return [frame.rsplit(" ", 1)[0].split(".")[0] for frame in self.stack]


def pprof(*arguments: str) -> str:
    return run([os.environ["GO"], "tool", "pprof", *arguments], PPROF_TMPDIR=os.getcwd())


class Profile:
    def __init__(self, source: str) -> None:
        # With no symbolization, every name is from the file.
        self.text = pprof("-raw", "-symbolize=none", source)
        head, rest = self.text.split("\nLocations\n")
        places, self.mappings = rest.split("\nMappings\n")
        frames = {
            number: re.findall(r"(\S.* \S*?:\d+)(?::\d+)? s=", lines) or ["? :0"]
            for number, lines in re.findall(r"(\d+): 0x\w+ (?:M=\d+ )?(.*(?:\n {13}.*)*)", places)}
        self.samples = [
            Sample(int(count), int(time), dict(re.findall(r"(\w+):\[(.*?)\]", labels)),
                   [frame for number in stack.split() for frame in frames[number]])
            for count, time, stack, labels
            in re.findall(r"(?m)^ *(\d+) +(\d+): ([\d ]*)((?:\n {16}.*)*)", head)]

    def within(self, function: str) -> List[Sample]:
        return [sample for sample in self.samples if function in sample.functions]

    def time(self, function: str) -> int:
        return sum(sample.time for sample in self.within(function))

    def count(self, function: str) -> int:
        return sum(sample.count for sample in self.within(function))

    def share(self, function: str) -> float:
        return self.time(function) / sum(sample.time for sample in self.samples)


def near(value: float, truth: float, tolerance: float) -> None:
    assert abs(value - truth) <= tolerance * truth, f"{value} is not near {truth}"
