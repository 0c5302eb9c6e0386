"""What a Dask worker keeps between tasks: for each of its threads a context and open datasets, and its counters."""

import os
import sys
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import dask.config
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from ._context import Context
from ._dataset import Dataset
from ._options import split

MOST_OPEN = 16  # datasets of a thread
BUDGETS = ("compute_threads", "io_threads", "memory", "requests")
NOT_COUNTERS = {"compute_threads", "io_threads", "memory", "request_budget", "cores", "peak_memory"}


def divide(options: Mapping[str, Any], threads: int) -> tuple[int, dict[str, Any]]:
    """How many of a worker's threads may run a task at once, and the options of each one's context."""
    budgets = {"compute_threads": threads, "io_threads": threads}
    for key in BUDGETS:
        if options.get(key) is not None:
            budgets[key] = parse_bytes(options[key]) if key == "memory" else int(options[key])
    at_once = max(1, min(threads, budgets["compute_threads"], budgets.get("requests", threads)))
    return at_once, {**options, **{key: budget // at_once for key, budget in budgets.items()}}


class Worker:
    """One of `distributed`, or this process for the other schedulers."""

    def __init__(self) -> None:
        self.options: Mapping[str, Any] = {}
        self._lock = threading.Lock()
        self._counters: Counter[str] = Counter(tasks=0, opens=0)
        self._turns: dict[int, threading.Semaphore] = {}

    def turn(self, at_once: int) -> threading.Semaphore:
        with self._lock:
            return self._turns.setdefault(at_once, threading.Semaphore(at_once))

    def count(self, name: str) -> None:
        with self._lock:
            self._counters[name] += 1

    def add(self, now: Mapping[str, Any], before: Mapping[str, Any]) -> None:
        """What a context's statistics have gained."""
        with self._lock:
            self._counters.update({key: now[key] - before.get(key, 0) for key in now if key not in NOT_COUNTERS})
            self._counters["peak_memory"] = max(self._counters["peak_memory"], now["peak_memory"])

    def statistics(self, threads: int) -> dict[str, float]:
        at_once, each = divide(self.options, threads)
        with self._lock:
            return {**self._counters, **{key: each[key] * at_once for key in ["compute_threads", "io_threads"]}}


LOCAL = Worker()
_workers: WeakKeyDictionary[Any, Worker] = WeakKeyDictionary()  # several may share a process
_finding = threading.Lock()


def worker_of(dask_worker: Any) -> Worker:
    with _finding:
        return _workers.setdefault(dask_worker, Worker())


def local_threads() -> int:
    return int(dask.config.get("num_workers", None) or CPU_COUNT)


def _this_worker() -> tuple[Worker, int]:
    if "distributed" in sys.modules:
        from distributed import get_worker

        try:
            dask_worker = get_worker()
        except ValueError:
            pass
        else:
            return worker_of(dask_worker), dask_worker.state.nthreads
    return LOCAL, local_threads()


def cluster_options() -> dict[str, Any]:
    """On a worker of `distributed`, those of one context that all its threads share."""
    worker, threads = _this_worker()
    return {} if worker is LOCAL else {"compute_threads": threads, **worker.options}


@dataclass
class Opened:
    dataset: Dataset
    marks: dict[Hashable, int] = field(default_factory=dict)  # for its users, to tell whether it is recent enough


class Bench:
    """A thread's own."""

    def __init__(self, worker: Worker, options: dict[str, Any]) -> None:
        self.worker, self.options = worker, options
        self.context = Context(**options)
        self.opened: OrderedDict[Hashable, Opened] = OrderedDict()
        self._counted: Mapping[str, float] = {}

    def keep(self, key: Hashable, open_dataset: Callable[[Context], Dataset]) -> Opened:
        if key not in self.opened:
            while len(self.opened) >= MOST_OPEN:
                self.drop(next(iter(self.opened)))
            self.opened[key] = Opened(open_dataset(self.context))
            self.worker.count("opens")
        self.opened.move_to_end(key)
        return self.opened[key]

    def drop(self, key: Hashable) -> None:
        if key in self.opened:
            self.opened.pop(key).dataset.close()

    def end_task(self) -> None:
        [now] = self.context.statistics()["ranks"]
        self.worker.count("tasks")
        self.worker.add(now, self._counted)
        self._counted = now


_thread = threading.local()


@contextmanager
def task() -> Iterator[Bench]:
    worker, threads = _this_worker()
    at_once, options = divide(worker.options, threads)
    bench: Bench | None = getattr(_thread, "bench", None)
    if bench is None or bench.worker is not worker or bench.options != options:
        if bench is not None:
            bench.context.close()
        _thread.bench = None
        bench = _thread.bench = Bench(worker, options)
    with worker.turn(at_once) if at_once < threads else nullcontext():
        try:
            yield bench
        finally:
            bench.end_task()


def shared_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a dataset, with paths that hold in any folder."""
    kept = split(options)[1]
    return {key: os.path.abspath(value) if key.endswith("_file") and value else value for key, value in kept.items()}
