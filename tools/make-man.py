#!/usr/bin/env python3
"""Writes man pages for gort.h and the modules' headers.

usage: tools/make-man.py DIRECTORY VERSION include/gort.h [HEADER...]

gort(3) has the rules for every call. Each section of gort.h is a page, such as gort-channels(3),
and so is each other header. Every public name is a link to the page that describes it."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from header import NAME, Entry, introduction, parse_sections


@dataclass
class Page:
    name: str
    summary: str
    library: str  # which is also the name of its header
    text: str
    entries: list[Entry]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for entry in self.entries for name in entry.names))


def escape(text: str) -> str:
    """Keeps roff from reading text as a request, or setting a minus or a quote typographically."""
    escapes = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "^": r"\(ha", "~": r"\(ti"}
    return re.sub(r"(?m)^\.", r"\\&.", "".join(escapes.get(char, char) for char in text))


def emphasise(text: str) -> str:
    marked = rf"`([^`]*)`|\*\*(.*?)\*\*|(\[(?:parks|cancels)\]|{NAME})"
    return re.sub(marked, lambda match: rf"\fI{match[1]}\fP" if match[1]
                  else rf"\fB{match[2] or match[3]}\fP", escape(text))


def listing(code: str) -> str:
    return f".EX\n{escape(code)}\n.EE"


def prose(text: str) -> str:
    """A comment has paragraphs, lists whose items begin with "- ", and indented listings."""
    blocks = []
    for block in re.split(r"\n\n|\n(?=- |Returns )", text):
        if block.startswith("- "):
            blocks.append(".IP \\(bu 2\n" + emphasise(re.sub(r"\n +", "\n", block[2:])))
        elif block.startswith("  "):
            blocks.append(f".PP\n{listing(block)}")
        elif block:
            blocks.append(f".PP\n{emphasise(block)}")
    return "\n".join(blocks)


def render(page: Page, version: str, others: list[str]) -> str:
    lines = [
        ".nr HY 0",  # no hyphenation, which would break names
        f'.TH {page.name.upper()} 3 "" "gort {version}" "gort manual"', ".ad l",
        ".SH NAME", ", ".join([page.name, *page.names]) + rf" \- {escape(page.summary)}",
        ".SH SYNOPSIS", listing(f"#include <{page.library}.h>\n\n"
                                f"cc ... $(pkg-config --cflags --libs {page.library})"),
        ".SH DESCRIPTION", prose(page.text),
    ]
    for entry in page.entries:
        lines += [f".SS {entry.names[0]}", listing(entry.code), prose(entry.text)]
    lines += [".SH SEE ALSO", ",\n".join(f".BR {escape(other)} (3)" for other in others)]
    return "\n".join(filter(None, lines)) + "\n"


def read_header(path: Path) -> tuple[Page, list[Page]]:
    """The header as one page, and each of its sections as one."""
    header = path.read_text(encoding="utf-8")
    summary, *rest = re.split(r"\.\s+", introduction(header).partition(": ")[2] + " ", maxsplit=1)
    sections = [Page(re.sub(r"\W+", "-", f"{path.stem} {title.lower().replace('/', '')}"),
                     title, path.stem, "The rules in **gort**(3) hold for all of these.",
                     [entry for entry in entries if entry.names])
                for title, entries in parse_sections(header).items()]
    whole = Page(path.stem, " ".join(summary.split()), path.stem, "".join(rest).strip(),
                 [entry for section in sections for entry in section.entries])
    return whole, [section for section in sections if section.entries]


def main(directory: Path, version: str, core: Path, modules: list[Path]) -> None:
    overview, pages = read_header(core)
    overview.entries = []
    pages += [read_header(module)[0] for module in modules]
    directory.mkdir(parents=True, exist_ok=True)
    for page in [*pages, overview]:
        others = [other.name for other in pages] if page is overview else [overview.name]
        (directory / f"{page.name}.3").write_text(render(page, version, others), encoding="utf-8")
        for link in (directory / f"{name}.3" for name in page.names):
            link.unlink(missing_ok=True)
            link.symlink_to(f"{page.name}.3")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]), [Path(word) for word in sys.argv[4:]])
