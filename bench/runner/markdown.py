"""Tables that are printed as they grow, and can be put into a document."""

import re
from pathlib import Path

from .measure import BenchError


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


class Table:
    def __init__(self, title: str, columns: dict[str, int]) -> None:
        """columns maps each heading to a width: negative to align left."""
        self.title = title
        self.columns = columns
        self.rows: list[str] = []

    def _line(self, cells: list[str]) -> str:
        cells = cells + [""] * (len(self.columns) - len(cells))
        padded = [cell.ljust(-width) if width < 0 else cell.rjust(width)
                  for cell, width in zip(cells, self.columns.values())]
        return f"| {' | '.join(padded)} |"

    def _heading(self) -> str:
        rules = ["-" * -width if width < 0 else "-" * (width - 1) + ":"
                 for width in self.columns.values()]
        return f"{self._line(list(self.columns))}\n{self._line(rules)}"

    def add(self, *cells: str) -> None:
        if not self.rows:
            print(f"\n{self.title}\n\n{self._heading()}")
        self.rows.append(self._line(list(cells)))
        print(self.rows[-1], flush=True)

    def __str__(self) -> str:
        return "\n".join([self.title, "", self._heading(), *self.rows])


def _markers(name: str) -> tuple[str, str]:
    return f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"


def _marked(name: str) -> re.Pattern[str]:
    return re.compile(".*?".join(map(re.escape, _markers(name))), re.S)


def check_markers(document: Path, names: list[str]) -> None:
    text = document.read_text(encoding="utf-8")
    for name in names:
        if not _marked(name).search(text):
            raise BenchError(f"{document} has no lines "
                             + " and ".join(_markers(name)))


def replace_between_markers(document: Path, name: str, tables: list[Table]) -> None:
    start, end = _markers(name)
    parts = [start, *(str(table) for table in tables if table.rows), end]
    text = _marked(name).sub(lambda _: "\n\n".join(parts),
                             document.read_text(encoding="utf-8"))
    document.write_text(text, encoding="utf-8")
