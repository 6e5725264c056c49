import ast
from pathlib import Path

import equijax
from equijax.runs import layout

NAMES = [value for name, value in vars(layout).items() if name.isupper() and value not in ("best", "tensorboard")]
"""Those two are also the names of a policy and of a setting."""


def names_in(path):
    """The run folder's names in a file's code. Docstrings do not count, and neither do plain words in sentences."""
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = [str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return {name for name in NAMES for text in texts if name in (text if "." in name else text.split("/"))}


def test_no_file_outside_runs_names_a_file_of_a_run_or_a_sweep():
    found = {path: names_in(path) for path in Path(equijax.__file__).parent.rglob("*.py")}
    assert found[Path(layout.__file__)] >= {"config.toml", "checkpoint", "sweep.json"}
    assert {path: names for path, names in found.items() if names and path.parent.name != "runs"} == {}
