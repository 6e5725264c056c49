import json

import numpy as np
import pytest
from PIL import Image

import equijax as ej
from commands import equijax
from equijax.analysis.comparison import read_curve
from equijax.analysis.statistics import interquartile_mean, steps_to
from equijax.cli import main


def folder_with(path, returns, finished=True):
    path.mkdir()
    (path / "config.toml").write_text('env = "CartPole-v1"')
    (path / "timing.csv").write_text("step,train_seconds\n100,1.0\n200,2.0\n")
    rows = [f"{seed},{100 * (n + 1)},{value}\n" for seed, own in enumerate(returns) for n, value in enumerate(own)]
    (path / "metrics.csv").write_text("seed,step,eval_return\n" + "".join(rows))
    if finished:
        (path / "summary.json").write_text('{"format_version": 2}')
    return path


def test_literal_statistics():
    assert interquartile_mean(np.array([-99, 0, 1, 2, 3, 4, 5, 99])).value == 2.5
    returns = np.array([[5, 0], [0, 5], [0, 0], [0, 9], [np.nan, np.nan]])
    assert steps_to(5, np.array([100, 200]), returns) == (200, 100, np.inf)
    assert f"{interquartile_mean(np.ones(1)):g}" == "1"


def test_an_interval_has_the_width_that_theory_gives():
    """For standard normal samples, the interquartile mean's standard error is 1.093 / √n."""
    _, low, high = interquartile_mean(np.random.default_rng(0).standard_normal(1600))
    assert high - low == pytest.approx(2 * 1.96 * 1.093 / 40, rel=0.12)


def test_the_command_prints_and_draws(tmp_path, capsys):
    fast, slow = (
        folder_with(tmp_path / "_fast $x^$", [[480, 500]] * 4),
        folder_with(tmp_path / "[slow]", [[9, 20], [9, "nan"]]),
    )
    assert main(["compare", str(fast), str(slow), "--out", str(tmp_path / "c.png")]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "steps to 475" in lines[0] and "100 (100 to 100)" in lines[1] and "500 (500 to 500)" in lines[1]
    assert all(part in lines[2] for part in ("[slow]", "2 (1 failed)", "never", "14.5 (9 to 20)"))
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("diverging", "steady"),
    [([500, 500, "nan", "nan"], [400, 400, 400, 400]), ([500, 500, 500, "nan"], [490, 495, 495, 500])],
)
def test_a_diverging_run_ranks_last(tmp_path, diverging, steady):
    folder_with(tmp_path / "diverging", [[500, final] for final in diverging])
    folder_with(tmp_path / "steady", [[400, final] for final in steady])
    lines = equijax("compare", "diverging", "steady", cwd=tmp_path).stdout.splitlines()
    assert [line.split()[0] for line in lines[1:3]] == ["steady", "diverging"]


def test_a_seed_that_diverges_has_not_reached_the_threshold():
    assert steps_to(5, np.array([100, 200]), np.array([[9, np.nan]] * 3)).value == np.inf


@pytest.mark.parametrize(
    ("recorded", "difference"), [(True, "params.max_steps_in_episode is 500 and 20"), (False, "episode=20")]
)
def test_runs_of_different_tasks_are_told_apart_and_lose_the_customary_threshold(tmp_path, recorded, difference):
    for name, limit in (("usual", 500), ("short", 20)):
        folder = folder_with(tmp_path / name, [[10, limit]] * 2)
        if limit != 500:
            (folder / "config.toml").write_text('env = "CartPole-v1"\nenv_params = ["max_steps_in_episode=20"]')
        record = {"environment": {"params": {"max_steps_in_episode": limit}}, "default_params": limit == 500}
        (folder / "run.json").write_text(
            json.dumps({"format_version": 3, **record} if recorded else {"format_version": 2})
        )
    both = equijax("compare", "usual", "short", cwd=tmp_path).stdout
    assert difference in both and "steps to 20 " in both
    alone = equijax("compare", "short", cwd=tmp_path).stdout
    assert "different" not in alone and "steps to 20 " in alone


def test_a_picture_replaces_only_an_unedited_picture_of_ours(tmp_path):
    folder_with(tmp_path / "run", [[1, 2]])
    picture, drawn = tmp_path / "comparison.png", []
    for threshold in (1, 2):
        assert equijax("compare", "run", "--threshold", threshold, cwd=tmp_path).returncode == 0
        drawn.append(picture.read_bytes())
    assert drawn[0] != drawn[1]
    with Image.open(picture) as image:
        image.verify()  # the chunks' checksums
    edited = drawn[0][:-100] + drawn[1][-100:]  # other pixels, under our comment
    for content in (b"", b"mine", edited):
        picture.write_bytes(content)
        done = equijax("compare", "run", "--out", picture, cwd=tmp_path)
        assert done.returncode == 2 and "Choose a new file" in done.stderr and picture.read_bytes() == content
    assert "comparison-2.png" in equijax("compare", "run", cwd=tmp_path).stdout and picture.read_bytes() == edited


def test_resaved_and_half_written_tables(tmp_path):
    folder = folder_with(tmp_path / "run", [[1, 2], [3, 4]], finished=False)
    header, *rows = (folder / "metrics.csv").read_text().splitlines()
    (folder / "metrics.csv").write_text("\r\n".join([header, *rows[::-1], "0,300,5", "1,30"]), "utf-8-sig", newline="")
    assert read_curve(folder).returns.tolist() == [[1, 2], [3, 4]]
    (folder / "metrics.csv").write_text("\n".join([header, *rows[1:], ""]))
    with pytest.raises(ej.InputError, match="lacks or repeats rows"):
        read_curve(folder)
    with pytest.raises(ej.InputError, match="holds no run"):
        read_curve(tmp_path)
