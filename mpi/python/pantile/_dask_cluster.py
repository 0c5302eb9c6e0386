"""What runs on the workers of `distributed`, outside of tasks."""

from collections.abc import Mapping
from typing import Any

from distributed import WorkerPlugin

from ._dask_worker import worker_of


class Settings(WorkerPlugin):
    """The scheduler gives a plugin to the workers that join later too."""

    name = "pantile"

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = options

    def setup(self, worker: Any) -> None:
        worker_of(worker).options = self.options


def statistics(dask_worker: Any) -> dict[str, float]:
    return worker_of(dask_worker).statistics(dask_worker.state.nthreads)
