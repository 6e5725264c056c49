"""Run folders that earlier commits wrote, one for each format version. Never write these again."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

import equijax as ej
from commands import equijax
from equijax.analysis.comparison import read_curve
from equijax.experiments.config import read_settings, resolve

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def opened(tmp_path):
    def opened(name):
        shutil.unpack_archive(FIXTURES / f"{name}.tar.gz", tmp_path, filter="data")
        return tmp_path / name

    return opened


def test_version_1_gives_the_outputs_that_it_gave(opened):
    folder, obs = opened("format-1"), np.float32([0.1, 0, -0.1, 0.3])
    policy = ej.load_policy(folder, 1)
    np.testing.assert_allclose([*policy(obs).probs, policy.value(obs)], [0.52139854, 0.4786015, 7.9190316], rtol=1e-5)
    assert read_curve(folder).returns.shape == (2, 2)
    assert equijax("eval", folder, "--seed", 1, "--episodes", 4).returncode == 0
    assert "kept only the last" in equijax("eval", folder, "--best").stderr
    assert "train_return" not in ej.load_metrics(folder)
    child = ej.train(folder / "child", init_from=folder, lr=0.0, steps=1)
    np.testing.assert_array_equal(
        *(
            jax.tree.leaves(own)[0]
            for own in (jax.tree.map(lambda x: x[1], child.states.params), policy.variables["params"])
        )
    )
    with Image.open(folder / "episode-seed1.gif") as gif:
        assert gif.n_frames > 5 and len(gif.convert("RGB").getcolors(2**16)) > 5
    with pytest.raises(ej.InputError, match="is finished"):
        ej.resume(folder)


def test_version_2_gives_the_outputs_that_it_gave_and_resumes(opened):
    """Catch with a convolution and a symmetry file, stopped halfway."""
    folder, obs = opened("format-2"), np.eye(10, 5, dtype=np.float32)
    policy = ej.load_policy(folder, 1)
    np.testing.assert_allclose(
        [*policy(obs).probs, policy.value(obs)], [0.3274737, 0.3507053, 0.3218211, -0.5459419], rtol=1e-4
    )
    before = read_curve(folder).returns
    (folder / "curve.png").write_text("the user's own")
    result = ej.resume(folder, checkpoint_seconds=1000)
    assert (folder / "curve.png").read_text() == "the user's own" and (folder / "curve-2.png").exists()
    assert json.loads((folder / "summary.json").read_text())["format_version"] == 2
    assert result.steps[-1] == 2048 and 0 < before.shape[1] < len(result.steps)
    np.testing.assert_allclose(result.metrics["eval_return"][:, :1], before[:, :1])
    lengths = result.metrics["train_length"]
    assert (
        np.isnan(lengths[:, 0]).all()
        and set(lengths[np.isfinite(lengths)]) <= {9}
        and result.best.steps.min() > result.steps[0]
    )


def test_an_older_config_file_takes_no_newer_setting_from_a_preset(opened):
    config = resolve(
        **read_settings(opened("format-1") / "config.toml") | {"env": "Pendulum-v1", "network": "equivariant"}
    )
    assert resolve(env="Pendulum-v1").recompute_advantages and not config.recompute_advantages
    assert config.early_evaluations == 0


def test_version_3_gives_the_outputs_that_it_gave_and_resumes(opened):
    """A dict with an image and a mask, and a memory, stopped early."""
    folder = opened("format-3")
    obs = {"state": [2.0, 1.0], "map": np.eye(2, 7), "privileged_state": [-1.0], "action_mask": [True, True, False]}
    policy = ej.load_policy(folder, 1)
    distribution, memory = jax.jit(lambda: policy(obs, policy.initial_memory()))()
    np.testing.assert_allclose(distribution.probs, [0.5000261, 0.499974, 0], atol=1e-6)
    np.testing.assert_allclose(policy.value(obs, memory), -3.538053, rtol=1e-4)
    result = ej.resume(folder, checkpoint_seconds=1000)
    assert result.steps[-1] == 2048 and result.metrics["eval_return"][:, 0].tolist() == [-17.75, -19.875]


def test_version_4_gives_the_values_that_it_gave_and_resumes(opened):
    """Pendulum with event files, stopped halfway. The best policy of seed 1 is not its last."""
    folder = opened("format-4")
    values = [ej.load_policy(folder, 1, which).value(np.float32([0.6, 0.8, -1])) for which in ("best", "last")]
    np.testing.assert_allclose(values, [-116.28376, -192.47734], rtol=1e-4)
    result = ej.resume(folder)
    assert result.metrics["train_length"][:, -1].tolist() == [200, 200] and np.isfinite(result.best.returns).all()
