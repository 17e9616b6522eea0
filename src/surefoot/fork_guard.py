"""Detection of a forked process that inherited Polars' thread pools without their threads."""

import functools
import io
import os
import sys
import threading

from surefoot.errors import InputError

PROBE_TIMEOUT_SECONDS = 5.0

# A process that loads Polars after this module cannot have inherited its thread pools.
_SAFE_PROCESS_ID = None if "polars" in sys.modules else os.getpid()


def require_polars_threads() -> None:
    """Raise `InputError` if a Polars query would deadlock in this process.

    Polars starts its pools on first use and cannot report whether it has. A fork after a mere
    import is harmless, and `forkserver` depends on that, so a one-row query decides.
    """
    process_id = os.getpid()
    if process_id != _SAFE_PROCESS_ID and _start_probe(process_id).is_alive():
        raise InputError(
            "Cannot read or write a table in this process: it was forked (start method 'fork' or "
            "'forkserver') after its parent used Polars, whose threads do not survive a fork. "
            "Use the start method 'spawn', as in multiprocessing.get_context('spawn')."
        )


@functools.cache
def _start_probe(process_id: int) -> threading.Thread:
    """Run a query on each of Polars' pools, once per process, and wait up to the timeout."""
    import polars as pl

    probe = threading.Thread(
        target=lambda: pl.read_csv(b"a\n1\n").write_parquet(io.BytesIO()), daemon=True
    )
    probe.start()
    probe.join(PROBE_TIMEOUT_SECONDS)
    return probe
