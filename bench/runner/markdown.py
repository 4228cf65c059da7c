"""Tables that are printed as they grow, and can be put into a document."""

import re
from pathlib import Path

from .measure import BenchError


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _line(columns: dict[str, int], row: dict[str, str]) -> str:
    cells = ((row.get(heading, ""), width) for heading, width in columns.items())
    padded = [cell.ljust(-width) if width < 0 else cell.rjust(width) for cell, width in cells]
    return f"| {' | '.join(padded)} |"


def _head(columns: dict[str, int]) -> str:
    rules = {heading: "-" * -width if width < 0 else "-" * (width - 1) + ":"
             for heading, width in columns.items()}
    return f"{_line(columns, dict(zip(columns, columns)))}\n{_line(columns, rules)}"


class Table:
    def __init__(self, title: str, columns: dict[str, int]) -> None:
        """columns maps each heading to a width: negative to align left."""
        self.title = title
        self.columns = columns
        self.rows: list[dict[str, str]] = []

    def add(self, *cells: str) -> None:
        if not self.rows:
            print(f"\n{self.title}\n\n{_head(self.columns)}")
        self.rows.append(dict(zip(self.columns, cells)))
        print(_line(self.columns, self.rows[-1]), flush=True)

    def for_document(self) -> str:
        """Targets are for whoever works on gort, and so are left out."""
        columns = {heading: width for heading, width in self.columns.items() if heading != "target"}
        return "\n".join([self.title, "", _head(columns),
                          *(_line(columns, row) for row in self.rows)])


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
    parts = [start, *(table.for_document() for table in tables if table.rows), end]
    text = _marked(name).sub(lambda _: "\n\n".join(parts),
                             document.read_text(encoding="utf-8"))
    document.write_text(text, encoding="utf-8")
