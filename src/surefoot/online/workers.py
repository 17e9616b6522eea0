"""A fleet whose copies are shared among processes, and step in time with one another.

The policy stays in the main process and each copy has its own random stream, so the number of
processes changes nothing but the speed.
"""

import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import numpy as np

from surefoot.arrays import Integers
from surefoot.errors import InputError
from surefoot.simulation.fleet import Fleet, Moves
from surefoot.simulation.luck import reseed_process
from surefoot.simulation.simulator import Simulator

# Forking hands a worker any closure or registered id without pickling it or running the user's
# script again, and only Linux does it safely.
AVAILABLE = sys.platform == "linux"

_WORTH_A_PROCESS = 4e-4
"""Seconds of stepping that repay one exchange with a worker."""


def useful_processes(seconds_per_step: float, copies: int) -> int:
    """How many processes, this one included, would step so many copies fastest."""
    if not AVAILABLE or multiprocessing.current_process().daemon:
        return 1
    worthwhile = int(seconds_per_step * copies / _WORTH_A_PROCESS)
    return max(1, min(worthwhile, len(os.sched_getaffinity(0)), copies))


class SpreadFleet:
    """`Copies` that are dealt out in turn to processes. `own` steps the first hand here."""

    vectorised = False

    def __init__(self, own: Fleet, processes: int) -> None:
        self._own, self._processes = own, processes
        self.simulator, self.size, self.longest = own.simulator, own.size, own.longest
        self._pipes: list[Connection] = []
        self._workers: list[Any] = []
        self._seen: dict[int, Any] = {}
        """By process, what its copies are to act on next. A step by `slots` leaves None."""
        context = multiprocessing.get_context("fork")
        for _ in range(1, processes):
            ours, theirs = context.Pipe()
            self._pipes.append(ours)
            arguments = (theirs, self._pipes, own.simulator, own.signals, own.size)
            self._workers.append(context.Process(target=_serve, args=arguments))
            with warnings.catch_warnings():
                # Python warns of any other thread. Ours only print progress and write logs.
                warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
                self._workers[-1].start()
            theirs.close()

    @property
    def observations(self) -> Any:
        count = sum(map(len, self._seen.values()))
        return _merged([*self._seen.values()], _order(self._dealt(range(count))))

    def reset(self, seeds: Sequence[int]) -> Any:
        hands, self._seen = self._dealt(range(len(seeds))), {}
        self._call("reset", {p: ([seeds[at] for at in hand],) for p, hand in hands.items()})
        return self.observations

    def restart(self, slots: Sequence[int]) -> None:
        hands = self._dealt(slots).items()
        self._call("restart", {p: (self._local(slots, hand),) for p, hand in hands})

    def step(self, actions: Any, slots: Sequence[int] | None = None) -> Moves:
        hands = self._dealt(range(len(actions)) if slots is None else slots)
        calls = {
            process: (
                actions[hand] if isinstance(actions, np.ndarray) else [actions[at] for at in hand],
                None if slots is None else self._local(slots, hand),
            )
            for process, hand in hands.items()
        }
        moves, order = self._call("step", calls), _order(hands)
        return Moves(*(_merged(parts, order) for parts in zip(*moves, strict=True)))

    def _dealt(self, slots: Sequence[int]) -> dict[int, list[int]]:
        """For each process that has any of these copies, their positions in `slots`."""
        hands: dict[int, list[int]] = {}
        for at, slot in enumerate(slots):
            hands.setdefault(slot % self._processes, []).append(at)
        return hands

    def _local(self, slots: Sequence[int], hand: list[int]) -> list[int]:
        return [slots[at] // self._processes for at in hand]

    def _call(self, method: str, calls: dict[int, tuple[Any, ...]]) -> list[Any]:
        """Each process's result, in the order of `calls`."""
        workers, answers = [process for process in calls if process], {}
        for process in workers:
            try:
                self._pipes[process - 1].send((method, calls[process]))
            except OSError:
                self._lost(process - 1)
        if 0 in calls:
            answers[0] = _answer(self._own, method, calls[0])
        for process in workers:
            try:
                answers[process] = answer = self._pipes[process - 1].recv()
            except EOFError, OSError:
                self._lost(process - 1)
            if isinstance(answer, InputError):
                raise answer
        self._seen |= {process: answers[process][1] for process in calls}
        return [answers[process][0] for process in calls]

    def _lost(self, at: int) -> NoReturn:
        self._workers[at].join(5)
        raise InputError(
            f"env {self.simulator}: a worker process crashed, with exit code "
            f"{self._workers[at].exitcode}. With workers=1 it runs in the main process."
        ) from None

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()
        for worker in self._workers:
            worker.join(2)
            worker.kill()
            worker.join()


def _order(hands: dict[int, list[int]]) -> Integers:
    """What puts the processes' rows back as they were before they were dealt."""
    return np.array([at for hand in hands.values() for at in hand]).argsort()


def _merged(parts: Sequence[Any], order: Integers) -> Any:
    if not isinstance(parts[0], list):
        return np.concatenate(parts)[order]
    joined = [each for part in parts for each in part]
    return [joined[at] for at in order.tolist()]


def _answer(fleet: Fleet, method: str, arguments: tuple[Any, ...]) -> tuple[Any, Any]:
    """A call's result, and what the copies act on next, where the result does not say that."""
    told = method == "step" and arguments[1] is not None
    return getattr(fleet, method)(*arguments), None if told else fleet.observations


def _serve(
    pipe: Connection,
    inherited: list[Connection],
    simulator: Simulator,
    signals: list[str],
    copies: int,
) -> None:
    """Answer calls until the main process closes its end or dies."""
    for other in inherited:
        other.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    reseed_process()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
        torch.set_num_threads(1)  # OpenMP's pool does not survive a fork
    with suppress(EOFError, OSError):
        try:
            with Fleet(simulator, signals, copies) as fleet:
                while True:
                    pipe.send(_answer(fleet, *pipe.recv()))
        except InputError as error:
            pipe.send(InputError(str(error)))
            while True:  # leaving before the message is read would look like a crash
                pipe.recv()
