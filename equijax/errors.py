"""The errors that users see, and the checks that several floors share."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real


class InputError(ValueError):
    """Input that equijax cannot use. The message names the cause and the remedy.

    Example:
        >>> import equijax as ej
        >>> ej.cyclic(0)
        Traceback (most recent call last):
        equijax.errors.InputError: The order of a cyclic group must be a whole number of at least 1, got 0.
    """


class RunError(RuntimeError):
    """A run that cannot go on, though its input was valid. The message names the cause and the remedy.

    Example:
        >>> import equijax as ej
        >>> def train_or_explain(folder):
        ...     try:
        ...         return ej.train(folder, env="Acrobot-v1", env_params=["available_torque=[0,1,2]"])
        ...     except ej.RunError as error:  # here, because the symmetry fails its check
        ...         print(error)
    """


class CannotTellError(RunError):
    """A run that stopped because the checker could neither confirm nor refute its symmetry."""


def require_integer(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """Return `value` as an int, or refuse it unless it is a whole number in the range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} must be at most {most:,}, got {int(value):,}.")
    return int(value)


def require_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Refuse `value` unless it is one of `choices`, and suggest the nearest one."""
    choices = list(choices)
    if value not in choices:
        by_lower_case = {choice.lower(): choice for choice in choices}
        nearest = difflib.get_close_matches(str(value).lower(), by_lower_case, n=1)
        guess = f"Did you mean {by_lower_case[nearest[0]]!r}? " if nearest else ""
        raise InputError(f"Unknown {name} {value!r}. {guess}Choose from: {', '.join(choices)}.")


def require_number(name: str, value: object, least: float, most: float = math.inf, *, strict: bool = False) -> None:
    """Refuse `value` unless it is a finite number in the range, which leaves out `least` if `strict`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and least <= number <= most) or (strict and number == least):
        bounds = f"{'above' if strict else 'of at least'} {least:g}" + (f" and at most {most:g}" * (most < math.inf))
        raise InputError(f"{name} must be a finite number {bounds}, got {value!r}.")


def require_bool(name: str, value: object) -> None:
    """Refuse anything but True and False, since the text "false" would count as true."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, got {value!r}.")
