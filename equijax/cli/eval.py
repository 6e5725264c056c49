"""equijax eval."""

from dataclasses import dataclass, field
from pathlib import Path

from equijax.cli.common import DONE
from equijax.cli.parsing import POSITIONAL, SEVERAL_VALUES, CommonFlags
from equijax.cli.startup import start_jax
from equijax.errors import InputError, require_integer
from equijax.support.files import expand_home, require_free


@dataclass(frozen=True)
class Flags(CommonFlags):
    """Evaluate a run's policies on fresh episodes, also under other parameters, and write a GIF of one episode."""

    run: Path = field(metadata=POSITIONAL)
    """The run folder."""
    seed: int | None = None
    """Play this seed alone. By default all play, and the GIF shows the first."""
    best: bool = False
    """Play each seed's best evaluated policy, not its last."""
    env_params: tuple[str, ...] = field(default=(), metadata=SEVERAL_VALUES)
    """Changes to the run's parameters, as name=value. With several values, as in gravity=5,10,20, every combination is
    played, and a table is written in place of the GIF."""
    episodes: int | None = None
    """How many episodes each seed plays. By default 128, which on a slow simulator the seeds share."""
    greedy: bool = False
    """Take the most likely action, not a sample. Where actions tie, that breaks the symmetry."""
    out: Path | None = None
    """A new .csv file for the table. With several values it is by default robustness.csv in the run folder."""
    gif: Path | None = None
    """Where the GIF goes; by default into the run folder. It replaces no file but a picture that equijax drew."""
    draw: bool = True
    """Whether to write the GIF."""


def run(flags: Flags) -> int:
    if flags.episodes is not None:
        require_integer("episodes", flags.episodes, most=10**6)
    params = _values_in(flags.env_params)
    is_single = all(len(values) == 1 for values in params.values())
    if flags.gif and not flags.draw:
        raise InputError("--gif asks for a drawing, and --no-draw for none. Leave one of them out.")
    if flags.gif and not is_single:
        raise InputError("A GIF shows one episode, so with --gif give each parameter one value.")
    table, gif = _new_file("--out", flags.out, ".csv"), _new_file("--gif", flags.gif, ".gif")
    start_jax()
    from equijax.envs.animation import draw_without_display
    from equijax.experiments.evaluation import Evaluation
    from equijax.experiments.watching import draw, report

    if draws := flags.draw and is_single:
        draw_without_display()
    seeds, which = None if flags.seed is None else [flags.seed], "best" if flags.best else "last"
    evaluation = Evaluation(expand_home(flags.run), seeds, params, flags.episodes, which, flags.greedy)  # type: ignore[arg-type]
    report(evaluation, which, table)
    if draws:
        draw(evaluation, which, gif)
    return DONE


def _values_in(overrides: tuple[str, ...]) -> dict[str, list[str]]:
    """Each parameter's values, from its repeated name or from between commas. A list in brackets is one value."""
    params: dict[str, list[str]] = {}
    for override in overrides:
        name, _, text = (part.strip() for part in override.partition("="))
        if not (name and text.strip(",")):
            raise InputError(f"Cannot use {override!r}. Write name=value, or with no spaces name=1,2,3.")
        values = [text] if text.startswith(("[", "(")) else text.split(",")
        params[name] = list(dict.fromkeys([*params.get(name, ()), *filter(None, map(str.strip, values))]))
    return params


def _new_file(flag: str, path: Path | None, suffix: str) -> Path | None:
    if path is None:
        return None
    if path.suffix.lower() != suffix:
        raise InputError(f"{flag} must end in {suffix}, got {path}.")
    require_free(path := expand_home(path))
    return path
