"""equijax train."""

import contextlib
from dataclasses import dataclass
from typing import Any

from equijax.cli.common import DONE, FAILED, JobFlags, resumable
from equijax.cli.startup import start_jax
from equijax.errors import InputError
from equijax.experiments.config import AUTO, fixed_by_algorithm, read_settings, resolve
from equijax.experiments.identity import claimed, saved_config, with_inherited
from equijax.runs.run_folder import RunFolder
from equijax.support.files import expand_home
from equijax.support.user_code import import_function


@dataclass(frozen=True, kw_only=True)
class Flags(JobFlags):
    """Train many seeds with PPO and write a run folder.

    Settings come from the preset for the environment and network, then --config, then flags. The defaults
    shown serve environments without a preset. The paper's --env_id, --fcs and --gain_type stand for --env, --hidden
    and --init.
    """

    callback: str | None = None
    """module:function, which is called with (step, metrics) after each evaluation, to feed a tracker of your own."""


def run(flags: Flags) -> int:
    if flags.settings.get("init_from") == "":  # as from a shell variable that is not set
        raise InputError("--init-from is empty. Give a run folder, or leave the flag out.")
    settings, earlier = settings_of(flags), flags.folder_to_resume(RunFolder)
    settings = settings if earlier else with_inherited(settings)
    config = saved_config(earlier, **settings) if earlier else resolve(**settings)
    folder, is_new = earlier or RunFolder(flags.new_folder(f"{config.env}-{config.network}")), earlier is None
    # A lone process claims its folder before the slow imports, so that even a run killed during them can be resumed.
    claims_early = not flags.several_hosts and config.symmetry != AUTO
    with resumable("train", folder), claimed(folder, config, is_new) if claims_early else contextlib.nullcontext():
        start_jax(flags)
        from equijax.experiments.training import claim_and_train, start_run, train_in
        from equijax.runner.loop import require_callback

        require_callback(callback := import_function(flags.callback) if flags.callback else None)
        if claims_early:
            result = train_in(folder, config, callback=callback)
        elif is_new:
            result = start_run(folder, settings, callback)
        else:
            result = claim_and_train(folder, config, is_new, callback=callback)
    return FAILED if len(result.failed_seeds) == config.seeds else DONE


def settings_of(flags: Flags) -> dict[str, Any]:
    """The settings in the config file, under those that were given as flags."""
    from_file = read_settings(expand_home(flags.config)) if flags.config else {}
    # An algorithm that is given as a flag overrides the file, so that a PPO run's file can serve as the base.
    settings = from_file | fixed_by_algorithm(flags.settings) | flags.settings
    if flags.settings.get("env_params") and isinstance(from_file.get("env_params"), list):
        settings["env_params"] = (*from_file["env_params"], *flags.settings["env_params"])
    return settings
