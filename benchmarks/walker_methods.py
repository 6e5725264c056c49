"""Every way to use the symmetry on Walker2d, with one set of settings, and the gaits that each ends with.

uv run benchmarks/walker_methods.py [--out DIR]

These are tuning seeds, since the preset's method was chosen from them. Started again, it continues where it stopped.
"""

import argparse
from pathlib import Path

import numpy as np
from common import finish, header, row, summary_of
from gaits import sampling, walker_gait

import equijax as ej

SHARED = (
    "--steps 307200 --num-envs 8 --rollout-steps 128 --epochs 10 --minibatches 4 --lr 0.0007 --critic-lr-scale 1 "
    "--gamma 0.995 --gae-lambda 0.9 --clip 0.25 --entropy-coef 0.005 --initial-std 0.6 --activation relu "
    "--no-recompute-advantages "
    "--seeds 4 --seed 2000 --eval-every 0 --eval-episodes 4 --final-eval-episodes 8"
)
_WALKER, _CLOCKED = "gymnasium/Walker2d-v5", "walker_variants:Clocked"
METHODS = {
    "plain": (_WALKER, "--network mlp --hidden 128 128"),
    "equivariant": (_WALKER, "--network equivariant --hidden 64 64"),
    "equivariant with a clock": (
        _CLOCKED,
        "--network equivariant --hidden 64 64 --symmetry walker_clock.toml --approximate",
    ),
    "relaxed, penalty 0.01": (_WALKER, "--network relaxed --hidden 64 64 --free-penalty 0.01"),
    "plain, augmented": (_WALKER, "--network mlp --hidden 128 128 --augment random"),
    "invariant critic": (_WALKER, "--network walker_variants:invariant_critic --hidden 64 64"),
    "relaxed, no penalty": (_WALKER, "--network relaxed --hidden 64 64 --free-penalty 0"),
}


def main(out: Path) -> None:
    header("method", "final returns", "median", "the legs' correlation, seed by seed", "steps", "m/s")
    for name, (env, flags) in METHODS.items():
        if not (folder := out / name.replace(",", "").replace(" ", "-")).joinpath("summary.json").exists():
            finish(folder, "--env", env, *SHARED.split(), *flags.split())
        summary = summary_of(folder)
        returns, seeds = zip(*sorted(zip(summary["final_returns"], summary["seeds"], strict=True)), strict=True)
        gaits = [walker_gait(env, sampling(ej.load_policy(folder, seed))) for seed in seeds]
        steps, speeds, correlations, _ = np.array([[*own.values()] for own in gaits]).T
        cells = "; ".join(f"{own:,.0f}" for own in returns), f"{np.median(returns):,.0f}"
        row(
            name, *cells, "; ".join(f"{own:.1f}" for own in correlations), f"{steps.mean():.0f}", f"{speeds.mean():.1f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs", "walker-methods"))
    main(parser.parse_args().out)
