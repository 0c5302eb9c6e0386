"""Dask arrays from and to datasets, on Dask's threads or on the workers of `distributed`."""

import sys
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from . import _dask_worker
from ._context import Context
from ._dask_read import to_dask
from ._dask_write import from_dask
from ._options import split

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["configure", "from_dask", "statistics", "to_dask"]


def _or_default(client: "Client | None") -> "Client | None":
    if client is None and "distributed" in sys.modules:
        from distributed import default_client

        with suppress(ValueError):
            client = default_client()
    return client


def configure(client: "Client | None" = None, **options: Any) -> None:
    """Sets a context's options, such as `codec`, here and on the client's workers, in place of those set before.

    `compute_threads`, `io_threads`, `memory` and `requests` are for a whole worker, whose threads share them.
    """
    if options.get("trace"):
        raise ValueError("each of a worker's threads would write the same trace, so there is no such option here")
    options = split(options)[0] | _dask_worker.shared_options(options)
    Context(**_dask_worker.divide(options, 1)[1]).close()  # a wrong one fails here, and not in each task
    if client := _or_default(client):
        from ._dask_cluster import Settings

        client.register_plugin(Settings(options))
    _dask_worker.LOCAL.options = options


def statistics(client: "Client | None" = None) -> dict[str, Any]:
    """The counters of each of the client's `workers` by its address, of this process as `local`, and their `total`."""
    local = _dask_worker.LOCAL.statistics(_dask_worker.local_threads())
    workers: dict[str, dict[str, float]] = {}
    if client := _or_default(client):
        from . import _dask_cluster

        workers = client.run(_dask_cluster.statistics)
    total: Counter[str] = Counter()
    for counters in [local, *workers.values()]:
        total.update({key: value for key, value in counters.items() if key not in _dask_worker.NOT_COUNTERS})
    return {"workers": workers, "local": local, "total": dict(total)}
