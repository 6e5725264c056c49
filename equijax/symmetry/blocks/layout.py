"""From a list of named blocks to the mirror of the features that they describe. The mirror is y → −y."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from equijax.errors import InputError, require_choice, require_integer
from equijax.symmetry.blocks.mirrors import Mirror, RobotMirror, in_a_grid, in_a_row, in_place

_SIGNS = {
    "scalar": (1,),
    "odd_scalar": (-1,),
    "vector": (1, -1, 1),
    "pseudovector": (-1, 1, -1),
    "quaternion": (1, -1, 1, -1),
    "quaternion_xyzw": (-1, 1, -1, 1),
    "planar_command": (1, -1, -1),
    "gait_clock": (-1, -1),  # the other leg leads half a period later
}
_REQUIRED = {
    "height_scan": {"x": 17, "y": 11, "fastest": '"y"'},
    "history": {"frames": 3, "by": '"frame"', "of": "[…]"},
}
"""The options that a block cannot do without, each with an example."""
_NAMES = (*_SIGNS, "joints", "actions", "feet", "gait_phase", *_REQUIRED)
_MOST_FEATURES = 2**20


class Layout:
    """Reads lists of blocks. A list that was read under a key can stand as a block in later ones."""

    def __init__(self, robot: RobotMirror) -> None:
        self._robot = robot
        self._of_key: dict[str, Mirror] = {}

    def read(self, key: str, blocks: Any) -> list[tuple[str, Mirror]]:
        """The name and the mirror of each block. One array has the key ""."""
        parts = []
        for number, block in enumerate(_listed(blocks), 1):
            try:
                parts.append((_name_of(block), self._block(block)))
            except InputError as error:
                raise InputError(f"Block {number} of {repr(key) if key else 'the list'}: {error}") from None
        if key:
            self._of_key[key] = in_a_row([mirror for _, mirror in parts])
        return parts

    def _block(self, block: Any) -> Mirror:
        name, options = _name_of(block), block if isinstance(block, Mapping) else {}
        require_choice("block", name, [*_NAMES, *self._of_key])
        required = _REQUIRED.get(name, {})
        for option in options:
            require_choice(
                f"option of {name}", option, ["block", "count", *required, *(["of"] if name == "feet" else [])]
            )
        if missing := [option for option in required if option not in options]:
            example = ", ".join(f"{option} = {value}" for option, value in required.items())
            raise InputError(f'{name} lacks {missing[0]}. Write it as in {{ block = "{name}", {example} }}.')
        return _repeated(self._once(name, options), options.get("count", 1), "count")

    def _once(self, name: str, options: Mapping[str, Any]) -> Mirror:
        match name:
            case "joints":
                if self._robot.joints is None:
                    raise InputError(
                        "The model has no hinges or slides. Remove it, or in [model] add joint_permutation."
                    )
                return self._robot.joints
            case "actions":
                return self._robot.actions
            case "feet":
                return in_a_grid(self._feet(), in_a_row(self._terms(options.get("of", "scalar"))))
            case "gait_phase":
                return in_a_row([self._feet(), self._feet()])
            case "height_scan":
                return _height_scan(options)
            case "history":
                require_choice("way to stack a history", options["by"], ("frame", "term"))
                terms = self._terms(options["of"])
                stacked = terms if options["by"] == "term" else [in_a_row(terms)]
                return in_a_row([_repeated(term, options["frames"], "frames") for term in stacked])
        return in_place(*_SIGNS[name]) if name in _SIGNS else self._of_key[name]

    def _terms(self, blocks: Any) -> list[Mirror]:
        return [self._block(block) for block in _listed([blocks] if isinstance(blocks, str | Mapping) else blocks)]

    def _feet(self) -> Mirror:
        if self._robot.feet is None:
            raise InputError(
                "It needs the order of the feet. Above the blocks, name their sites, bodies or geoms, as in feet = "
                '["left_foot", "right_foot"], or in a [model] table add foot_permutation.'
            )
        return self._robot.feet


def _listed(blocks: Any) -> list[Any]:
    if not (isinstance(blocks, list | tuple) and blocks):
        raise InputError(f'Expected a list of blocks, such as ["vector", "joints"], got {blocks!r}.')
    return list(blocks)


def _name_of(block: Any) -> str:
    name = block.get("block") if isinstance(block, Mapping) else block
    if not isinstance(name, str):
        raise InputError(f'Expected a name such as "vector", or {{ block = "scalar", count = 2 }}, got {block!r}.')
    return name


def _repeated(mirror: Mirror, times: Any, option: str) -> Mirror:
    times = require_integer(option, times, most=_MOST_FEATURES // mirror.size)
    return in_a_grid(Mirror(np.arange(times), np.ones(times, int)), mirror)


def _height_scan(options: Mapping[str, Any]) -> Mirror:
    require_choice("fastest axis", options["fastest"], ("x", "y"))
    along = _repeated(in_place(1), options["x"], "x")
    count = require_integer("y", options["y"], most=_MOST_FEATURES // along.size)
    across = Mirror(np.arange(count)[::-1], np.ones(count, int))
    return in_a_grid(along, across) if options["fastest"] == "y" else in_a_grid(across, along)
