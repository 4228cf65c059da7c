#!/usr/bin/env python3
"""Prints the API reference, which is gort.h laid out as Markdown.

usage: tools/make-api.py > docs/api.md"""

import re
import sys
from pathlib import Path

from header import NAME, Entry, introduction, parse_sections

HEADER = Path(__file__).resolve().parent.parent / "include" / "gort.h"


def anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")


def anchor_names(entries: list[Entry]) -> dict[str, str]:
    """Anchors ignore case, so the second of gort_time and GORT_TIME is numbered."""
    anchors: dict[str, str] = {}
    for entry in entries:
        own = anchor(entry.names[0])
        anchors |= dict.fromkeys(entry.names, f"{own}-1" if own in anchors.values() else own)
    return anchors


def mark_up(text: str, anchors: dict[str, str]) -> str:
    """Links the names in `anchors`, and sets other names and error codes as code."""
    def replace(match: re.Match[str]) -> str:
        word = match[0]
        if word.startswith(("`", "**")):
            return word
        if word.startswith("["):
            return f"**{word}**"
        return f"[`{word}`](#{anchors[word]})" if word in anchors else f"`{word}`"

    return re.sub(rf"`[^`]*`|\*\*.*?\*\*|\[(?:parks|cancels)\]|{NAME}|-E[A-Z]+\b", replace, text)


def render(header: str) -> str:
    sections = {title: entries for title, entries in parse_sections(header).items() if title}
    everything = [entry for entries in sections.values() for entry in entries]
    for entry in everything:
        if not entry.names:
            sys.exit(f"{HEADER}: expected a comment and then a public declaration:\n{entry.code}")
    anchors = anchor_names(everything)
    rules = introduction(header).partition("\n\n")[2]
    blocks = [
        "# API reference",
        "This page is made from [`gort.h`](../include/gort.h) by "
        "`tools/make-api.py > docs/api.md`.",
        " · ".join(f"[{title}](#{anchor(title)})" for title in sections),
        mark_up(rules, anchors),
    ]
    for title, entries in sections.items():
        blocks.append(f"## {title}")
        for entry in entries:
            others = {name: to for name, to in anchors.items() if name not in entry.names}
            blocks += [f"### {entry.names[0]}", f"```c\n{entry.code}\n```",
                       mark_up(entry.text, others)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(render(HEADER.read_text(encoding="utf-8")).encode())
