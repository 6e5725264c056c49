"""A run as the user sees it: from its settings, through a progress bar, to a table and a folder."""

import sys
from importlib import metadata
from pathlib import Path
from typing import Any, Unpack

import flax.linen as nn
import jax
import numpy as np
from rich.console import Console
from rich.table import Table

from equijax.algebra.symmetry import Symmetry
from equijax.analysis.plots import curve_picture
from equijax.analysis.statistics import percentile_text
from equijax.experiments.checking import require_symmetry, verdict_without_check
from equijax.experiments.checkpointing import Log, RunOptions, train_with_checkpoints
from equijax.experiments.config import AUTO, TrainConfig, resolve
from equijax.experiments.identity import claimed, identity, saved_config, with_inherited
from equijax.experiments.objects import as_settings
from equijax.experiments.setup import Experiment, set_up
from equijax.experiments.typed_settings import Settings
from equijax.runner import hosts
from equijax.runner.loop import Callback, require_callback
from equijax.runner.result import Result
from equijax.runs.env_record import has_default_params, require_same_env
from equijax.runs.formats import TaskRecord
from equijax.runs.layout import numbered
from equijax.runs.network_record import require_same_network
from equijax.runs.run_folder import RunFolder
from equijax.runs.tables import RunTables
from equijax.support.console import plain_console
from equijax.support.files import expand_home

_LIBRARIES = ("equijax", "jax", "jaxlib", "flax", "optax", "distrax", "gymnax", "numpy", "orbax-checkpoint")


def train(
    out: str | Path,
    *,
    env: Any = None,
    symmetry: Symmetry | str | Path | None = None,
    network: nn.Module | str | None = None,
    callback: Callback | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Train many seeds and write a run folder, as `equijax train --out OUT` does.

    Args:
        out: The run folder. It must not hold another run.
        env: A name, as for `--env`. Or gymnax's `(env, params)`, an environment of any simulator, or a function that
            makes one.
        symmetry: A `Symmetry`, a symmetry file or "auto". By default the network's, or else the built-in one.
        network: A name, as for `--network`, an `ActorCritic`, or a Linen module of your own.
        callback: Called after each evaluation as `callback(step, metrics)`. Each metric is (seeds,), as is `seed`.
        **settings: Named like the command's flags, as in `num_envs=8`. The others come from the preset.

    Returns:
        A `Result`. Its `metrics` have the shape (seeds, evaluations), `steps` (evaluations,) and `final_returns`
        (seeds,). Its `states` and its `best` have one row per seed.

    Raises:
        InputError: If a setting is wrong, or the folder is taken.
        RunError: If the symmetry fails its check or the check cannot tell, unless `approximate=True`.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result = train(folder, network="mlp", hidden=(), seeds=1, steps=128)  # doctest: +ELLIPSIS
        CartPole-v1, mlp: 1 × 128 steps on ...
        >>> result.steps.tolist(), result.metrics["eval_return"].shape
        ([0, 128], (1, 2))
    """
    require_callback(callback)
    given = as_settings(dict(settings), env, symmetry, network)
    return start_run(RunFolder(expand_home(out)), with_inherited(given), callback)


def resume(
    folder: str | Path,
    *,
    env: Any = None,
    symmetry: Symmetry | str | Path | None = None,
    network: nn.Module | str | None = None,
    callback: Callback | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Continue a run from its newest checkpoint, as `equijax train --resume FOLDER` does.

    Args:
        folder: A run folder. A finished run is left as it is, and gives its result again.
        env, symmetry, network: As for `train`. A folder cannot hold an environment or a module of your own that was
            given as an object, so pass those again.
        callback: As for `train`. It is called again for the evaluations that followed the checkpoint.
        **settings: `tensorboard`, `checkpoint_seconds`, `chunk_seeds` and `devices_per_seed` may change. Any other
            must have the run's own value.

    Returns:
        The `Result` of the whole run, with the shapes that `train` gives.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     first = train(folder, network="mlp", hidden=(), seeds=1, steps=128)  # doctest: +ELLIPSIS
        ...     again = resume(folder)
        CartPole-v1, mlp: ...
        >>> again.final_returns.tolist() == first.final_returns.tolist()
        True
    """
    require_callback(callback)
    run = RunFolder(expand_home(folder))
    config = saved_config(run, **as_settings(dict(settings), env, symmetry, network))
    return claim_and_train(run, config, is_new=False, callback=callback)


def start_run(folder: RunFolder, settings: dict[str, Any], callback: Callback | None = None) -> Result:
    """Train a new run. If its symmetry is to be discovered, that comes first, and the folder keeps what was found."""
    config, verdict = resolve(**settings), None
    if config.symmetry == AUTO:
        from equijax.experiments.auto_symmetry import discovered_symmetry  # late, because most runs discover nothing

        with hosts.together():
            folder.require_free()
            symmetry, verdict = discovered_symmetry(settings)
        config = resolve(**settings | {"symmetry": symmetry})
    return claim_and_train(folder, config, is_new=True, verdict=verdict, callback=callback)


def claim_and_train(
    folder: RunFolder, config: TrainConfig, is_new: bool, verdict: str | None = None, callback: Callback | None = None
) -> Result:
    """The first process claims the folder, and then all train in it."""
    with hosts.entered_by_first(claimed(folder, config, is_new)):
        return train_in(folder, config, verdict, callback)


def train_in(
    folder: RunFolder, config: TrainConfig, verdict: str | None = None, callback: Callback | None = None
) -> Result:
    """Start or continue the run in a folder that is claimed for it. A sweep passes the verdict that it already has."""
    console = plain_console(quiet=not hosts.is_first())
    seeds = np.arange(config.seed, config.seed + config.seeds, dtype=np.uint32)
    with hosts.together():
        folder.require_resumable()
        experiment = set_up(config)
        experiment.sharding(len(seeds))  # refuses devices that do not fit, before the check
        inherit = None if numbered(folder.checkpoints) else experiment.inheritance(seeds)  # likewise a parent
    verdict = hosts.on_first(_check_or_compare, folder, experiment, verdict, console)
    hosts.require_agreement(identity(config), "settings")
    logs: list[Log] = [] if folder.is_finished else [RunTables(folder, seeds)]
    if config.tensorboard or folder.has_event_files:  # or those of an earlier resume would fall behind
        from equijax.runs.events import EventFiles  # late, because most runs write none

        logs.append(EventFiles(folder, seeds))
    options = RunOptions(logs, callback, inherit, keep_best=True)
    result = train_with_checkpoints(experiment, seeds, {}, folder.checkpoints, console, options)
    hosts.on_first(_write_finished, folder, experiment, result)
    _summarize(result, verdict, console)
    console.print(f"Run folder: {folder.path}")
    return result


def recorded_verdict(folder: Path, task: TaskRecord, experiment: Experiment) -> str:
    """The symmetry's verdict in a run's or a batch's record. An environment that differs from the record is refused."""
    require_same_env(folder, task.environment, experiment.env_record)
    return task.symmetry_verdict or verdict_without_check(experiment.config, experiment.ppo.env) or "not recorded"


def _check_or_compare(folder: RunFolder, experiment: Experiment, verdict: str | None, console: Console) -> str:
    """Check a new run's symmetry and write its records, or compare an older run with them. Returns the verdict."""
    config, env = experiment.config, experiment.ppo.env
    recorded = recorded_verdict(folder.path, folder.task(), experiment)
    if folder.is_checked:
        require_same_network(folder.network_file, experiment.network_record)
        return recorded
    verdict = verdict or require_symmetry(config, experiment.symmetry, env, console)
    default_params = not config.env_params or (":" not in config.env and has_default_params(env))
    task = TaskRecord(verdict, experiment.env_record, default_params)
    folder.write_checked(identity(config), task, experiment.network_record)
    return verdict


def _write_finished(folder: RunFolder, experiment: Experiment, result: Result) -> None:
    if folder.is_finished:
        return
    RunTables(folder, result.seeds).rewrite(result)
    per_seed, best = experiment.sharding(len(result.seeds)).devices_of_a_seed.size, result.best
    summary = {
        "env_steps": int(result.steps[-1]) * len(result.seeds),
        "compile_seconds": result.compile_seconds,
        "train_seconds": result.train_seconds[-1],
        "parameter_count": _parameter_count(result),
        "seeds": result.seeds.tolist(),
        "final_returns": _with_nulls(result.final_returns),
        **({"best_steps": best.steps.tolist(), "best_returns": _with_nulls(best.returns)} if best else {}),
        "failed_seeds": result.failed_seeds,
        "versions": {name: metadata.version(name) for name in (*_LIBRARIES, *_simulators_in_use(experiment))},
        "devices": [device.device_kind for device in jax.devices()[: len(result.seeds) * per_seed]],
    }
    folder.write_finished(curve_picture(result.steps, result.metrics, experiment.title), summary)


def _with_nulls(returns: np.ndarray) -> list[float | None]:
    return [float(value) if np.isfinite(value) else None for value in returns]


def _simulators_in_use(experiment: Experiment) -> list[str]:
    """Their packages' names, which are not all those of their modules."""
    packages = {"gymnasium": "gymnasium", "envpool": "envpool", "mujoco": "mujoco", "mujoco_playground": "playground"}
    return [package for module, package in packages.items() if module in sys.modules and experiment.ppo.env.is_slow]


def _parameter_count(result: Result) -> int:
    return sum(leaf[0].size for leaf in jax.tree.leaves(result.states.params))


def _summarize(result: Result, verdict: str | None, console: Console) -> None:
    returns, seconds = result.final_returns, result.train_seconds[-1]
    table = Table(show_header=False)
    table.add_row("Final return, median", percentile_text(returns, 50))
    table.add_row("  quartiles", f"{percentile_text(returns, 25)} to {percentile_text(returns, 75)}")
    table.add_row("  worst seed", percentile_text(returns, 0))
    if result.best and len(result.steps) > 1:
        table.add_row("Best policy, median", percentile_text(result.best.returns, 50))
    table.add_row("Symmetry check", verdict)
    table.add_row("Parameters", f"{_parameter_count(result):,}")
    table.add_row("Compilation", f"{result.compile_seconds:.1f} s")
    table.add_row("Training", f"{seconds:.1f} s, {result.steps[-1] * len(returns) / seconds:,.0f} steps/s")
    console.print(table)
    if failed := result.failed_seeds:
        listed = ", ".join(map(str, failed[:10])) + (", …" if len(failed) > 10 else "")
        console.print(
            f"{len(failed)} of {len(returns)} seeds turned non-finite and are left out of the table and the curve: "
            f"{listed}. Try a lower --lr, and check the environment for NaN.",
            style="bold red",
        )
