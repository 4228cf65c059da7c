"""Reads a public header, for the tools that make documents of it.

It relies on the header's shape. A comment introduces it, `/* ---- Title ---- */` opens a section,
and blank lines separate entries, each of them a comment followed by what it describes."""

import re
from dataclasses import dataclass

NAME = r"\b(?:gort|GORT)_[A-Za-z]\w*"


@dataclass
class Entry:
    names: list[str]
    text: str
    code: str


def uncomment(comment: str) -> str:
    lines = comment.removeprefix("/*").removesuffix("*/").splitlines()
    return "\n".join(re.sub(r"^( \*)? ?", "", line).rstrip() for line in lines).strip()


def declared_names(code: str) -> list[str]:
    code = re.sub(r"/\*.*?\*/", "", code)
    types = (re.findall(rf"typedef \w+ \(\*({NAME})\)", code)
             or re.findall(rf"(?ms)^(?:typedef [^{{;]*|\}}) ({NAME});", code))
    functions = re.findall(r"(?m)^(?![#\s]).*?\b(gort_[a-z]\w*)\(", code)
    names = types + functions or re.findall(rf"#define ({NAME})", code) or re.findall(NAME, code)
    return list(dict.fromkeys(names))


def without_machinery(code: str) -> str:
    """Drops what only the compiler needs, and lines up a declaration's second line again."""
    code = re.sub(r"(?m)^(#define \w+\([^)]*\)) .*GORT__.*$", r"\1 /* ... */", code)
    code = re.sub(r"__attribute__\(\(__noreturn__.*\)\) void\s", "_Noreturn void ", code)
    code = re.sub(r"__attribute__\(\(__format__.*\)\) int\s", "int ", code)
    if "GORT__API " in code:
        code = code.replace("GORT__API ", "").replace("\n" + " " * len("GORT__API "), "\n")
    return re.sub(r"\n {20,}", lambda _: "\n" + " " * (code.index("(") + 1), code)


def parse_entry(source: str) -> Entry:
    """What has another shape, such as an #include, gets no names."""
    match = re.fullmatch(r"(?s)(/\*.*?\*/)\n(.+)", source.strip())
    if not match:
        return Entry([], "", source)
    return Entry(declared_names(match[2]), uncomment(match[1]), without_machinery(match[2]))


def introduction(header: str) -> str:
    return uncomment(header[:header.index("*/")])


def parse_sections(header: str) -> dict[str, list[Entry]]:
    """What comes before the first section has the title ""."""
    public = header.partition("*/")[2].partition("#pragma GCC visibility pop")[0]
    parts = ["", *re.split(r"/\* ---- (.*) ---- \*/", public)]
    return {title: [parse_entry(source) for source in body.strip().split("\n\n")]
            for title, body in zip(parts[::2], parts[1::2])}
