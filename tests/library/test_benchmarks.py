import subprocess
import sys

import numpy as np
import pytest
import torch

from benchmarks.quality.judges import frechet_distance, precision_and_recall
from benchmarks.quality.methods import KNOBS, Run
from benchmarks.tuning import Knob, tune
from devtools.environment import ROOT
from fbg.playground.fashion.data import DEBIAN_FOLDER


def smoke(module, *arguments):
    done = subprocess.run([sys.executable, "-m", module, "--smoke", *arguments], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode(errors="replace")


def test_frechet_distance_of_a_shifted_and_stretched_copy():
    real = torch.randn(500, 6, generator=torch.manual_seed(0))
    real -= real.mean(0)
    assert frechet_distance(real, 2 * real + 1) == pytest.approx(6 + real.var(0).sum().item(), rel=1e-4)


def test_a_collapsed_sample_has_precision_without_recall():
    real = torch.randn(300, 2, generator=torch.manual_seed(0))
    precision, recall = precision_and_recall(real, 0.05 * real)
    assert precision == 1
    assert recall < 0.1


def test_tuning_spends_its_trials_and_keeps_the_best():
    costs = []
    best = tune({"x": Knob(0, -4, 4)}, lambda values: costs.append(abs(values["x"] - 2)) or costs[-1], 30)
    assert len(costs) == 30
    assert abs(best["x"] - 2) == min(costs) < 0.3


@pytest.mark.parametrize("method", KNOBS)
def test_every_value_that_tuning_may_try_is_possible(method):
    for end in ("low", "high"):
        cfg, _ = Run(method, {name: getattr(knob, end) for name, knob in KNOBS[method].items()}).settings()
        assert np.isfinite(cfg)


def test_the_quality_benchmark_runs(tmp_path, missing):
    if not DEBIAN_FOLDER.exists():
        missing("needs Debian's dataset-fashion-mnist")
    assert "| portable FBG with LIG | ancestral, 4 |" in smoke("benchmarks.quality", f"--output={tmp_path}")
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_the_study_runs(tmp_path):
    assert smoke("benchmarks.study", f"--output={tmp_path}").count("| FBG, weak model |") == 4
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_the_speed_benchmark_runs():
    assert "| Apply FBG, end_percent 0.6 | 0.80 |" in smoke("benchmarks.speed")
