"""Sound inputs for the fuzz targets."""

import gzip
import io
import json
import os
import shutil
import struct
import sys
import zlib
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numcodecs
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tiledb
import xarray as xr
import zarr
from servers.gcs import Gcs
from servers.tokens import GoogleTokens
from support import pantile

CELLS = np.arange(24, dtype="f4").reshape(4, 6)
FIELD = xr.Dataset(
    {"u": (["time", "x"], CELLS, {"units": "K", "scale_factor": 0.5})}, {"time": np.arange(4, dtype="i4")}
)
TABLE = pa.table({"id": [1, None, 3], "name": ["a", "bc", None], "track": [[1.5], [], [2, 3]], "pair": [{"a": 1}] * 3})


def joined(*parts):
    return b"\n--part--\n".join(part if isinstance(part, bytes) else part.encode() for part in parts)


def taken():
    """The files of the dataset `data`, which goes."""
    files = sorted(path for path in [Path("data"), *Path("data").rglob("*")] if path.is_file())
    seed = joined(*(f"{path}\n".encode() + path.read_bytes() for path in files))
    (shutil.rmtree if Path("data").is_dir() else os.remove)("data")
    return seed


def zarr_datasets():
    for version in [2, 3]:
        for consolidated in [False, True]:
            FIELD.to_zarr("data", zarr_format=version, consolidated=consolidated)
            yield taken()
        zarr.create_array("data", shape=(3,), dtype=str, zarr_format=version, compressors=None)[:] = ["a", "", "né"]
        yield taken()
    for location in ["start", "end"]:  # without a checksum, which would hide the index's entries from damage
        plain = [zarr.codecs.BytesCodec()]
        inner = [zarr.codecs.TransposeCodec(order=(1, 0)), *plain]
        shards = zarr.codecs.ShardingCodec(
            chunk_shape=(2, 3), codecs=inner, index_codecs=plain, index_location=location
        )
        zarr.create_array("data", data=CELLS, chunks=(4, 6), serializer=shards, compressors=None)
        yield taken()
    FIELD.to_netcdf("in.nc")
    pantile("copy", "in.nc", "data", "--format", "zarr", "--checksum", "off")
    yield taken()


def npy_datasets():
    for cells, version in [(CELLS, (1, 0)), (CELLS.T.astype(">i2"), (2, 0)), (np.array(1.5), (3, 0))]:
        with open("data", "wb") as file:
            np.lib.format.write_array(file, cells, version)
        yield taken()


def netcdf_datasets():
    for flavour in ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA"]:
        FIELD.assign(name=("time", list("abcd"))).to_netcdf(
            "data", format=flavour, engine="netcdf4", unlimited_dims=["time"]
        )
        yield taken()


def tiledb_datasets():
    FIELD.to_netcdf("in.nc", unlimited_dims=["time"])
    for merges in [False, True]:  # Pantile's metadata has no filter, so damage reaches its fields
        pantile("copy", "in.nc", "data", "--var", "u", "--format", "tiledb", "--tile", "2,3")
        pantile("copy", "in.nc", "data", "--var", "u", "--update", "--select", ":,:")
        if merges:
            pantile("consolidate", "data")
        yield taken()
    for filters in [
        [tiledb.DoubleDeltaFilter(), tiledb.ChecksumMD5Filter()],
        [tiledb.PositiveDeltaFilter(), tiledb.BitWidthReductionFilter()],
        [tiledb.DeltaFilter(), tiledb.BitShuffleFilter(), tiledb.LZ4Filter()],
        [tiledb.XORFilter(), tiledb.RleFilter()],
    ]:
        uri, domain = str(Path("data").resolve()), tiledb.Domain(tiledb.Dim("x", (0, 23), 24, dtype="i8"))
        tiledb.Array.create(uri, tiledb.ArraySchema(domain, [tiledb.Attr("u", "i4", filters=filters)]))
        with tiledb.open(uri, "w") as array:
            array[:] = np.arange(24, dtype="i4")
        yield taken()


def parquet_datasets():
    for codec, version, encodes in [("none", "1.0", True), ("none", "2.0", False), ("snappy", "2.0", True)]:
        pq.write_table(
            TABLE, "data", compression=codec, data_page_version=version, use_dictionary=encodes, store_schema=encodes
        )
        yield taken()
    pq.write_to_dataset(
        pa.table({"k": ["a", "b"], "v": [1, 2]}), "data", partition_cols=["k"], basename_template="{i}.parquet"
    )
    yield taken()


def footer_of(file):
    return file[-8 - int.from_bytes(file[-8:-4], "little") : -8]


def footers():
    for with_schema in [False, True]:
        pq.write_table(TABLE, file := io.BytesIO(), store_schema=with_schema, row_group_size=2)
        yield footer_of(file.getvalue())


def pages():
    """The first nine bytes are the target's choices: here one page of three plain int32 or int64."""
    for leaf in [0, 1]:
        yield bytes([0, leaf, 1, 0, 3, 0, 0, 0, 0]) + struct.pack("<IBB3q", 2, 3 << 1, 1, 7, 8, 9)


def frames():
    cells = (280 + np.sin(np.arange(1 << 14) / 50) + np.random.default_rng(1).random(1 << 14) / 50).astype("f4")
    for plain in [cells[:64].tobytes(), cells.tobytes()]:
        shuffled, packed = bytes(numcodecs.Shuffle(4).encode(plain)), bytes(numcodecs.LZ4().encode(plain))
        blocks = struct.pack(">qii", len(plain), len(plain), min(len(packed) - 4, len(plain)))
        blosc = [
            numcodecs.Blosc(name, 1, shuffle, typesize=4) for name, shuffle in [("zstd", 1), ("zstd", 2), ("lz4", 1)]
        ]
        stored = [(0, codec.encode(plain)) for codec in blosc] + [
            (1, numcodecs.Zstd(1).encode(shuffled)),
            (2, zlib.compress(shuffled, 2)),
            (3, gzip.compress(shuffled, mtime=0)),
            (4, packed),
            (5, blocks + min(plain, packed[4:], key=len)),
        ]
        yield from (bytes([chain]) + len(plain).to_bytes(3, "little") + bytes(tile) for chain, tile in stored)
    literals = np.random.default_rng(2).binomial(200, 0.5, 12000).astype("u1")  # with few matches, for our own decoder
    for start in range(500, 12000, 300):
        literals[start : start + start % 47] = literals[start // 2 : start // 2 + start % 47]
    for level in [1, 5]:
        yield b"\1" + len(literals).to_bytes(3, "little") + bytes(numcodecs.Zstd(level).encode(literals))


def conditions():
    yield b"value > 273.15 and not (b == 0 or c != -1e3)"
    yield b"a >= 1 or b < -inf"


def words():
    for lines in [
        ["memory=1GiB requests=8 lease=30", ".zarr", "tile=2,5,3 shard=4,5,6 codec=blosc:lz4:5 fill=-1", "1:,::2,-1"],
        ["trace='a b' simd=off", ".zarr", "order=2,1,0 shard=none keep_bits=7 endian=big shuffle=bit", "0:3,:,1:-1"],
        ["at=17 format=npy", ".npy", "fill=0", ":2"],
        ["align=1MB", ".tiledb", "tile=2,2,2 codec=gzip:3 checksum=on", ":,1"],
        ["", ".nc", "tile=1,5,6 codec=zstd:3", "-2:"],
    ]:
        attributes = [] if lines[1] == ".npy" else ['{"units": "K", "_FillValue": -1, "a": [1.5, {"b": null}]}']
        yield "\n".join([*lines, "axis=time,-1 ddof=1 raw=on", *attributes]).encode()


def credentials():
    keys = "[default]\r\naws_access_key_id = id\r\naws_secret_access_key='secret' ; mine\r\n"
    config = "[default]\nregion=eu-west-1\nservices = s\n[services s]\ns3 =\n  endpoint_url = http://127.0.0.1:1/a\n"
    role = {"AccessKeyId": "id", "SecretAccessKey": "secret", "Token": "token", "Expiration": "2100-01-01T00:00:00Z"}
    token = "200\n" + json.dumps({"access_token": "token", "expires_in": 3600, "token_type": "Bearer"})
    yield joined("aws", keys, config)
    yield joined("aws instance", "", "", "", "200\nsession", "200\nwriter", "200\n" + json.dumps(role))
    yield joined("google instance", "", "", "", token)
    with GoogleTokens() as tokens:
        for kind in ["authorized_user", "service_account"]:
            yield joined("google", "", "", json.dumps(tokens.key_file(kind)), token)


class Recorder(Gcs):
    """Takes any request as signed, and keeps its replies as tests/fuzz/replies.c wants them."""

    def refusal(self, _):
        return None

    def answer(self, request):
        reply = super().answer(request)
        headers = {"content-length": len(reply.body), "connection": "close"} | reply.headers
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        start = f"{request.method} {request.target} "
        self.recorded.append(f"{start}\nHTTP/1.1 {reply.status} X\r\n{head}\r\n".encode() + reply.body)
        return reply


def replies():
    np.save("in.npy", [1.0, 2.0])
    with GoogleTokens() as tokens, Recorder("bucket", tokens) as server:
        flags = ["--credentials", "anonymous", "--endpoint", server.url]
        for suffix in [".zarr", ".npy"]:
            uri = f"gs://bucket/a{suffix}"
            for job, line in [
                *[("gs overwrite", ["copy", "in.npy", uri, "--overwrite"])] * 2,
                ("gs", ["dump", uri]),
                ("http", ["dump", f"{server.url}/bucket/a{suffix}"]),
            ]:
                server.recorded = []
                pantile(*line, *flags)
                yield joined(f"{job} {suffix}", *server.recorded * (1 if "overwrite" in job else 6))


# Each parser's target, and its seeds.
PARSERS = {
    "zarr": ("dataset", zarr_datasets),
    "npy": ("dataset", npy_datasets),
    "netcdf": ("dataset", netcdf_datasets),
    "tiledb": ("dataset", tiledb_datasets),
    "parquet": ("dataset", parquet_datasets),
    "parquet_footer": ("parquet_footer", footers),
    "pages": ("pages", pages),
    "frames": ("frames", frames),
    "conditions": ("condition", conditions),
    "words": ("words", words),
    "credentials": ("credentials", credentials),
    "replies": ("replies", replies),
}


def save(parser):
    with TemporaryDirectory() as scratch, chdir(scratch):
        seeds = list(PARSERS[parser][1]())
    Path(parser).mkdir(exist_ok=True)
    paths = [Path(parser, f"seed{number}").resolve() for number in range(len(seeds))]
    for path, seed in zip(paths, seeds, strict=True):
        path.write_bytes(seed)
    return paths


if __name__ == "__main__":
    for name in sys.argv[1:] or PARSERS:
        save(name)
        print(name, PARSERS[name][0])
