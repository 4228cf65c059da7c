#!/usr/bin/env python3
"""Prints the API reference, which is gort.h laid out as Markdown.

usage: tools/make-api.py > docs/api.md

It relies on the header's shape: `/* ---- Title ---- */` opens a section, and blank lines separate
entries, each of them a comment followed by what it describes."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

HEADER = Path(__file__).resolve().parent.parent / "include" / "gort.h"
NAME = r"\b(?:gort|GORT)_[A-Za-z]\w*"


@dataclass
class Entry:
    names: list[str]
    text: str
    code: str


def anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")


def uncomment(comment: str) -> str:
    lines = comment.removeprefix("/*").removesuffix("*/").splitlines()
    return "\n".join(re.sub(r"^( \*)? ?", "", line).rstrip() for line in lines).strip()


def declared_names(code: str) -> list[str]:
    code = re.sub(r"/\*.*?\*/", "", code)
    for pattern in (rf"typedef \w+ \(\*({NAME})\)", rf"(?s)typedef .* ({NAME});",
                    rf"GORT__API [^;]*?({NAME})\(", rf"#define ({NAME})", NAME):
        if names := re.findall(pattern, code):
            return list(dict.fromkeys(names))
    sys.exit(f"{HEADER}: this declares nothing public:\n{code}")


def without_machinery(code: str) -> str:
    """Drops what only the compiler needs, and lines up a declaration's second line again."""
    code = re.sub(r"(?m)^(#define \w+\([^)]*\)) .*GORT__.*$", r"\1 /* ... */", code)
    code = re.sub(r"__attribute__\(\(__noreturn__.*\)\) void\s", "_Noreturn void ", code)
    code = re.sub(r"__attribute__\(\(__format__.*\)\) int\s", "int ", code)
    if "GORT__API " in code:
        code = code.replace("GORT__API ", "").replace("\n" + " " * len("GORT__API "), "\n")
    return re.sub(r"\n {20,}", lambda _: "\n" + " " * (code.index("(") + 1), code)


def parse_entry(source: str) -> Entry:
    match = re.fullmatch(r"(?s)(/\*.*?\*/)\n(.+)", source)
    if not match:
        sys.exit(f"{HEADER}: expected a comment and then a declaration:\n{source}")
    return Entry(declared_names(match[2]), uncomment(match[1]), without_machinery(match[2]))


def parse_sections(header: str) -> dict[str, list[Entry]]:
    public = header.partition("#pragma GCC visibility pop")[0]
    parts = re.split(r"/\* ---- (.*) ---- \*/", public)[1:]
    return {title: [parse_entry(source) for source in body.strip().split("\n\n")]
            for title, body in zip(parts[::2], parts[1::2])}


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
    sections = parse_sections(header)
    anchors = anchor_names([entry for entries in sections.values() for entry in entries])
    rules = uncomment(header[:header.index("*/")]).partition("\n\n")[2]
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
