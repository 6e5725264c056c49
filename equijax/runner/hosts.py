"""Several processes under `jax.distributed`. Each trains its share of the seeds, and the first one writes.

Alone, a process is the first of one, and these functions cost nothing.
"""

import contextlib
import os
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from equijax.errors import InputError, RunError


def join(coordinator: str | None, num_processes: int | None, process_id: int | None) -> None:
    """Start `jax.distributed`, which detects what is not given. Call it before JAX starts its backend."""
    jax.config.update("jax_enable_preemption_service", False)  # its handler would swallow SIGTERM
    # Given None, JAX narrows a process under Slurm or Open MPI to one GPU. Given no ids, it leaves all visible.
    device_ids: list[int] | None = None if _shares_host() or os.environ.get("JAX_LOCAL_DEVICE_IDS") else []
    try:
        jax.distributed.initialize(coordinator, num_processes, process_id, local_device_ids=device_ids)
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"Cannot join the other hosts: {str(error).strip().splitlines()[0].rstrip('.')}. Outside a cluster that "
            "JAX detects, give each process --coordinator HOST:PORT, --num-processes and its own --process-id."
        ) from None


def _shares_host() -> bool:
    """Whether Slurm or Open MPI has started several processes on a host, which must then divide its GPUs."""
    slurm_tasks, slurm_hosts = (int(os.environ.get(name, 0)) for name in ("SLURM_NTASKS", "SLURM_STEP_NUM_NODES"))
    return 0 < slurm_hosts < slurm_tasks or int(os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE", 1)) > 1


def is_first() -> bool:
    return jax.process_index() == 0


def concatenated(tree: Any) -> Any:
    """Host arrays of equal shapes from all processes, joined along their first axis."""
    if jax.process_count() == 1:
        return tree
    # JAX's process_allgather copies the result to every device, and needs as many of them on every host.
    devices = [jax.local_devices(number)[0] for number in range(jax.process_count())]
    mesh = jax.sharding.Mesh(np.array(devices), "hosts")
    layout = jax.NamedSharding(mesh, jax.P("hosts"))
    return jax.tree.map(lambda rows: replicated(jax.make_array_from_process_local_data(layout, rows)), tree)


def replicated(array: Any) -> np.ndarray:
    """An array that is spread over processes, whole in each. All must call this together."""
    everywhere = jax.NamedSharding(array.sharding.mesh, jax.P())
    return np.asarray(jax.jit(_identity, out_shardings=everywhere)(array).addressable_data(0))


def _identity(x: jax.Array) -> jax.Array:
    """Not a lambda, which would be compiled again at every call."""
    return x


def largest(*values: float) -> list[float]:
    """The largest of each value over all processes, so that all take the same decision."""
    return concatenated(np.array([values], np.float32)).max(axis=0).tolist()


def require_agreement(value: object, what: str) -> None:
    """Refuse a value that differs between processes, which would otherwise hang or mix two runs."""
    if len(set(concatenated(np.array([zlib.crc32(repr(value).encode())], np.uint32)).tolist())) > 1:
        raise InputError(f"The processes do not have the same {what}. Give all the same flags, and one shared folder.")


@contextlib.contextmanager
def together() -> Iterator[None]:
    """All processes leave the block together. If one fails in it, so do the others, rather than wait for it."""
    try:
        yield
    except BaseException:
        largest(True)
        raise
    if largest(False)[0]:
        raise RunError("Another process of this run failed. Its output says why.")


def on_first[Value](function: Callable[..., Value], *arguments: Any) -> Value | None:
    """Call a function in the first process, while the others wait and get None. Do not call it inside `together`."""
    with together():
        return function(*arguments) if is_first() else None


@contextlib.contextmanager
def entered_by_first(context: contextlib.AbstractContextManager[None]) -> Iterator[None]:
    """Only the first process enters the context, such as a folder's lock. The others wait until it has."""
    with contextlib.ExitStack() as stack:
        on_first(stack.enter_context, context)
        yield
