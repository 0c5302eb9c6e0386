"""A wave on a ring of ranks, stored step by step: mpirun -np 3 python waves.py waves.zarr

Run it again, on any number of ranks, and it goes on from the last committed step.
"""

import sys

import numpy as np
from mpi4py import MPI

import pantile

ROWS, COLUMNS, STEPS = 96, 64, 10


def main(uri: str, comm: MPI.Intracomm) -> None:
    first, end = (ROWS * rank // comm.size for rank in (comm.rank, comm.rank + 1))
    field = np.zeros((end - first + 1, COLUMNS))  # its first row is a halo, from the rank before
    with pantile.open(uri, "a", comm) as out:
        mine = out.context.box((first, 0), (end - first, COLUMNS), halo=[(1, 0), (0, 0)])
        if "height" in out:
            height = out["height"]
            height.view[-1].read(mine, out=field)
        else:
            height = out.create_array("height", (0, ROWS, COLUMNS), "f8", dims=("time", "y", "x"))
            height.attrs["units"] = "m"
            field[1:] = np.sin(2 * np.pi * np.arange(first, end) / ROWS)[:, None]

        for _ in range(STEPS):
            after, before = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size
            comm.Sendrecv(field[-1], after, recvbuf=field[0], source=before)
            field[1:] = field[:-1]
            height.append(field, mine)
            out.commit()

        crest = height.max()
        if comm.rank == 0:
            print(f"{len(height)} steps, with a crest of {crest:.3f} m")


if __name__ == "__main__":
    main(sys.argv[1], MPI.COMM_WORLD)
