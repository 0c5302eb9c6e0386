"""400 MB of JSON-like records, joined by a delimiter into rows of skewed or even lengths."""

import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

DELIMITER = "},{"
SPLIT = ["--delimiter", DELIMITER, "--memory", "4GiB"]


def skewed(path: Path, total_bytes: int = 400_000_000) -> Path:
    """1% of the 2,000 rows hold most of the bytes."""
    rng = np.random.default_rng(12729)
    records = [f'"id":{i},"tag":"{rng.bytes(8).hex()}","value":{rng.random():.6f}' for i in range(50_000)]
    weights = rng.pareto(0.8, 2000) + 1
    counts = np.maximum(1, weights / weights.sum() * total_bytes / 55).astype(int)
    rows = ["[{" + DELIMITER.join(records[i] for i in rng.integers(0, 50_000, n)) + "}]" for n in counts]
    pq.write_table(pa.table({"value": pa.array(rows, pa.large_string())}), path, compression="zstd", row_group_size=250)
    return path


def recut(source: Path, rows: int) -> Path:
    """The same bytes in rows of one length."""
    text = b"".join(row.as_buffer() for row in pq.read_table(source)["value"])
    offsets = np.linspace(0, len(text), rows + 1).astype("i8")
    column = pa.Array.from_buffers(pa.large_string(), rows, [None, pa.py_buffer(offsets), pa.py_buffer(text)])
    path = source.with_stem(f"{source.stem}_{rows}")
    pq.write_table(pa.table({"value": column}), path, compression="zstd", use_dictionary=False, write_statistics=False)
    return path


def time_threads(command: Path, source: Path) -> float:
    """Without a launcher, which would bind a lone rank to one core."""
    line = [str(command), "bench", "split", str(source), *SPLIT, "--compute-threads", "2"]
    return float(subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])


def check(command: Path, source: Path) -> str:
    result = source.with_stem("pieces")
    subprocess.run([command, "strings", "split", source, result, *SPLIT, "--overwrite"], check=True)
    expected = pc.split_pattern(pq.read_table(source)["value"], DELIMITER)
    if pq.read_table(result)["value"].cast(expected.type) != expected:
        raise AssertionError(f"the pieces of {source.name} are not pyarrow's")
    return ""
