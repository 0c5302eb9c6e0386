"""Four Parquet files of list<list<int32>>, by the cardinality of their values (0 is any) and their runs."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

VALUES = 64 << 20
DECODED_BYTES = 4 * VALUES + 8 * (VALUES // 8 + VALUES // 64)  # with the offsets of both levels


def write_lists(folder: Path, count: int = VALUES) -> dict[str, Path]:
    rng, paths = np.random.default_rng(12316), {}
    for cardinality, run in [(0, 1), (0, 32), (1000, 1), (1000, 32)]:
        column = pa.array(rng.integers(0, cardinality or 2**31, count // run, dtype="i4").repeat(run))
        for _ in range(2):
            ends = np.cumsum(rng.integers(0, 17, len(column) // 7))
            offsets = np.concatenate([[0], ends[ends < len(column)], [len(column)]]).astype("i4")
            column = pa.ListArray.from_arrays(offsets, column)
        path = paths[f"{cardinality or 'any'} values in runs of {run}"] = folder / f"lists_{cardinality}_{run}.parquet"
        pq.write_table(pa.table({"v": column}), path, compression="zstd", row_group_size=1 << 17)
    return paths
