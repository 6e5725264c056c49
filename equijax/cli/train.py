"""equijax train."""

import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from equijax.cli.common import DONE, FAILED, JobFlags, resumable
from equijax.cli.parsing import flag_name, parse
from equijax.cli.startup import start_jax
from equijax.experiments.config import SETTINGS, TrainConfig, read_settings, resolve
from equijax.runs.settings import claimed, saved_config
from equijax.support.files import expand_home


@dataclass(frozen=True, kw_only=True)
class Flags(JobFlags, TrainConfig):
    """Train many seeds with PPO and write a run folder.

    Settings come from the preset for the environment and network, then --config, then flags. The defaults
    shown are CartPole's. The paper's --env_id, --fcs and --gain_type stand for --env, --hidden and --init.
    """

    def __post_init__(self) -> None:
        """Flags are checked only once they are merged with the preset and the file."""


def run(arguments: Sequence[str]) -> int:
    flags, settings = _parse(arguments)
    earlier = flags.folder_to_resume("config.toml")
    config = saved_config(earlier, **settings) if earlier else resolve(**settings)
    folder = earlier or flags.new_folder(f"{config.env}-{config.network}")
    new = None if earlier else config
    with resumable("train", folder, "config.toml"), contextlib.ExitStack() as stack:
        if not flags.several_hosts:  # before the slow imports, so that even a run killed during them can be resumed
            stack.enter_context(claimed(folder, new))
        start_jax(flags)
        from equijax.experiments.training import holding, train_in

        if flags.several_hosts:
            stack.enter_context(holding(folder, new))
        result = train_in(folder, config)
    return FAILED if len(result.failed_seeds) == config.seeds else DONE


def _parse(arguments: Sequence[str]) -> tuple[Flags, dict[str, Any]]:
    """The flags, and the settings that the user gave by flag or in a file."""
    following = zip(arguments, [*arguments[1:], "--"], strict=False)
    arguments = [f"{word}=all" if word == "--augment" and after[:2] == "--" else word for word, after in following]
    flags = parse("train", Flags, arguments, default=Flags(**dataclasses.asdict(resolve())))
    given = {flag_name(word) for word in arguments if word[:2] == "--"}
    settings = read_settings(expand_home(flags.config)) if flags.config else {}
    overrides = {name: getattr(flags, name) for name in SETTINGS if name in given}
    if flags.env_params and isinstance(settings.get("env_params"), list):  # they add to the file's, and come last
        overrides["env_params"] = (*settings["env_params"], *flags.env_params)
    if overrides.get("algorithm") == "a2c":  # a PPO run's file may serve as the base
        overrides = {"epochs": 1, "minibatches": 1} | overrides
    return flags, settings | overrides
