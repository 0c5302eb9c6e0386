"""A quick run of each fuzz target on seeded damage. tests/fuzz/run has libFuzzer search for longer."""

import re
from pathlib import Path

import pytest
from fuzz.seeds import PARSERS, footer_of, save
from support import BUILD, launch

ROUNDS = 2000
# The targets' budget is 32 MiB, so more than this is a size that was taken on an input's word.
MEMORY_CAP = {"ASAN_OPTIONS": "max_allocation_size_mb=300:handle_abort=1"}


def accepted(target, seeds, rounds):
    output = launch(BUILD / "tests" / f"fuzz_{target}", rounds, *seeds, env=MEMORY_CAP).stdout
    sound, damaged = map(int, re.findall(r"\d+", output))
    assert 0 < damaged < rounds
    return sound


@pytest.mark.parametrize("parser", PARSERS)
def test_damaged_seeds(parser):
    seeds = save(parser)
    assert accepted(PARSERS[parser][0], seeds, ROUNDS) == len(seeds)


def test_damaged_footers_of_public_files(corpus):
    footers = [footer_of(path.read_bytes()) for path in sorted((corpus / "parquet").rglob("*.parquet"))]
    for number, footer in enumerate(filter(None, footers)):
        Path(f"footer{number:03}").write_bytes(footer)
    assert accepted("parquet_footer", sorted(Path().glob("footer*")), 10 * ROUNDS) > len(footers) / 2
