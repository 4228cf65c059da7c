"""The text of the manual: its links, and whatever it repeats from the source."""

import re
import subprocess
import sys
import unittest
from pathlib import Path

from manual import FENCE, PAGES, ROOT, blocks, read

SCHEDULER = ROOT / "docs/scheduler.md"


def prose(page: Path) -> str:
    return FENCE.sub("", read(page))


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings, numbering those that repeat."""
    titles = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
              for title in re.findall(r"(?m)^#+ (.*)$", prose(page))]
    return {f"{title}-{n}" if n else title for title in titles for n in range(titles.count(title))}


def links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each link within the project."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, _, anchor in parts]


class Links(unittest.TestCase):
    def test_every_link_resolves(self) -> None:
        for page in PAGES:
            for path, anchor in links(page):
                with self.subTest(page=page.name, to=f"{path.name}#{anchor}"):
                    self.assertTrue(path.exists() and path.is_relative_to(ROOT), "no such file")
                    self.assertTrue(not anchor or anchor in anchors(path), "no such heading")

    def test_the_readme_leads_to_every_page(self) -> None:
        self.assertEqual(set(PAGES[1:]) - {path for path, _ in links(PAGES[0])}, set())


class FollowTheSource(unittest.TestCase):
    def test_the_reference_is_current(self) -> None:
        made = subprocess.check_output([sys.executable, ROOT / "tools/make-api.py"])
        self.assertTrue(made == (ROOT / "docs/api.md").read_bytes(),
                        "run: tools/make-api.py > docs/api.md")

    def test_the_reference_has_every_function(self) -> None:
        declared = re.findall(r"GORT__API [^;]*?\b(gort_[a-z]\w*)\(", read(ROOT / "include/gort.h"))
        self.assertIn("gort_go", declared)
        headings = re.findall(r"(?m)^### (\w+)$", read(ROOT / "docs/api.md"))
        self.assertEqual(set(declared) - set(headings), set())

    def test_the_diagrams_are_the_tables_of_legal_moves(self) -> None:
        for letter, diagram in zip("GP", blocks(SCHEDULER, "mermaid"), strict=True):
            state = rf"\b{letter}_(?!BIT)[A-Z]+"
            header = read(ROOT / f"src/sched/state/{letter.lower()}.h")
            table = header.partition("next_states[] = {")[2].partition("};")[0]
            legal = {(old, new) for old, row in re.findall(rf"\[({state})\] =([^,]*),", table)
                     for new in re.findall(state, row)}
            self.assertTrue(legal)
            self.assertEqual(set(re.findall(r"(\w+) --> (\w+)", diagram.text)), legal)

    def test_every_name_exists(self) -> None:
        files = [path for folder in ("include", "src", "modules", "cmake", "tools", "tests")
                 for path in (ROOT / folder).rglob("*") if path.is_file()]
        known = {word for path in files
                 for word in re.findall(r"\w+", path.read_text(encoding="latin-1"))}
        for page in PAGES:
            with self.subTest(page=page.name):
                named = set(re.findall(r"(?<![\w#])(?:gort|GORT)_\w*[A-Za-z]\b", prose(page)))
                self.assertEqual(named - known, set())

    def test_the_readmes_claims_have_tests(self) -> None:
        top = " ".join(read(PAGES[0]).partition("```c\n")[0].split())
        page = ROOT / "docs/testing.md"
        table = read(page).partition("| The README says | Tests |\n| --- | --- |\n")[2]
        rows = re.findall(r"(?m)^\| (.*) \| (.*) \|$", table.partition("\n\n")[0])
        for claim, tests in rows:
            with self.subTest(claim):
                self.assertIn(claim, top)
                self.assertIn("](", tests)
                for name, path in re.findall(r"\[`(\w+)`\]\(([^)]+)\)", tests):
                    case = rf"(?m)^TEST(_PLAIN)?\({name}\b|^{name}\(\) {{|^    def {name}\("
                    self.assertTrue(re.search(case, read(page.parent / path)), f"no {name}")
        items = top.split(" - **")[1:]
        self.assertTrue(items)
        for item in items:
            text = item.partition("You need")[0]
            self.assertTrue(any(claim in text for claim, _ in rows), f"no test of: {text}")

    def test_the_map_of_the_source_names_real_files(self) -> None:
        named = set(re.findall(r"`(\w+\.[ch])`", prose(SCHEDULER)))
        self.assertEqual(named - {path.name for path in (ROOT / "src").rglob("*")}, set())


if __name__ == "__main__":
    unittest.main()
