"""Running one function over many items on Ray."""

import os
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import cloudpickle

from surefoot.errors import InputError, needing
from surefoot.shifts.pool import (
    ONE_THREAD,
    Elsewhere,
    Finished,
    has_received,
    packed,
    processors,
    run_received,
    worker_died,
)

_MOST_WAITING = 1000


@contextmanager
def on_ray(work: bytes, address: str, workers: int | None) -> Iterator[Elsewhere]:
    """`workers` caps how many items run at once."""
    with _connected(address, workers) as (ray, own):
        threads = {} if own else {"runtime_env": {"env_vars": ONE_THREAD}}
        task = ray.remote(num_cpus=1, max_retries=1, **threads)(_run)
        # In a list the reference travels as it is, so that only a worker's first task fetches it.
        sweep, shared = uuid.uuid4().hex, [ray.put(work)]
        running: dict[Any, int] = {}
        most = _MOST_WAITING if own or workers is None else workers

        def finished(items: Sequence[Any]) -> Finished:
            sent = 0
            try:
                while running or sent < len(items):
                    while sent < len(items) and len(running) < most:
                        running[task.remote(sweep, shared, packed(items[sent]))] = sent
                        sent += 1
                    (ready,), _ = ray.wait(list(running))
                    yield running.pop(ready), cloudpickle.loads(ray.get(ready))
            except ray.exceptions.RayTaskError as error:
                raise error.cause from error
            except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
                raise worker_died() from error

        try:
            yield finished
        finally:
            for reference in () if own else running:
                ray.cancel(reference, force=True)


def _run(sweep: str, shared: list[Any], item: bytes) -> bytes:
    import ray

    return run_received(sweep, None if has_received(sweep) else ray.get(shared[0]), item)


@contextmanager
def _connected(address: str, workers: int | None) -> Iterator[tuple[Any, bool]]:
    """Ray, and whether this started it. The user's own connection is used, and stays open."""
    with needing("cluster"):
        import ray

    if ray.is_initialized():
        yield ray, False
        return
    try:
        if address == "local":
            _start_local(ray, workers or processors())
        else:
            try:
                ray.init(address, logging_level="error")
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise InputError(f"cluster: cannot reach Ray at {address!r}: {error}") from error
        yield ray, address == "local"
    finally:
        ray.shutdown()


def _start_local(ray: Any, workers: int) -> None:
    """An instance that listens on loopback alone and calls nobody.

    Ray has no option for either. It swaps a loopback address for the machine's own unless clusters
    are off, and it starts its dashboard's process even without a dashboard, to ask the cloud
    providers' metadata services where it is running, even with usage statistics off.
    """
    settings = ONE_THREAD | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    with (
        mock.patch.dict(os.environ, settings),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init(
            "local",
            num_cpus=workers,
            include_dashboard=False,
            logging_level="error",
            _node_ip_address="127.0.0.1",
        )
