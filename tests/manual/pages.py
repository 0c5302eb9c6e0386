"""The manual's pages, and their fenced blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PARTS = re.compile(r"^#+ (?P<heading>[^\n]*)|^ *```(?P<language>\w*)\n(?P<text>.*?)^ *```", re.DOTALL | re.MULTILINE)


@dataclass
class Block:
    page: Path
    line: int
    language: str
    text: str


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def anchors(page):
    return {anchor(part["heading"]) for part in PARTS.finditer(page.read_text()) if part["heading"]}


def read_blocks():
    """By the name PAGE/HEADING/LANGUAGE, which gets a + for each earlier block that has it."""
    blocks = {}
    for page in PAGES:
        text = page.read_text()
        for part in PARTS.finditer(text):
            if part["heading"]:
                section = f"{page.stem}/{anchor(part['heading'])}"
                continue
            name = f"{section}/{part['language'] or 'text'}"
            while name in blocks:
                name += "+"
            blocks[name] = Block(page, text.count("\n", 0, part.start("text")) + 1, part["language"], part["text"])
    return blocks


BLOCKS = read_blocks()
