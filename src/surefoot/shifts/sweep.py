"""One function over many items, on as many processors as there are, keeping what is finished."""

import logging
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from surefoot.core.options import whole_number
from surefoot.errors import InputError, listing
from surefoot.shifts import pool
from surefoot.shifts.checkpoint import Checkpoint, opened
from surefoot.shifts.fingerprint import Fingerprints

Progress = Callable[[int, int], None]
Keys = Callable[[Fingerprints], Callable[[Any], str]]

MOST_WORKERS, MOST_ITEMS = 1024, 1_000_000


@dataclass(frozen=True)
class Runner:
    """Where cells run and are kept."""

    workers: int | None = None
    cluster: str | None = None
    checkpoint: str | os.PathLike[str] | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.workers is not None:
            workers = whole_number(self.workers, "workers", 1, MOST_WORKERS)
            object.__setattr__(self, "workers", workers)
        if self.cluster is not None and not (isinstance(self.cluster, str) and self.cluster):
            raise InputError(
                f"cluster must be 'local', 'auto' or the address of Ray, not {self.cluster!r}."
            )
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise InputError(f"checkpoint must be a folder, not {self.checkpoint!r}.")

    @contextmanager
    def opened(self, work: pool.Work, keys: Keys) -> Iterator[Callable[[Sequence[Any]], list[Any]]]:
        """A function from items to results. Workers that it starts serve its later calls too.

        `keys` is called only if there is a checkpoint. It gives the function from an item to a
        digest of all that its result depends on.
        """
        with ExitStack() as stack:
            yield _Sweep(self, work, keys, stack).run


class _Sweep:
    def __init__(self, runner: Runner, work: pool.Work, keys: Keys, stack: ExitStack) -> None:
        self._runner, self._work, self._stack = runner, work, stack
        self._workers = runner.workers or pool.processors()
        self._elsewhere: pool.Elsewhere | None = None
        self._kept: Checkpoint | None = None
        self._done = self._total = self._run_here = 0
        self._spent_here = 0.0
        if runner.checkpoint is not None:
            self._kept = stack.enter_context(opened(runner.checkpoint))
            self._key = keys(digest := Fingerprints())
            if digest.unreadable:
                logging.getLogger("surefoot").warning(
                    "Cells that depend on %s cannot be resumed, since there is no telling "
                    "whether such an object has changed.",
                    listing(sorted(digest.unreadable)),
                )

    def run(self, items: Sequence[Any]) -> list[Any]:
        keys = [self._key(item) for item in items] if self._kept else []
        results = self._kept.find(keys) if self._kept else {}
        self._total += len(items)
        self._tell(len(results))
        missing = [at for at in range(len(items)) if at not in results]
        with closing(self._finished([items[at] for at in missing])) as finished:
            for position, result in finished:
                at = missing[position]
                results[at] = self._kept.keep(keys[at], result) if self._kept else result
                self._tell(1)
        return [results[at] for at in range(len(items))]

    def _tell(self, more: int) -> None:
        self._done += more
        if self._runner.progress is not None:
            self._runner.progress(self._done, self._total)

    def _finished(self, items: list[Any]) -> Generator[tuple[int, Any]]:
        done = 0
        with pool.one_thread():
            while done < len(items) and not self._started(len(items) - done):
                began = time.perf_counter()
                result = self._work(items[done])
                self._spent_here += time.perf_counter() - began
                self._run_here += 1
                yield done, result
                done += 1
        if self._elsewhere is not None:
            for position, result in self._elsewhere(items[done:]):
                yield done + position, result

    def _started(self, left: int) -> bool:
        """Whether there are workers. Unasked, they start once they would repay their start."""
        runner, workers = self._runner, min(self._workers, left)
        if self._elsewhere is None and runner.cluster is not None:
            from surefoot.shifts.cluster import on_ray

            ray = on_ray(pool.packed(self._work), runner.cluster, runner.workers)
            self._elsewhere = self._stack.enter_context(ray)
        if self._elsewhere is None and workers > 1 and (runner.workers or self._repays(left)):
            try:
                processes = pool.on_processes(pool.packed(self._work), workers)
                self._elsewhere = self._stack.enter_context(processes)
            except InputError:
                if runner.workers:
                    raise
                self._workers = 1
        return self._elsewhere is not None

    def _repays(self, left: int) -> bool:
        # The first items also pay for imports, so they say little unless they are long.
        if self._spent_here < (start := pool.start_seconds()) / 4:
            return False
        alone = self._spent_here / self._run_here * left
        return alone * (1 - 1 / min(self._workers, left)) > start


def sweep[Item](
    function: Callable[[Item], Any],
    items: Iterable[Item],
    *,
    workers: int | None = None,
    cluster: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> list[Any]:
    """`[function(item) for item in items]`, on single-threaded processes or on Ray.

    It suits long jobs, such as a `learn` for each seed or a `solve` for each radius. `workers` is
    by default the number of processors. `cluster` is `"local"` for a Ray instance of its own, or
    `"auto"` or an address for a running one. With a `checkpoint` folder each result is kept as
    JSON, and is used again while the function's code and data and the item stay the same.
    `progress` is told how many items are done, and of how many.
    """
    if not callable(function) or not isinstance(items, Iterable):
        raise InputError("sweep takes a function, and then the items to call it with.")
    listed = list(islice(items, MOST_ITEMS + 1))
    if len(listed) > MOST_ITEMS:
        raise InputError(f"sweep takes at most {MOST_ITEMS:,} items. Let each do more of the work.")
    if workers is None and cluster is None:
        workers = pool.processors()

    def keys(digest: Fingerprints) -> Callable[[Any], str]:
        own = digest(function)
        return lambda item: digest(own, item)

    with Runner(workers, cluster, checkpoint, progress).opened(function, keys) as run:
        return run(listed)
