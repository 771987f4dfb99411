"""What the runs show beside CFG's on the same noise. A figure is its value, then its jackknife replicates."""

from collections.abc import Sequence

import numpy as np

from fbg.measure import Floats

from .measure import Result
from .methods import CFG, Method


def error(figure: Sequence[float] | Floats) -> float:
    replicates = np.array(figure[1:])
    return float(replicates.std() * (len(replicates) - 1) ** 0.5)


def distance_at(follows: float, curve_follows: Floats, curve_distances: Floats) -> float:
    """The lowest distance at which a curve follows this often; or that at its best following, if it never does."""
    along = np.linspace(0, len(curve_follows) - 1, 100 * (len(curve_follows) - 1) + 1)
    reached, distances = (np.interp(along, range(len(each)), each) for each in (curve_follows, curve_distances))
    return float(distances[reached >= min(follows, reached.max())].min())


class Runs:
    """One subject's results."""

    def __init__(self, results: list[Result], subject: str) -> None:
        self.subject, self.results = subject, [each for each in results if each.subject == subject]

    def figure(self, method: Method, name: str) -> Floats:
        return np.array(next(each.scores[name] for each in self.results if each.method == method))

    def curve(self, name: str, sampler: str = "euler") -> list[Method]:
        """A method's runs at 20 steps and the usual strength, by cfg, where its distance was measured."""
        methods = [each.method for each in self.results if {"distance", "follows"} <= each.scores.keys()]
        fitting = [
            m for m in methods if (m.name, m.sampler, m.steps) == (name, sampler, 20) and "strength" not in m.knobs
        ]
        return sorted(fitting, key=lambda method: method.cfg)

    def kept(self, method: Method) -> Floats:
        """The share that a method has of what CFG gains in following over no guidance, at the same cfg."""
        plain = method._replace(name=CFG, knobs={})
        own, whole, none = (self.figure(each, "follows") for each in (method, plain, plain._replace(cfg=1.0)))
        with np.errstate(divide="ignore", invalid="ignore"):  # a few pictures may show no gain
            return (own - none) / (whole - none)

    def distance_of(self, name: str, like: Method) -> Floats:
        """The named method's lowest distance where it follows as often as `like` does."""
        follows, distances = (
            np.array([self.figure(each, figure) for each in self.curve(name, like.sampler)]).T
            for figure in ("follows", "distance")
        )
        return np.array([*map(distance_at, self.figure(like, "follows"), follows, distances)])

    def best_of_cfg(self, sampler: str) -> Floats:
        return min((self.figure(each, "distance") for each in self.curve(CFG, sampler)), key=lambda figure: figure[0])
