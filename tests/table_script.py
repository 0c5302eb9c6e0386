"""Hands pyarrow's arrays, as its C data interface exports them, to the ranks of tests/mpi/test_table_write.c."""

import ctypes
import struct
from pathlib import Path

import pyarrow as pa
from support import scenario

CREATE, OVERWRITE, UPDATE = 1, 2, 3
LINKS = ["children", "dictionary", "release", "private_data"]


class Schema(ctypes.Structure):
    _fields_ = (
        *[(name, ctypes.c_void_p) for name in ["format", "name", "metadata"]],
        *[(name, ctypes.c_int64) for name in ["flags", "n_children"]],
        *[(name, ctypes.c_void_p) for name in LINKS],
    )


class Array(ctypes.Structure):
    _fields_ = (
        *[(name, ctypes.c_int64) for name in ["length", "null_count", "offset", "n_buffers", "n_children"]],
        *[(name, ctypes.c_void_p) for name in ["buffers", *LINKS]],
    )


def numbers(*values):
    return struct.pack(f"{len(values)}q", *values)


def blob(content):
    content = content.encode() + b"\0" if isinstance(content, str) else content
    return numbers(-1) if content is None else numbers(len(content)) + content


def pointers(address, count):
    return list((ctypes.c_void_p * count).from_address(address)) if count else []


def metadata_at(address):
    size = 4
    for _ in range(2 * ctypes.c_int32.from_address(address).value):
        size += 4 + ctypes.c_int32.from_address(address + size).value
    return ctypes.string_at(address, size)


def field_at(address):
    field = Schema.from_address(address)
    parts = [blob(ctypes.string_at(text) + b"\0") for text in [field.format, field.name]]
    parts += [blob(field.metadata and metadata_at(field.metadata)), numbers(field.flags, bool(field.dictionary))]
    parts += [field_at(field.dictionary) if field.dictionary else b"", numbers(field.n_children)]
    return b"".join(parts + [field_at(child) for child in pointers(field.children, field.n_children)])


def array_at(address, sizes):
    array = Array.from_address(address)
    parts = [numbers(1, array.length, array.null_count, array.offset, array.n_buffers, array.n_children)]
    for buffer in pointers(array.buffers, array.n_buffers):
        # Only the sizes of a view's buffers are not pyarrow's own.
        parts.append(blob(buffer and ctypes.string_at(buffer, sizes.get(buffer, 8 * max(0, array.n_buffers - 3)))))
    parts += [array_at(child, sizes) for child in pointers(array.children, array.n_children)]
    return b"".join(parts) + (array_at(array.dictionary, sizes) if array.dictionary else numbers(0))


def capsule_address(capsule, name):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


def schema_bytes(schema):
    capsule = schema.__arrow_c_schema__()
    return field_at(capsule_address(capsule, b"arrow_schema"))


def rows_bytes(rows):
    """Of a batch or a struct array, or of None."""
    if rows is None:
        return numbers(0)
    whole = rows if isinstance(rows, pa.Array) else rows.to_struct_array()
    coded = [whole.field(i) for i, field in enumerate(whole.type) if pa.types.is_dictionary(field.type)]
    buffers = whole.buffers() + [buffer for column in coded for buffer in column.dictionary.buffers()]
    sizes = dict(sorted((buffer.address, buffer.size) for buffer in buffers if buffer is not None))
    _, capsule = rows.__arrow_c_array__()
    return array_at(capsule_address(capsule, b"arrow_array"), sizes)


class Script:
    """Calls for some ranks. Each succeeds, or fails on all of them with the words given."""

    def __init__(self, ranks=1, budgets=None):
        self.ranks, self.expected = ranks, []
        self.parts = [[blob(budgets)] for _ in range(ranks)]

    def call(self, verb, text=None, fails="", each=None):
        for rank, parts in enumerate(self.parts):
            parts += [blob(verb), blob(text), each[rank] if each else b""]
        self.expected.append(fails)

    def open(self, uri, mode=CREATE, fails="", options=""):
        self.call("open", uri, fails, [numbers(mode) + blob(f"sync=off {options}")] * self.ranks)

    def append(self, schema, batches, options=None, fails=""):
        """With a schema, or one for each rank."""
        schemas = schema if isinstance(schema, list) else [schema] * self.ranks
        each = [schema_bytes(own) + rows_bytes(rows) for own, rows in zip(schemas, batches, strict=True)]
        self.call("append", options, fails, each)

    def write(self, schema, streams, options=None, fails=""):
        each = [schema_bytes(schema) + numbers(len(own)) + b"".join(map(rows_bytes, own)) for own in streams]
        self.call("write", options, fails, each)

    def finish(self):
        self.call("commit")
        self.call("close")

    def store(self, uri, batch, options=None):
        self.open(uri)
        self.append(batch.schema, [batch] + [None] * (self.ranks - 1), options)
        self.finish()

    def run(self, **options):
        """Sets `peak`, the most memory of any rank, and `raw`, the bytes that did not compress."""
        for rank, parts in enumerate(self.parts):
            Path(f"script.{rank}").write_bytes(b"".join(parts) + blob(None))
        scenario("test_table_write", "follow_script", self.ranks, **options)
        if "status" in options:
            return
        logs = [Path(f"log.{rank}").read_text().split("\n")[:-1] for rank in range(self.ranks)]
        assert all(log[:-1] == logs[0][:-1] for log in logs)
        for message, words in zip(logs[0][:-1], self.expected, strict=True):
            assert words in message if words else not message, message
        self.peak = max(int(log[-1].split()[0]) for log in logs)
        self.raw = sum(int(log[-1].split()[1]) for log in logs)
