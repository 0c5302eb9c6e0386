"""The sums of ten columns of 40 small Parquet files in a bucket."""

import json
import subprocess
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

if TYPE_CHECKING:
    from bench import Bench, Timer

MOST_REQUESTS = 85


class SmallFiles:
    def __init__(self, bench: "Bench") -> None:
        folder, rng = bench.folder / "small_files", np.random.default_rng(40)
        folder.mkdir()
        cells = rng.random((40, 10, 25_000))
        for number, columns in enumerate(cells):
            table = pa.table({f"pred_{c}": column for c, column in enumerate(columns)})
            pq.write_table(table, folder / f"part-{number:02}.parquet")
        self.sums, self.stats = cells.sum((0, 2)), bench.folder / "stats.json"
        self.line = ["reduce", "sum", bench.bucket.upload(folder)]
        self.peers: dict[str, Timer] = {
            "pyarrow_sum": bench.peer("pyarrow_sum", self.line[-1]),
            "pantile_1_rank": bench.pantile(*self.line, ranks=1),
            "pantile_16_io_threads": bench.pantile(*self.line, "--io-threads", "16"),
            "pantile_8_ranks": bench.pantile(*self.line, ranks=8),
        }

    def check(self, command: object) -> str:
        requests = int(json.loads(self.stats.read_text())["summary"]["total"]["requests"])
        output = subprocess.run([str(command), *self.line], check=True, stdout=subprocess.PIPE, text=True).stdout
        np.testing.assert_allclose([float(word) for word in output.split()[1::2]], self.sums, rtol=1e-12)
        return f"in {requests} requests" + " MISSED" * (requests > MOST_REQUESTS)
