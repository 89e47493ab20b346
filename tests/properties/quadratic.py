"""Random models with convex quadratic constraints, written for Pyomo and for cvxpy alike."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
from pyomo.gdp import Disjunction

import lbtool

FAMILIES = ("bernoulli", "gaussian", "poisson")


@dataclass
class Ellipsoid:
    """|factor z - centre|² + slopes · z ≤ limit, where z is θ and then one latent variable."""

    factor: np.ndarray
    centre: np.ndarray
    slopes: np.ndarray
    limit: float
    is_expanded: bool

    def for_pyomo(self, z):
        linear = self.slopes @ z
        if not self.is_expanded:
            return (
                sum((row @ z - c) ** 2 for row, c in zip(self.factor, self.centre, strict=True))
                + linear
                <= self.limit
            )
        square, cross = self.factor.T @ self.factor, 2 * self.centre @ self.factor
        return z @ (square @ z) - cross @ z + linear <= self.limit - self.centre @ self.centre

    def for_cvxpy(self, z):
        return cp.sum_squares(self.factor @ z - self.centre) + self.slopes @ z <= self.limit


def ellipsoid(rng, inside):
    width = len(inside)
    factor = [
        np.eye(width)[rng.random(width) < 0.8],
        np.diff(np.eye(width), axis=0),
        rng.integers(-2, 3, (rng.integers(1, width + 1), width)).astype(float),
    ][rng.integers(3)]
    factor = factor if factor.any() else np.eye(width)
    centre = factor @ (inside + rng.normal(0, 0.1, width)) * (rng.random() < 0.7)
    slopes = rng.normal(0, 0.3, width) * (rng.random(width) < 0.2)
    reached = np.sum((factor @ inside - centre) ** 2) + slopes @ inside
    room = rng.choice([0, 0.003, 0.03, 0.3])
    return Ellipsoid(factor, centre, slopes, reached + room, rng.random() < 0.3)


@dataclass
class Case:
    """Θ is where all of `always` hold, and one of `either` if there are any."""

    family: str
    theta: np.ndarray
    always: list
    either: list

    def structure(self):
        m = pyo.ConcreteModel()
        m.theta, m.latent = pyo.Var(range(len(self.theta))), pyo.Var()
        z, m.rules = np.array([*m.theta.values(), m.latent]), pyo.ConstraintList()
        for rule in self.always:
            m.rules.add(rule.for_pyomo(z))
        if self.either:
            m.either = Disjunction(expr=[[rule.for_pyomo(z)] for rule in self.either])
        return lbtool.Structure(m, self.family)

    def least_information(self, rates):
        """Over the λ under which another arm is at least as good as the best, by Clarabel."""
        theta, best, z = self.theta, self.theta.argmax(), cp.Variable(len(self.theta) + 1)
        means, least = z[:-1], np.inf
        terms, ends = cp.square(means - theta) / 2, []
        if self.family != "gaussian":
            terms, ends = cp.kl_div(theta, means), [means >= 0]
        if self.family == "bernoulli":
            terms, ends = terms + cp.kl_div(1 - theta, 1 - means), [*ends, means <= 1]
        for option in [[rule] for rule in self.either] or [[]]:
            rules = [rule.for_cvxpy(z) for rule in self.always + option]
            for rival in np.flatnonzero(theta < theta[best]):
                wins = [means[best] == theta[best], means[rival] >= theta[best]]
                problem = cp.Problem(cp.Minimize(rates @ terms), rules + ends + wins)
                least = min(least, problem.solve(cp.CLARABEL))
        return least


def random_case(rng, most=6):
    theta = rng.uniform(0.1, 0.8, rng.integers(3, most + 1))
    inside = np.append(theta, rng.normal(0.4, 0.1))
    always = [ellipsoid(rng, inside) for _ in range(rng.integers(1, 4))]
    others = (inside, inside + rng.normal(0, 0.1, len(inside)))
    either = [ellipsoid(rng, point) for point in others] if rng.random() < 0.3 else []
    return Case(str(rng.choice(FAMILIES)), theta, always, either)
