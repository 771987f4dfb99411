import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fbg import Automatic, Guidance, Guide, Interval, NoiseLevels, Portable, Published, SettingError, WeakGuide

LEVELS = {"flow": NoiseLevels.flow(3.0), "edm": NoiseLevels.edm()}
pis, bases = st.floats(0.334, 0.99999), st.floats(1, 12)
portables = st.builds(
    Portable, st.just(0) | st.floats(1e-3, 100), bases, st.floats(0.01, 1), pis, st.floats(1e-4, 10), st.floats(1, 3),
    st.booleans(), st.floats(0.01, 1),
)  # fmt: skip
automatics = st.builds(
    Automatic, st.just(0) | st.floats(1e-3, 100), bases, st.floats(0.01, 1), pis, st.floats(1, 3), st.booleans(),
    st.floats(0.01, 1), st.booleans(),
)  # fmt: skip
papers = st.builds(Published, pis, st.floats(0, 0.999), st.floats(0.001, 1), bases)
intervals = st.none() | st.builds(Interval, st.just("percent"), st.floats(0, 0.49), st.floats(0.5, 1))
times = st.lists(st.just(1.0) | st.floats(1e-4, 1), min_size=2, max_size=12)
schedules = (times | times.map(lambda values: sorted(values, reverse=True))).map(lambda values: [*values, 0.0])
gap_lists = st.lists(st.just(0.0) | st.floats(1e-4, 100), min_size=12, max_size=12)
kinds, cfgs = st.sampled_from(list(LEVELS)), st.floats(1, 30)


def scales(guidance, cfg, kind, schedule, gaps):
    schedule = [time * (1 if kind == "flow" else 80) for time in schedule]
    guide = Guide(lambda x, _: 0 * x, lambda x, _: 0 * x - gap, schedule, LEVELS[kind], cfg, guidance)
    x = torch.ones(2, 3)
    for time, gap in zip(schedule[:-1], gaps, strict=False):  # noqa: B007
        x = (x + guide(x, time)) / 2
    return guide.finish(x).scales


@given(st.builds(Guidance, automatics | portables | papers | st.none(), intervals), cfgs, kinds, schedules, gap_lists)
def test_the_scale_is_finite_and_between_one_and_cfg(guidance, cfg, kind, schedule, gaps):
    result = scales(guidance, cfg, kind, schedule, gaps)
    assert result.shape == (len(schedule) - 1, 2)
    assert ((result >= 1) & (result <= cfg + 1e-9)).all()


@given(
    st.builds(Guidance, portables, intervals), cfgs, kinds, schedules, gap_lists, st.integers(0, 10), st.floats(1e-3, 9)
)
def test_a_larger_gap_never_raises_the_next_scale(guidance, cfg, kind, schedule, gaps, step, more):
    step %= len(schedule) - 2
    larger = [gap + more * (index == step) for index, gap in enumerate(gaps)]
    before, after = (scales(guidance, cfg, kind, schedule, each) for each in (gaps, larger))
    np.testing.assert_array_equal(after[: step + 1], before[: step + 1])
    assert (after[step + 1] <= before[step + 1]).all()


@given(st.floats(0.001, 0.999), st.floats(0.3, 12))
def test_percent_inverts_a_shifted_flow(percent, shift):
    level = NoiseLevels.flow(shift).at(shift * (1 - percent) / (1 + (shift - 1) * (1 - percent)))
    assert level.percent == pytest.approx(percent, abs=2e-5)
    assert level.sigma == pytest.approx(shift * (1 - percent) / percent)


def test_half_precision_on_a_video_does_not_overflow():
    x = torch.zeros(1, 16, 21, 60, 104, dtype=torch.float16)
    guide = Guide(lambda x, _: x + 300, lambda x, _: x, [2.0, 0.0], LEVELS["edm"], 4.0)
    assert guide(x, 2.0).dtype == torch.float16
    assert guide.finish(x).gaps[0, 0] == pytest.approx(150, rel=1e-5)


def test_a_trial_call_keeps_the_published_scale_and_adds_no_row():
    guide = Guide(lambda x, _: x + 1, lambda x, _: x, [2.0, 1.0, 0.0], LEVELS["edm"], 9.0, Guidance(Published()))
    x = torch.zeros(1, 4)
    assert torch.equal(guide(x, 2.0), guide(x, 1.0, trial=True))
    guide(x, 1.0)
    assert len(guide.finish(x).scales) == 2


def test_weak_settings_need_a_weak_denoiser():
    with pytest.raises(SettingError, match="both or neither"):
        Guide(torch.mul, torch.mul, [1.0, 0.0], LEVELS["edm"], 2.0, Guidance(weak=WeakGuide()))


@pytest.mark.parametrize("churn", [1.05, 3.0])
def test_each_churned_call_is_a_step(churn):
    sigmas, x = [8.0, 4.0, 2.0, 1.0, 0.5, 0.0], torch.zeros(1, 4)
    guide = Guide(lambda x, _: x + 0.01, lambda x, _: x, sigmas, LEVELS["edm"], 4.0, Guidance(Portable()))
    for sigma in sigmas[:-1]:
        guide(x, churn * sigma)
    assert guide.finish(x).gaps[:, 0] == pytest.approx(0.01 / churn / np.array(sigmas[:-1]))


def test_gradients_and_extra_arguments_pass_through():
    x = torch.ones(2, 3, requires_grad=True)
    guide = Guide(lambda x, _, gain: gain * x, lambda x, _, gain: x, [2.0, 0.0], LEVELS["edm"], 4.0, Guidance())
    guide(x, torch.full((2,), 2.0), gain=3).sum().backward()
    assert x.grad.unique().tolist() == [1 + 4 * (3 - 1)]
