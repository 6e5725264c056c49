"""From a symmetry to the tables and the text of a symmetry file."""

import json
import re
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

from equijax.algebra.images import ImageRep, channels_of
from equijax.algebra.representations import Rep
from equijax.algebra.symmetry import Symmetry
from equijax.spaces import ACTION_MASK, by_key

_WIDTH = 120


def table_of(symmetry: Symmetry, element: int) -> dict[str, Any]:
    """One element of the group, as a [[generator]] table. What it leaves unchanged is left out."""
    table = _entries_of("action", symmetry.action, element)
    for key, rep in by_key(symmetry.obs).items():
        if key != ACTION_MASK:
            plane = {"obs_plane": rep.plane.matrices[element].astype(int).tolist()} if isinstance(rep, ImageRep) else {}
            own = plane | _entries_of("obs", channels_of(rep), element)
            table = with_entries(table, key, own)
    return table


def entries_for(side: str, permutation: np.ndarray, signs: np.ndarray) -> dict[str, Any]:
    """The keys for "obs" or "action" that give `signs * x[permutation]`. The identity has none."""
    entries = {}
    if (permutation != np.arange(len(permutation))).any():
        entries[f"{side}_permutation"] = permutation.tolist()
    if (signs < 0).any():
        entries[f"{side}_signs"] = signs.astype(int).tolist()
    return entries


def entries_of_matrix(side: str, matrix: np.ndarray) -> dict[str, Any]:
    """Those keys for a signed permutation matrix."""
    return entries_for(side, np.abs(matrix).argmax(axis=1), matrix.sum(axis=1))


def with_entries(table: dict[str, Any], key: str, entries: dict[str, Any]) -> dict[str, Any]:
    """Add what a generator does to one key of the observation. One array has the key "", and no table of its own."""
    if not key:
        return entries | table
    return table | {key: entries} if entries else table


def file_text(tables: Iterable[dict[str, Any]], comments: Iterable[str] = ()) -> str:
    """The file, with the comments on top. tomli-w would put each number of a list on a line of its own."""
    lines = [f"# {line}" for text in comments for part in text.splitlines() for line in textwrap.wrap(part, _WIDTH - 2)]
    for table in tables:
        inner = {key: value for key, value in table.items() if isinstance(value, dict)}
        lines += ["", "[[generator]]", *(_line(key, table[key]) for key in table if key not in inner)]
        for key, own in inner.items():
            name = key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else json.dumps(key, ensure_ascii=False)
            lines += [f"[generator.{name}]", *(_line(*entry) for entry in own.items())]
    return "\n".join(lines).lstrip("\n") + "\n"


def _line(key: str, values: list[Any]) -> str:
    return textwrap.fill(f"{key} = {values}", _WIDTH, subsequent_indent="    ", break_on_hyphens=False)


def _entries_of(side: str, rep: Rep, element: int) -> dict[str, Any]:
    if not rep.steps:
        return {f"{side}_matrix": (rep.matrices[element].round(15) + 0).tolist()}
    moved = np.rint(rep.act(element, np.arange(1.0, rep.dim + 1))).astype(int)
    return entries_for(side, np.abs(moved) - 1, np.sign(moved))
