"""Names as people type them, for every format that is written."""

import os
import unicodedata
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from readers import READERS, cells_of
from support import COMMAND, assert_same, launch, pantile, sample, through_npy

# What is typed, and the place that it means; {} is the suffix.
NAMES = [
    ("a.{}/", "a.{}"),
    ("./sub//../b.{}", "b.{}"),
    ("../{folder}/sub/./c.{}//", "sub/c.{}"),
    ("new folder/Données 測定 (1).{}", "new folder/Données 測定 (1).{}"),
    (unicodedata.normalize("NFD", "été.{}"), unicodedata.normalize("NFD", "été.{}")),
    ("50% & more #2+.{}", "50% & more #2+.{}"),
    ("file://{url}/d%20%C3%A9.{}/", "d é.{}"),
    ("FILE://localhost{url}/e.{}", "e.{}"),
    ("run 12:30.{}", "run 12:30.{}"),
]


@pytest.fixture
def cells():
    np.save("in.npy", sample("f4", 50))
    return np.load("in.npy")


@pytest.mark.parametrize("suffix", READERS)
def test_paths(cells, suffix):
    os.mkdir("sub")
    for case, (typed, meant) in enumerate(NAMES):
        spelled = suffix.upper() if case % 2 else suffix
        uri = typed.format(spelled, folder=Path.cwd().name, url=quote(str(Path.cwd())))
        pantile("copy", "in.npy", uri)
        pantile("copy", "in.npy", uri, "--overwrite")
        assert_same(through_npy(uri), cells)
        plain = Path(meant.format(spelled)).rename(f"{case}.{suffix}")  # not all readers take every name
        assert_same(cells_of(plain, "value"), cells)


@pytest.mark.parametrize("suffix", READERS)
def test_keys(cells, bucket, suffix):
    key = f"new folder/Données 測定 50% & #2+.{suffix.upper()}"
    pantile("copy", "in.npy", bucket.uri(key) + "/")
    pantile("copy", "in.npy", bucket.uri(key).replace(bucket.scheme, bucket.scheme.upper(), 1), "--overwrite")
    assert_same(through_npy(bucket.uri(key) + "/"), cells)
    assert bucket.keys() == bucket.keys(key)
    assert_same(cells_of(bucket.download(key).rename(f"plain.{suffix}"), "value"), cells)


@pytest.mark.usefixtures("cells")
@pytest.mark.parametrize("suffix", [suffix for suffix in READERS if suffix != "npy"])
def test_a_wrong_variable_lists_the_right_ones(suffix):
    pantile("copy", "in.npy", "a.nc")
    pantile("copy", "a.nc", f"b.{suffix}")
    for line in [["info"], ["dump"], ["reduce", "sum"]]:
        message = launch(COMMAND, *line, f"b.{suffix}", "--var", "Valeu", status=None).stderr
        assert "Valeu" in message
        assert "value" in message
