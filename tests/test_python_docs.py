"""The manual's Python examples."""

import sys
from pathlib import Path

import pytest
from manual.pages import BLOCKS
from support import ROOT, launch

PAGES = sorted({block.page for block in BLOCKS.values() if block.language == "python"})


def blocks(page):
    return [block.text for block in BLOCKS.values() if block.page == page and block.language == "python"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page):
    Path("examples.py").write_text("\n".join(blocks(page)))
    launch(sys.executable, "-W", "error::RuntimeWarning", "examples.py")


def test_the_example_for_ranks_runs_on_several():
    [block] = [block for block in blocks(ROOT / "docs/python.md") if "mpi4py" in block]
    launch(sys.executable, "-m", "mpi4py", "-c", f"import numpy as np, pantile\n{block}", ranks=3)
