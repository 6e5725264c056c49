"""The table in docs/export.md is run as it is written, so that it alone must suffice to read a file."""

import itertools
import json
import re
from pathlib import Path

import jax
import numpy as np
import pytest
import scipy.special
from gymnax.environments.spaces import Box, Discrete
from safetensors import safe_open

import equijax as ej
from examples import C2, SIGN, SWAP, normal, random_variables

PAGE = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")
STEPS = re.findall(r"^\|[^|]+\| (?:`([^`]+)`|always) \| `([^`]+ = [^`]+)` \|$", PAGE, re.MULTILINE)


def follow_the_table(path, obs, noise):
    with safe_open(path, "np") as file:
        settings, arrays = json.loads(file.metadata()["policy"]), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118

    def has(name):
        return any(own == name or own.startswith(f"{name}.") for own in arrays)

    def dense(name, x):
        return x @ arrays[f"{name}.kernel"] + arrays[f"{name}.bias"]

    def tower(name, x):
        for layer in itertools.takewhile(has, (f"{name}.hidden_{number}" for number in itertools.count())):
            x = getattr(np, settings["activation"])(dense(layer, x))
        return x

    names = settings | arrays | {"has": has, "dense": dense, "tower": tower, "obs": obs, "noise": noise}
    names |= {name: getattr(np, name) for name in ("reshape", "clip", "tanh", "exp")} | {"arrays": arrays}
    names |= {
        "softmax": scipy.special.softmax,
        "softplus": scipy.special.softplus,
        "one_hot": lambda i, n: np.eye(n)[i],
    }
    for condition, formula in STEPS:
        if eval(condition or "True", names):
            code = re.sub(r"(dense|tower)\(([\w.]+)", r'\1("\2"', formula)
            exec(re.sub(r'(?<!["\w.])([a-z_]+\.[a-z_]+)', r'arrays["\1"]', code), names)
    return names


GAUSSIANS = [
    {"mean": mean, "std": std, "squash": squash}
    for mean, std, squash in itertools.product(["linear", "tanh"], ["parameter", "state", "softplus"], [False, True])
]


@pytest.mark.parametrize("options", [*GAUSSIANS, {"trunk": "shared"}, {"kind": "mlp", "obs_classes": 3}], ids=str)
def test_the_table_gives_the_policys_outputs(tmp_path, options):
    space = Box(0.0, 1.0, (3,)) if "std" in options else Discrete(3)
    network = ej.ActorCritic(ej.Symmetry(SWAP + SIGN, SWAP + ej.trivial(C2)), space, hidden=(2,), **options)
    obs, noise = np.array(2) if network.obs_classes else normal(3), normal(3, seed=2) / 2
    variables = random_variables(network, obs, scale=0.5)
    moments = {"samples": np.float32(9), "mean": np.float32([1, 1, 0]), "variance": np.float32([4, 4, 1e-3])}
    policy = ej.Policy(network, network.actions, variables | {"statistics": {"normalizer": moments}}, 2.0, obs.shape)
    ej.export_weights(tmp_path / "policy.safetensors", policy)

    @jax.jit
    def outputs():
        distribution, value = policy(obs), policy.value(obs)
        if isinstance(space, Discrete):
            return {"value": value, "probs": distribution.probs}
        mu, sigma = distribution.mean(), distribution.stddev()
        return {"value": value, "mu": mu, "sigma": sigma, "action": network.actions(mu + sigma * noise)}

    followed = follow_the_table(tmp_path / "policy.safetensors", obs, noise)
    for name, expected in outputs().items():
        np.testing.assert_allclose(followed[name], expected, atol=1e-5, err_msg=name)
