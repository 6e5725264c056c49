"""The symmetry that a command's settings declare, and the check on it."""

import inspect

from rich.console import Console

from equijax.algebra.images import ImageRep
from equijax.algebra.symmetry import Symmetry
from equijax.envs.environment import Environment
from equijax.envs.observations import observation_spec
from equijax.errors import CannotTellError, InputError, RunError
from equijax.experiments.config import EnvConfig, TrainConfig
from equijax.policies.config import PLAIN_KINDS
from equijax.runs.env_record import has_default_params
from equijax.spaces import by_key
from equijax.support.user_code import import_function
from equijax.symmetry.checker.report import Report
from equijax.symmetry.known import known_for, state_map_of, symmetry_of
from equijax.symmetry.symmetry_file import symmetry_in


def declared_symmetry(config: EnvConfig, env: Environment, full: bool = False) -> Symmetry | None:
    """The symmetry in the user's file, or else the built-in one, which is its whole group only if `full`."""
    if config.symmetry:
        return symmetry_in(config.symmetry_file.tables, env, config.symmetry)
    if (known := known_for(config.env)) is None:
        return None
    symmetry = symmetry_of(config.env, full=full)
    if known.blocks and (ours := {key: rep.dim for key, rep in by_key(symmetry.obs).items()}) != (
        theirs := observation_spec(env).features()
    ):
        if isinstance(config, TrainConfig) and not uses_symmetry(config):
            return None
        before, now = (", ".join(f"{key} {own[key]}" for key in sorted(own)) for own in (ours, theirs))
        raise InputError(
            f"The built-in symmetry of {config.env} is for observations with {before}, and these have {now}. Leave "
            "out the --env-params that change them, or give --symmetry auto or a file of blocks."
        )
    return symmetry


def check_declared(config: EnvConfig, symmetry: Symmetry | None, env: Environment, seed: int = 0) -> Report:
    """Check what `declared_symmetry` gave, with the user's state map or else the built-in one."""
    from equijax.symmetry.check import check_symmetry  # late, because most runs need no check

    if symmetry is None:
        raise InputError(
            f"No symmetry is known for {config.env}. Find one with equijax discover, or give --symmetry FILE.toml."
        )
    state_map = import_function(config.state_map) if config.state_map else state_map_of(config.env, symmetry)
    return check_symmetry(env, None, symmetry, state_map=state_map, seed=seed)


def caveat_of(config: EnvConfig) -> str | None:
    """A sentence, if the symmetry is one of ours that is only approximate."""
    known = None if config.symmetry else known_for(config.env)
    return f"The symmetry of {config.env} is approximate: {known.caveat}." if known and known.caveat else None


def uses_symmetry(config: TrainConfig) -> bool:
    """Whether the symmetry has any effect on what is learned."""
    if config.augment != "off" or config.mirror_loss > 0:
        return True
    if config.has_factory:
        return "symmetry" in inspect.signature(import_function(config.network)).parameters
    return config.network not in PLAIN_KINDS


def verdict_without_check(config: TrainConfig, env: Environment) -> str | None:
    """What a run records of its symmetry, or None if only a check can say."""
    if not (config.symmetry or config.state_map):
        if not known_for(config.env) or not uses_symmetry(config):
            return "not used"
        if caveat_of(config):  # it would fail with any parameters, so a check says nothing about these
            return "built in, approximate"
        if not config.env_params or has_default_params(env):
            return "built in"
    return "not checked" if config.approximate else None


def require_symmetry(config: TrainConfig, symmetry: Symmetry | None, env: Environment, console: Console) -> str:
    """Before training: check the symmetry if it needs that, and return the verdict. Only "pass" and "nearly" go on."""
    if uses_symmetry(config) and (caveat := caveat_of(config)):
        console.print(caveat)
    if config.symmetry and symmetry and isinstance(image := symmetry.obs, ImageRep):
        console.print(
            f"Reading images as {image.shape[0]} × {image.shape[1]} pixels of {image.channels.dim} channel(s)."
        )
    if verdict := verdict_without_check(config, env):
        return verdict
    report = check_declared(config, symmetry, env)
    subject = f"{config.env} with {' '.join(config.env_params)}" if config.env_params else "The environment"
    if report.verdict == "fail":
        remedy = "Correct the file" if config.symmetry else "Train a plain network, such as --network mlp"
        raise RunError(
            f"{subject} does not have this symmetry.\n{report}\n"
            f"{remedy}, or start the run with --approximate if the symmetry is meant to hold only roughly."
        )
    if report.verdict == "cannot tell":
        raise CannotTellError(
            f"The check cannot tell whether the symmetry holds, so nothing was trained.\n{report}\n"
            "Do as the report says, or start the run with --approximate to train on the symmetry unchecked."
        )
    if report.verdict == "nearly":
        console.print("The symmetry nearly holds, because the model is slightly lopsided. Training goes on with it.")
        for finding in report.findings:
            console.print(str(finding), markup=False, highlight=False, soft_wrap=True)
    else:
        console.print("The symmetry passes its check.")
    return report.verdict
