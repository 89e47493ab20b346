"""The structures that the speed and scale benchmarks share, each with a seeded θ."""

import itertools

import networkx as nx
import numpy as np
import pyomo.environ as pyo

import lbtool
from lbtool import catalog


def concave(count):
    position = np.linspace(0, 1, count)
    return catalog.concave(count), 0.8 - 1.5 * (position - 0.413) ** 2


def budget(count):
    theta = np.random.default_rng(0).uniform(0.05, 0.5, count)
    return _with_rule(theta, lambda means: sum(means) <= theta.sum() + 0.05)


def _with_rule(theta, rule, family="bernoulli"):
    model = pyo.ConcreteModel()
    model.theta = pyo.Var(range(len(theta)), bounds=(0, 1))
    model.rule = pyo.Constraint(expr=rule(list(model.theta.values())))
    return lbtool.Structure(model, family), theta


def _scattered(count):
    return np.random.default_rng(0).uniform(0.1, 0.7, count)


def _wave(count):
    return 0.5 + 0.3 * np.sin(np.linspace(0, 5, count))


def exponential_budget(count):
    theta = _scattered(count)
    return _with_rule(theta, lambda means: sum(means) <= theta.sum() + 0.05, "exponential")


def ball(count):
    theta = _scattered(count)
    return _with_rule(theta, lambda means: sum(t**2 for t in means) <= theta @ theta + 0.05)


def smoothness(count):
    theta = _wave(count)
    limit = 1.5 * np.sum(np.diff(theta) ** 2)
    return _with_rule(theta, lambda m: sum((a - b) ** 2 for a, b in itertools.pairwise(m)) <= limit)


def total_variation(count):
    theta = _wave(count)
    limit = 1.05 * np.sum(np.abs(np.diff(theta)))
    return _with_rule(theta, lambda m: sum(abs(a - b) for a, b in itertools.pairwise(m)) <= limit)


def copeland(count):
    """Lower numbers mostly win, with upsets."""
    i, j = np.indices((count, count))
    lead = np.where((3 * i + 5 * j) % 7 == 0, -1, 1) * (i < j) * (0.04 + 0.3 * (j - i) / count)
    return catalog.copeland(count), (0.5 + lead - lead.T).ravel()


def peaks(count, modes, strict):
    """As in Réveillard and Combes's public solver: one mode at the far end, the others near."""
    places, best = [*range(0, 2 * modes - 2, 2), count - 1], 2 * (modes > 2)
    theta = sum((1 + (x == best)) * np.exp(-abs(np.arange(count) - x) / 2) for x in places)
    theta[places] += theta.max()
    return catalog.multimodal(count, modes, "gaussian", strict=strict), theta


def unimodal(count):
    return catalog.unimodal(count), 0.8 - 1.1 * np.abs(np.linspace(0, 1, count) - 0.413)


def unimodal_grid(side):
    graph = nx.grid_2d_graph(side, side)
    distance = np.hypot(*(np.array(graph) / side - (0.413, 0.581)).T)
    return catalog.unimodal(graph), 0.9 - distance


def top(size, count):
    subsets = list(itertools.combinations(range(count), size))
    return catalog.semi_bandit(subsets), np.random.default_rng(0).uniform(0.1, 0.9, count)


def random_subsets(arms):
    rng = np.random.default_rng(0)
    subsets = set()
    while len(subsets) < arms:
        subsets.add(tuple(sorted(rng.choice(40, 5, replace=False).tolist())))
    return catalog.semi_bandit(sorted(subsets), items=40), rng.uniform(0.1, 0.9, 40)


def features(count, dimension):
    """Arms uniform on the sphere, and a parameter for them."""
    rng = np.random.default_rng(0)
    arms = rng.normal(size=(count, dimension))
    return arms / np.linalg.norm(arms, axis=1, keepdims=True), rng.normal(size=dimension)


def linear(count, dimension):
    arms, phi = features(count, dimension)
    return catalog.linear(arms), arms @ phi


def logistic(count, dimension):
    arms, phi = features(count, dimension)
    return catalog.logistic(arms, 5), 1 / (1 + np.exp(-arms @ phi))


def rank_one(side):
    u, v = np.random.default_rng(0).uniform(0.2, 0.9, (2, side))
    return catalog.rank_one(side, side), np.outer(u, v).ravel()


def lipschitz(count):
    position = np.sort(np.random.default_rng(0).uniform(size=count))
    theta = 0.5 + 0.2 * np.sin(7 * position) + 0.1 * np.sin(13 * position)
    return catalog.lipschitz(3 * np.abs(position[:, None] - position)), theta


def dueling(count):
    rng = np.random.default_rng(0)
    strength = rng.normal(size=count)
    noise = np.triu(rng.normal(0, 0.3, (count, count)), 1)
    noise[strength.argmax()] = noise[:, strength.argmax()] = 0
    logit = strength[:, None] - strength + noise - noise.T
    return catalog.dueling(count), (1 / (1 + np.exp(-logit))).ravel()


def two_modes(count):
    profile = [1, 2, 3, 2, 1, 0.5, 1.5, 2.5, 1]
    theta = np.interp(np.linspace(0, 8, count), range(9), profile)
    return catalog.multimodal(count, 2, "gaussian"), theta


def sparse(count, nonzero):
    theta = np.zeros(count)
    theta[:nonzero] = np.random.default_rng(0).uniform(0.2, 1, nonzero)
    return catalog.sparse(count, nonzero, "gaussian"), theta
