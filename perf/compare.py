"""Times Pantile and its peers on each workload, in one run, and holds the ratios against the bars."""

import argparse
import csv
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from bench import Bench, Workload
from workloads import WORKLOADS


def measure(workload: Workload, rounds: int) -> bool:
    """Prints a workload's figures, and tells whether it reaches its bars. Tools take turns, so all meet any noise."""
    for _ in range(rounds):
        for name, timer in (workload.peers | {"pantile": workload.pantile}).items():
            workload.tidy()
            workload.seconds.setdefault(name, []).append(timer())
    best, note = {name: min(times) for name, times in workload.seconds.items()}, workload.check()
    print(f"\n{workload.name}: {best['pantile']:.3f} s  {note}")
    missed = [name for name, bar in workload.bars.items() if best[name] < bar * best["pantile"]]
    for name in workload.peers:
        verdict = (
            f"bar {workload.bars[name]:g}x {'MISSED' if name in missed else 'met'}" if name in workload.bars else ""
        )
        print(f"  {name:22}{best[name]:7.3f} s {best[name] / best['pantile']:6.2f}x  {verdict}", flush=True)
    return not missed and "MISSED" not in note


def write_csv(path: Path, workloads: list[Workload]) -> None:
    """In the form that the report of docs/scaling.md takes."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["tool", "step", "data", "seconds", "slowest_seconds"])
        for workload in workloads:
            for name, times in workload.seconds.items():
                tool = " ".join(
                    word for word in name.split("_") if word not in {"mean", "read", "write", "split", "sum"}
                )
                writer.writerow([tool, workload.name, "perf/run", f"{min(times):.6f}", f"{max(times):.6f}"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="perf/run", description=__doc__)
    parser.add_argument("workloads", nargs="*", choices=list(WORKLOADS), help="all, where none is named")
    parser.add_argument("--peers", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--folder", default="/dev/shm", help="where the files go (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each tool (default: %(default)s)")
    parser.add_argument("--csv", type=Path, help="also write the times to this file, for jobs/scaling/study report")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="pantile-perf-", dir=arguments.folder) as folder, ExitStack() as servers:
        bench = Bench(arguments.peers, Path(folder), servers)
        chosen = [workload for name in arguments.workloads or WORKLOADS for workload in WORKLOADS[name](bench)]
        reached = [measure(workload, arguments.rounds) for workload in chosen]
    if arguments.csv:
        write_csv(arguments.csv, chosen)
    sys.exit(not all(reached))


if __name__ == "__main__":
    main()
