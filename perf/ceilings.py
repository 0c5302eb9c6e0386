"""What no tool can beat by much: `ceilings.py NAME ARGUMENTS` prints the best of three runs in seconds, on two threads.

The codec is the libzstd that Pantile links, at level 1, on byte planes that are already shuffled and in memory.
"""

import ctypes
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np

Job = Callable[[int], object]
"""The part of one of the threads."""
THREADS = 2

zstd = ctypes.CDLL("libzstd.so.1")
zstd.ZSTD_createCCtx.restype = zstd.ZSTD_createDCtx.restype = ctypes.c_void_p
zstd.ZSTD_compressCCtx.restype = zstd.ZSTD_decompressDCtx.restype = ctypes.c_ssize_t
CONTEXT_AND_BUFFERS = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_size_t)
zstd.ZSTD_decompressDCtx.argtypes = CONTEXT_AND_BUFFERS
zstd.ZSTD_compressCCtx.argtypes = (*CONTEXT_AND_BUFFERS, ctypes.c_int)


def planes(npy: str, tile: str) -> list[bytes]:
    cells, lengths = np.load(npy, mmap_mode="r"), [int(length) for length in tile.split(",")]
    cuts = [[slice(at, at + step) for at in range(0, n, step)] for n, step in zip(cells.shape, lengths, strict=True)]
    tiles = (np.ascontiguousarray(cells[place]).view("u1").reshape(-1, cells.itemsize) for place in product(*cuts))
    return [plane.tobytes() for one in tiles for plane in one.T]


class Coder:
    def __init__(self) -> None:
        self.encoder, self.decoder = zstd.ZSTD_createCCtx(), zstd.ZSTD_createDCtx()
        self.room = ctypes.create_string_buffer(4 << 20)

    def encode(self, plane: bytes) -> int:
        size: int = zstd.ZSTD_compressCCtx(self.encoder, self.room, len(self.room), plane, len(plane), 1)
        assert size > 0
        return size

    def decode(self, frame: bytes) -> None:
        size = zstd.ZSTD_decompressDCtx(self.decoder, self.room, len(self.room), frame, len(frame))
        assert size > 0


def compressible(npy: str, tile: str) -> list[tuple[bytes, bytes]]:
    """The planes that zstd makes smaller, with their frames. The others cost a good writer or reader nothing."""
    coder = Coder()
    coded = ((plane, ctypes.string_at(coder.room, coder.encode(plane))) for plane in planes(npy, tile))
    return [(plane, frame) for plane, frame in coded if len(frame) < len(plane)]


def over(work: Callable[[Coder, bytes], object], inputs: list[bytes]) -> Job:
    coders, share = [Coder() for _ in range(THREADS)], -(-len(inputs) // THREADS)
    return lambda thread: [work(coders[thread], one) for one in inputs[thread * share : (thread + 1) * share]]


def zstd_encode(npy: str, tile: str) -> Job:
    return over(Coder.encode, [plane for plane, _ in compressible(npy, tile)])


def zstd_decode(npy: str, tile: str) -> Job:
    return over(Coder.decode, [frame for _, frame in compressible(npy, tile)])


def memory_copy(size: str) -> Job:
    """Into memory that is new, as a result's is."""
    parts = [np.ones(int(size) // THREADS, "u1") for _ in range(THREADS)]
    return lambda thread: parts[thread].copy()


def memory_scan(size: str) -> Job:
    parts = [np.ones(int(size) // THREADS, "u1") for _ in range(THREADS)]
    return lambda thread: parts[thread].max()


def main(name: str, *arguments: str) -> None:
    job, times = globals()[name](*arguments), []
    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(3):
            start = time.perf_counter()
            list(pool.map(job, range(THREADS)))
            times.append(time.perf_counter() - start)
    print(f"{min(times):.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
