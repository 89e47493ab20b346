"""The paper's results and some wrong guesses, written without any of lbtool's code."""

import numpy as np
from scipy.optimize import linprog, minimize
from scipy.sparse.csgraph import floyd_warshall
from scipy.special import rel_entr


def bernoulli(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def gaussian(p, q):
    return (p - q) ** 2 / 2


def exploring(arms_of, d=bernoulli):
    """Lai and Robbins's rates, on the arms that `arms_of(theta)` lists."""

    def rates(theta):
        arms = set(arms_of(theta)) - {theta.argmax()}
        return [1 / d(mean, theta.max()) if x in arms else 0 for x, mean in enumerate(theta)]

    return rates


def cost(rates):
    return lambda theta: (theta.max() - theta) @ rates(theta)


def every_arm(theta):
    return range(len(theta))


def neighbours(theta):
    return [theta.argmax() - 1, theta.argmax() + 1]


def modes_and_neighbours(theta):
    padded = np.r_[-np.inf, theta, -np.inf]
    modes = np.flatnonzero((theta > padded[:-2]) & (theta > padded[2:]))
    return [x + step for x in modes for step in (-1, 0, 1)]


def lipschitz(distances, shortest_paths=True):
    distances = floyd_warshall(distances) if shortest_paths else distances

    def rates(theta):
        gaps = theta.max() - theta
        rows = bernoulli(theta, np.maximum(theta, theta.max() - distances[gaps > 0]))
        scale = np.where(gaps > 0, rows.max(axis=0), 1)
        return linprog(gaps / scale, -rows / scale, -np.ones(len(rows))).x / scale

    return rates


def dueling(winner_only=False):
    def value(theta):
        wins = theta.reshape(2 * [round(len(theta) ** 0.5)])
        w = wins.min(axis=1).argmax()
        return sum(
            min(
                (wins[w, i] + wins[w, j] - 1) / 2 / bernoulli(wins[i, j], 0.5)
                for j in ([w] if winner_only else np.flatnonzero(wins[i] < 0.5))
            )
            for i in range(len(wins))
            if i != w
        )

    return value


def linear(features):
    """min Σ η Δ such that bᵀ H⁻¹ b ≤ Δ² / 2, with b the features orthogonal to the best arm's."""

    def rates(theta):
        others = np.flatnonzero(theta < theta.max())
        gaps = theta.max() - theta[others]
        b = features[others] @ np.linalg.svd(features[[theta.argmax()]])[2][1:].T

        def information(regrets):
            inverse = np.linalg.inv(b.T @ (b * (regrets / gaps)[:, None]))
            return gaps**2 / 2 / np.einsum("xi,ij,xj->x", b, inverse, b)

        even = np.ones(len(gaps)) / len(gaps)
        start = information(even)
        best = minimize(
            np.sum,
            even,
            method="SLSQP",
            bounds=[(1e-11, 1e3)] * len(gaps),
            constraints={"type": "ineq", "fun": lambda r: (information(r) - start.min()) / start},
            options={"ftol": 1e-14, "maxiter": 300},
        ).x
        result = np.zeros(len(theta))
        result[others] = best / gaps / information(best).min()
        return result

    return rates
