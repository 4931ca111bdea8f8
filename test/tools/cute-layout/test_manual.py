"""The manual names every operation, and its pictures are those that cute-layout draws today."""

import re
import subprocess

from harness import machine

DOCS = machine.ROOT / "docs"
PAGES = ("algebra.md", "algebra-analyses.md", "cute-layout.md")
MANUAL = "\n".join((DOCS / page).read_text() for page in PAGES)


def test_every_operation_is_described():
    overview = subprocess.check_output(["cute-layout", "help"], text=True)
    names = " ".join(re.findall(r"^  (.*)$", overview.split("\n\n", 1)[1], re.M)).split()
    assert "composition" in names
    assert [name for name in names if not re.search(rf"`{name}[`(]", MANUAL)] == []


def test_pictures_are_current():
    pages = "\n".join(page.read_text() for page in DOCS.glob("*.md"))
    pictures = re.findall(r"<!-- (cute-layout .*) -->\n!\[.*\]\((.*)\)", pages)
    assert pictures
    for command, path in pictures:
        drawn = subprocess.check_output(["bash", "-c", command], text=True)
        assert drawn == (DOCS / path).read_text(), f"run: {command} > docs/{path}"
