import csv
import subprocess
import sys

import numpy as np
import pytest
import torch

from benchmarks.quality.judges import frechet_distance, precision_and_recall, with_moments
from benchmarks.quality.lab import Plan, evaluate
from benchmarks.quality.measure import SMOKE, Result
from benchmarks.quality.methods import CFG, NO_LEAD, OURS, REPLAY, RIVALS, Method
from benchmarks.quality.reading import Runs, distance_at, error
from benchmarks.quality.rivals import AdaptiveGuidance, MamboG
from benchmarks.quality.subjects import SUBJECTS, Scenes
from benchmarks.tuning import converge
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


def test_points_made_from_moments_have_them():
    real = torch.randn(200, 5, generator=torch.manual_seed(0)).cumsum(1) + 3
    made = with_moments(real.mean(0), real.T.cov())
    torch.testing.assert_close((made.mean(0), made.T.cov()), (real.mean(0), real.T.cov()))


@pytest.mark.parametrize(("follows", "expected"), [(0.1, 40), (0.55, 50), (0.6, 60), (0.9, 60)])
def test_a_curves_distance_at_equal_following_is_its_lowest_there_or_beyond(follows, expected):
    assert distance_at(follows, np.array([0.2, 0.5, 0.6, 0.58]), np.array([55, 40, 60, 100])) == pytest.approx(
        expected, abs=0.3
    )


def test_the_gain_kept_is_counted_from_no_guidance():
    scores = {(CFG, 1.0): 0.2, (CFG, 4.0): 0.7, (OURS, 4.0): 0.65}
    runs = Runs([Result("demo", Method(*key), {"follows": [value] * 3}) for key, value in scores.items()], "demo")
    assert runs.kept(Method(OURS, 4.0)) == pytest.approx(0.9)


def test_a_collapsed_sample_has_precision_without_recall():
    real = torch.randn(300, 2, generator=torch.manual_seed(0))
    precision, recall = precision_and_recall(real, 0.05 * real)
    assert precision == 1
    assert recall < 0.1


def test_converging_ends_where_no_neighbour_is_better():
    grid = tuple(range(-9, 10))
    best = converge({"x": (grid, 0), "y": (grid, 0)}, lambda at: (at["x"] - 7) ** 2 + 0.3 * (at["y"] + at["x"]) ** 2)
    assert best == {"x": 7, "y": -7}


def test_the_jackknife_error_of_a_mean_is_its_standard_error():
    blocks = np.random.default_rng(0).normal(size=8)
    mean = [blocks.mean(), *(np.delete(blocks, left).mean() for left in range(8))]
    assert error(mean) == pytest.approx(blocks.std(ddof=1) / 8**0.5)


def test_mambo_g_scales_by_the_ratio_of_the_networks_outputs():
    x, positive, negative = (torch.full((1, 1, 2, 2), value) for value in (5.0, 1.5, 1.0))
    guided = MamboG().negative(x, 2.0, positive, negative).lerp(positive, 4.0)
    assert guided.mean().item() == pytest.approx(1 + 0.5 * (1 + 3 * np.exp(-8 * 0.5 / 4)))


def test_adaptive_guidance_stops_for_each_image_after_the_step_in_which_it_agrees():
    positive, rival = torch.tensor([[1.0, 0], [1, 0]]).view(2, 2, 1, 1), AdaptiveGuidance()
    negative = torch.tensor([[1, 0.1], [1, 0.2]]).view(2, 2, 1, 1)  # cosines of 0.995 and 0.981
    assert torch.equal(rival.negative(positive, 1.0, positive, negative), negative)
    assert torch.equal(rival.negative(positive, 1.0, positive, negative), torch.stack([positive[0], negative[1]]))
    assert (rival.unneeded, rival.wants_negative()) == (1, True)


@torch.inference_mode()
def test_the_scene_judge_finds_what_is_there_and_nothing_else():
    scenes, generator = Scenes(DEBIAN_FOLDER), torch.manual_seed(0)
    pictures, labels = scenes.real(200, generator, True)
    assert scenes.shows(pictures, labels).float().mean() > 0.99
    assert scenes.shows(pictures, labels.roll(1, 0)).float().mean() < 0.01
    assert sum(path.stat().st_size for path in (ROOT / "benchmarks" / "scenes").glob("*.safetensors")) < 4e6


def test_the_quality_benchmark_runs_and_reads_its_finished_runs_back(tmp_path, missing):
    if not DEBIAN_FOLDER.exists():
        missing("needs Debian's dataset-fashion-mnist")
    printed = smoke("benchmarks.quality", f"--output={tmp_path}")
    assert all(f"| {name} |" in printed for name in (OURS, CFG, NO_LEAD, REPLAY))
    assert (tmp_path / "trade-off.png").exists()
    with (tmp_path / "benchmarks.csv").open(encoding="utf-8") as file:
        rows = {(row["model"], row["method"]) for row in csv.DictReader(file)}
    assert rows >= {(subject, name) for subject in SUBJECTS for name in (OURS, *RIVALS)}
    before = sorted(tmp_path.iterdir())
    scores = evaluate(Plan(DEBIAN_FOLDER, tmp_path, **SMOKE), "photos", Method(CFG, 4.0), "usual")
    assert (scores["passes"], sorted(tmp_path.iterdir())) == (6, before)


def test_the_study_runs(tmp_path):
    assert smoke("benchmarks.study", f"--output={tmp_path}").count("| FBG, weak model |") == 1
    assert (tmp_path / "study.png").exists()


def test_the_speed_benchmark_runs():
    assert "| Feedback Guidance | 0.675 |" in smoke("benchmarks.speed")
