"""Running one function over many items: here, on local processes, or on Ray.

The function travels to each worker once, so it may hold large policies. Every place runs it on one
thread, so that sums are taken in the same order everywhere.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager
from typing import Any

import cloudpickle

from surefoot.errors import InputError

Work = Callable[[Any], Any]
Finished = Iterator[tuple[int, Any]]
"""Each item's position and result, in the order of finishing."""
Elsewhere = Callable[[Sequence[Any]], Finished]

ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")
} | {"VECLIB_MAXIMUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}

_received: dict[str, Any] = {}
"""In a worker: the function that it was sent, under the name of its sweep."""


def worker_died() -> InputError:
    return InputError(
        "A worker process died, from a crash in the simulator or from lack of memory. Run "
        "with one worker to see where, or with fewer to use less memory. A checkpoint keeps "
        "the cells that were finished."
    )


def packed(thing: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(thing))
    except Exception as error:  # an object refuses in any way that it likes
        raise InputError(
            f"workers: the job cannot be sent to another process ({error}). Make that object "
            "inside the function that uses it, or use one worker."
        ) from error


def has_received(sweep: str) -> bool:
    return sweep in _received


def run_received(sweep: str, work: bytes | None, item: bytes) -> bytes:
    """A worker's part. `work` is None if it came when the worker started."""
    if not has_received(sweep):
        function = cloudpickle.loads(_received["sent"] if work is None else work)
        _received.clear()
        _received[sweep] = function
    return packed(_received[sweep](cloudpickle.loads(item)))


@contextmanager
def one_thread() -> Iterator[None]:
    from threadpoolctl import threadpool_limits

    torch = sys.modules.get("torch")
    before = torch and torch.get_num_threads()
    with threadpool_limits(1):
        try:
            if torch:
                torch.set_num_threads(1)
            yield
        finally:
            if torch:
                torch.set_num_threads(before)


def processors() -> int:
    """How many workers to start unasked. A worker starts none of its own."""
    from joblib import cpu_count

    return 1 if _received else int(cpu_count())


def start_seconds() -> float:
    """About what it costs a worker to import the libraries."""
    return 4.0 if "torch" in sys.modules else 2.0


@contextmanager
def on_processes(work: bytes, workers: int) -> Iterator[Elsewhere]:
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        workers, initializer=_start, initargs=(work, os.getpid()), env=ONE_THREAD
    )

    def finished(items: Sequence[Any]) -> Finished:
        try:
            futures = {
                pool.submit(run_received, "own", None, packed(item)): position
                for position, item in enumerate(items)
            }
            for future in as_completed(futures):
                yield futures.pop(future), cloudpickle.loads(future.result())
        except BrokenProcessPool as error:
            raise worker_died() from error

    try:
        yield finished
    finally:
        pool.shutdown(kill_workers=True)


def _start(work: bytes, parent: int) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    _received["sent"] = work
    # Ctrl-C is the parent's to handle, and a parent that is killed must leave no worker behind.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=follow_parent, daemon=True).start()
