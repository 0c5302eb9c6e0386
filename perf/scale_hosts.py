"""Ranks on several hosts, which are network namespaces on one bridge, with TCP between them at a limited rate.

The bridge is in a namespace too, with mounts and processes of its own. So nothing outside is touched or can be reached,
and all is gone when the program ends, however it ends.
"""

import json
import subprocess
import sys
from pathlib import Path

import fields
import numpy as np
from bench import Word, run

HOSTS, NETWORK = ["10.0.0.1", "10.0.0.2"], "10.0.0.0/24"
DEPTH, SHARES, MODES = 16, [2, 8], ["compressed", "decoded", "auto"]
KINDS = {"noise": [], "reanalysis": [], "rounded": ["--keep-bits", "7"], "mask": []}
ISOLATED = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
# Stands in for ssh. MPI takes ranks with one host name to share memory.
AGENT = """#!/bin/sh
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
"""


def hosts(build: Path, folder: Path, steps: int, gbits: list[float], rounds: int) -> None:
    """compressed and decoded exchange, on one node and over slow links"""
    folder /= f"hosts-{steps}"
    folder.mkdir(exist_ok=True)
    if not (folder / "agent").exists():
        store_inputs(build / "bin" / "pantile", folder, steps)
        (folder / "agent").write_text(AGENT)
        (folder / "agent").chmod(0o755)
    subprocess.run([*ISOLATED, sys.executable, __file__, build, folder, str(rounds), *map(str, gbits)], check=True)


def store_inputs(command: Path, folder: Path, steps: int) -> None:
    """Each tile spans the first axis, which `bench read` divides among the ranks."""
    air = fields.reanalysis(max(1, steps // DEPTH) * DEPTH)
    air = air.reshape(-1, DEPTH, 94, 192).swapaxes(0, 1).reshape(DEPTH, -1, 192)
    noise = np.random.default_rng(1).standard_normal(air.shape, np.float32)
    mask = np.broadcast_to(air[:1] > 273.15, air.shape).astype("f4")
    for kind, cells in zip(KINDS, [noise, air, air, mask], strict=True):
        np.save(folder / "cells.npy", cells)
        tiles = ["--tile", f"{DEPTH},94,192", "--sync", "off", "--overwrite"]
        run(command, "copy", folder / "cells.npy", folder / f"{kind}.zarr", *tiles, *KINDS[kind])
    (folder / "cells.npy").unlink()


def make_hosts() -> None:
    run("mount", "-t", "tmpfs", "tmpfs", "/run")  # where `ip netns` keeps its names
    lines = ["link set lo up", "link add hub type bridge", "address add 10.0.0.254/24 dev hub", "link set hub up"]
    for port, host in enumerate(HOSTS):
        lines += [
            f"netns add {host}",
            f"link add port{port} master hub up type veth peer name wire netns {host}",
            f"-netns {host} address add {host}/24 dev wire",
            f"-netns {host} link set wire up",
            f"-netns {host} link set lo up",
        ]
    for line in lines:
        run("ip", *line.split())


def limit(gbits: float) -> None:
    for host in HOSTS:
        run(*f"tc -netns {host} qdisc replace dev wire root tbf rate {gbits}gbit burst 256kb latency 50ms".split())


def read(build: Path, array: Path, share: int, mode: str, places: list[str], rounds: int) -> tuple[float, float, str]:
    """The best seconds, the MB sent, and how they were sent, where each of two ranks wants one part in `share`."""
    settings = {"plm_rsh_agent": str(array.parent / "agent"), "plm_rsh_no_tree_spawn": "1", "pml": "ob1", "osc": "sm"}
    settings |= {"btl": "self,vader,tcp", "btl_tcp_if_include": NETWORK, "oob_tcp_if_include": NETWORK}
    line: list[Word] = ["mpirun", "--allow-run-as-root", "--host", ",".join(places), "--bind-to", "none"]
    line += [word for setting in settings.items() for word in ("--mca", *setting)]
    line += [build / "bin" / "pantile", "bench", "read", array, "--select", f":{2 * DEPTH // share}"]
    stats = array.parent / "stats.json"
    run(*line, "--exchange", mode, "--compute-threads", "1", "--repeat", str(rounds), "--stats", stats)
    report = json.loads(stats.read_text())
    total = report["summary"]["total"]
    ways = [way for way, counter in [("compressed", "tiles_sent"), ("decoded", "pieces_sent")] if total[counter]]
    return report["seconds"], total["bytes_sent"] / 1e6, " and ".join(ways)


def compare_modes(build: Path, folder: Path, link: str, places: list[str], rounds: int) -> None:
    for kind in KINDS:
        for share in SHARES:
            results = [read(build, folder / f"{kind}.zarr", share, mode, places, rounds) for mode in MODES]
            cells = "".join(f"{seconds:8.3f} s {sent:5.1f} MB" for seconds, sent, _ in results)
            print(f"{link:12}{kind:12}  1/{share}{cells}  {results[-1][2]}", flush=True)


def main(build: str, folder: str, rounds: str, *gbits: str) -> None:
    make_hosts()
    print(f"{'link':12}{'cells':12}share" + "".join(f"{mode:>19}" for mode in MODES) + "  auto's choice")
    compare_modes(Path(build), Path(folder), "one node", [HOSTS[0]] * 2, int(rounds))
    for rate in map(float, gbits):
        limit(rate)
        compare_modes(Path(build), Path(folder), f"{rate:g} Gbit/s", HOSTS, int(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])
