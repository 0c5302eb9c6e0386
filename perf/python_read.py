"""What `pantile bench read` does, through the Python package: each rank loads its slab. Prints the best seconds."""

import sys
import time

from mpi4py import MPI

import pantile


def read(uri: str, comm: MPI.Intracomm) -> None:
    with pantile.open(uri, comm=comm if comm.size > 1 else None) as dataset:
        array = dataset.array
        array[len(array) * comm.rank // comm.size : len(array) * (comm.rank + 1) // comm.size]


def main(uri: str, comm: MPI.Intracomm) -> None:
    times = []
    for _ in range(3):
        comm.Barrier()
        start = time.perf_counter()
        read(uri, comm)
        comm.Barrier()
        times.append(time.perf_counter() - start)
    if comm.rank == 0:
        print(f"{min(times):.4f}")


if __name__ == "__main__":
    main(sys.argv[1], MPI.COMM_WORLD)
