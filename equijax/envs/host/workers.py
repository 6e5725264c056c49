"""Gymnasium environments in one worker process for each core. Imports no JAX.

Gymnasium's `AsyncVectorEnv` starts a process for every environment, and on Ant two cores of those are no faster than
one plain loop. loky starts the processes, because it neither forks a process in which JAX has threads nor runs the
user's script again. Its executors add two threads to every call, so the workers are spoken to through plain pipes.
"""

import contextlib
import functools
import os
import pickle
import signal
import struct
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.shared_memory import SharedMemory
from typing import Any

import cloudpickle
import numpy as np
from loky.backend import get_context

from equijax.envs.host.environment import EnvFailure, Transition, map_arrays
from equijax.envs.host.gymnasium_batch import GymnasiumBatch
from equijax.envs.host.scheduling import give_each_a_core, stay_awake_for
from equijax.support.cores import usable_cores
from equijax.support.extras import ignore_warnings_of_libraries

_ONE_CORE = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}
_SECONDS_TO_EXIT = 2.0
_ROW = struct.Struct("i")
"""The row of the environment that a worker is running."""


class WorkerBatch:
    """Row r lives in worker r modulo their number, so that any run of rows is spread evenly."""

    def __init__(self, make: Callable[[], Any], seeds: np.ndarray, info_names: tuple[str, ...] = ()) -> None:
        pickled = cloudpickle.dumps(make)
        self._workers = [_Worker(pickled, seeds, info_names) for _ in range(min(usable_cores(), len(seeds)))]
        self._shares = functools.lru_cache(2)(self._shares_of)
        give_each_a_core([worker.pid for worker in self._workers])

    def reset(self, rows: np.ndarray) -> Any:
        answers, order = self._call("reset", rows)
        return _joined(answers, order)

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Transition:
        answers, order = self._call("step", rows, actions)
        obs, outcomes, final_obs = zip(*answers, strict=True)
        numbers, joined = np.concatenate(outcomes, axis=1)[:, order], _joined(obs, order)
        flags = numbers[1:3].astype(bool)
        # Unless an episode has ended, both observations are one array.
        final = _joined(final_obs, order) if flags.any() else joined
        return Transition(joined, numbers[0], flags[0], flags[1], final, numbers[3:].T)

    def close(self) -> None:
        for worker in self._workers:
            worker.pipe.close()
        for worker in self._workers:
            worker.close()

    def _call(self, method: str, rows: np.ndarray, *columns: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """Each worker's answer for its own rows, and the order that puts all rows back in their places."""
        shares, order = self._shares(tuple(rows.tolist()))
        for worker, places, own_rows in shares:
            worker.send(method, own_rows, *(column[places] for column in columns))
        return [worker.receive() for worker, _, _ in shares], order

    def _shares_of(self, rows: tuple[int, ...]) -> tuple[list[tuple["_Worker", np.ndarray, list[int]]], np.ndarray]:
        """Each worker that has some of these rows, with their places and the rows themselves, and the order."""
        owners = np.array(rows) % len(self._workers)
        places = [np.flatnonzero(owners == number) for number in range(len(self._workers))]
        pairs = zip(self._workers, places, strict=True)
        shares = [(worker, own, [rows[place] for place in own]) for worker, own in pairs if len(own)]
        return shares, np.concatenate(places).argsort()


class _Worker:
    def __init__(self, *batch: Any) -> None:
        context = get_context("loky")
        self.pipe, theirs = context.Pipe()
        self._row: Any = SharedMemory(create=True, size=_ROW.size)  # shared, so that it outlasts a crash
        self._process = context.Process(target=_serve, args=(theirs, self._row, *batch), env=_ONE_CORE)
        self._process.start()
        self.pid = self._process.pid
        theirs.close()

    def send(self, *request: Any) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` reports a worker that has died
            _send(self.pipe, request)

    def receive(self) -> Any:
        try:
            answer, failure = self.pipe.recv()
        except (EOFError, ConnectionError):
            self._wait_or_kill()
            status = self._process.exitcode
            how = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
            raise EnvFailure(_ROW.unpack_from(self._row.buf)[0], f"crashed: its worker process {how}") from None
        if failure:
            row, cause, details = failure
            raise EnvFailure(row, cause) from RuntimeError(f"In the worker process:\n{details}")
        return answer

    def close(self) -> None:
        self._wait_or_kill()
        self._row.close()
        self._row.unlink()

    def _wait_or_kill(self) -> None:
        self._process.join(_SECONDS_TO_EXIT)
        if self._process.is_alive():
            os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            self._process.join()


def _serve(pipe: Any, row: Any, pickled_make: bytes, seeds: np.ndarray, info_names: tuple[str, ...]) -> None:
    """Answer requests until the pipe closes, which it also does when the parent is killed."""
    # A terminal or a scheduler signals every process of a job, and the parent needs its workers until it has saved.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    ignore_warnings_of_libraries()
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    make = functools.cache(lambda: cloudpickle.loads(pickled_make))  # late, so that a fault in it is reported too
    batch = GymnasiumBatch(lambda: make()(), seeds, info_names, functools.partial(_ROW.pack_into, row.buf, 0))
    with contextlib.closing(batch), contextlib.suppress(EOFError, ConnectionError):
        while True:
            stay_awake_for(pipe)
            method, rows, *actions = pipe.recv()
            try:
                answer = getattr(batch, method)(np.array(rows), *actions)
                _send(pipe, (_packed(answer) if method == "step" else answer, None))
            except EnvFailure as failure:
                _send(pipe, (None, (failure.row, failure.cause, traceback.format_exc())))


def _packed(step: Transition) -> tuple[Any, np.ndarray, Any]:
    """Each array takes longer to send than its numbers do."""
    return step.obs, np.array([step.reward, step.terminated, step.truncated, *step.info.T]), step.final_obs


def _send(pipe: Any, message: Any) -> None:
    """`pipe.send` would build a pickler for each message."""
    pipe.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))


def _exit_with_parent(parent: int) -> None:
    """A worker whose environment is stuck in a step would never notice that its pipe has closed."""
    while os.getppid() == parent:
        time.sleep(_SECONDS_TO_EXIT)
    os._exit(1)


def _joined(parts: Any, order: np.ndarray) -> Any:
    return map_arrays(lambda *arrays: np.concatenate(arrays)[order], *parts)
