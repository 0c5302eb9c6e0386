"""Tables: columns of one dataset, for pyarrow, Polars and whoever else takes an Arrow stream."""

from collections.abc import Mapping, Sequence
from typing import Any

from . import _arrow
from ._array import Array
from ._options import spell


class Table:
    """Nothing is read until a consumer asks for the stream. With a communicator that is collective."""

    def __init__(self, columns: Sequence[Array], options: Mapping[str, Any]) -> None:
        if not columns:
            raise ValueError("a table needs a column")
        self._columns, self._options = list(columns), options

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self._columns]

    def __getitem__(self, rows: slice) -> "Table":
        """Rows are counted before any condition."""
        if not isinstance(rows, slice):
            raise TypeError("a table takes a slice of rows; its columns are named when it is made")
        return Table([column.view[rows] for column in self._columns], self._options)

    def where(self, condition: str, **options: Any) -> "Table":
        """The rows that pass. The condition may name any of the dataset's columns of numbers."""
        return Table([self._columns[0].where(condition, **options), *self._columns[1:]], self._options)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        handles = [column._handle for column in self._columns]
        return _arrow.export(self._columns[0]._session, handles, spell(self._options))

    def __repr__(self) -> str:
        return f"<pantile.Table {self.columns}>"
