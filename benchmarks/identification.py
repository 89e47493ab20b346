"""T* at scale and against a conic dual, and the errors and the samples of Track-and-Stop."""

import argparse
import math
import statistics

import numpy as np

import lbtool
from benchmarks import instances
from benchmarks.solve_speed import oracles, timed
from lbtool import BestArm, TrackAndStop, catalog

DELTA, SMALL_DELTAS = 0.1, (1e-10, 1e-40, 1e-100)
LARGE_SEEDS, SMALL_SEEDS = 9, 21


def unrelated(count, rng):
    return lambda: catalog.classical(count), rng.uniform(0.1, 0.9, count), oracles.Piece


def lipschitz(count, rng):
    places = rng.uniform(size=(count, 2))
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    theta = 0.9 - 0.6 * np.linalg.norm(places - rng.uniform(size=2), axis=1)
    return lambda: catalog.lipschitz(distances), theta, lambda: oracles.lipschitz_piece(distances)


def linear(count, rng):
    features = rng.normal(size=(count, 10))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    theta = features @ rng.normal(size=10)
    return lambda: catalog.linear(features), theta, lambda: oracles.linear_piece(features)


SIZES = {
    "unrelated": (unrelated, 1000),
    "Lipschitz, in the plane": (lipschitz, 200),
    "linear, d = 10": (linear, 500),
}


def closed(structure, theta):
    bound = structure.lower_bound(theta, question=BestArm())
    if bound.status != "converged":
        raise ArithmeticError(bound.reason)
    return bound.value


def conic_dual(theta, piece, family):
    """Where Clarabel stops short of full accuracy, it is charged its time so far."""
    try:
        return oracles.characteristic_time(theta, [piece], family, ("best",))
    except ArithmeticError:
        return None


def speed():
    print("| Structure | Arms | Slowest | At 20 arms | Conic dual | Ratio |")
    print("|---|---|---|---|---|---|")
    for name, (draw, count) in SIZES.items():
        large, small = [], []
        for rng in map(np.random.default_rng, range(LARGE_SEEDS)):
            build, theta, _ = draw(count, rng)
            building, structure = timed(build)
            large.append(building + timed(closed, structure, theta)[0])
        for rng in map(np.random.default_rng, range(SMALL_SEEDS)):
            build, theta, piece = draw(20, rng)
            own, value = timed(closed, structure := build(), theta)
            baseline, true = timed(conic_dual, theta, piece(), structure.family.name)
            if true is not None and not math.isclose(value, true, rel_tol=1e-3):
                raise ArithmeticError(f"lbtool has {value}, and the conic dual {true}")
            small.append((own, baseline))
        own, baseline = map(statistics.median, zip(*small, strict=True))
        cells = f"{1e3 * own:.1f} ms | {1e3 * baseline:.0f} ms | {baseline / own:.0f}×"
        print(f"| {name} | {count:,} | {max(large):.1f} s | {cells} |", flush=True)


def models():
    yield "unrelated, 4 Bernoulli arms", catalog.classical(4), [0.6, 0.45, 0.4, 0.3]
    features, phi = instances.features(8, 3)
    yield "linear, 8 arms, d = 3", catalog.linear(features), features @ phi
    yield "unimodal, 5 Bernoulli arms", catalog.unimodal(5), [0.2, 0.45, 0.7, 0.5, 0.3]


def mean_samples(result):
    counts = result.samples
    return f"{counts.mean():,.0f} ± {counts.std() / len(counts) ** 0.5:.0f}"


def samples(trials, workers):
    print("| Model | T* | Heuristic: samples | errors | Proved: samples | errors | Slope / T* |")
    print("|---|---|---|---|---|---|---|")
    for name, structure, theta in models():

        def run(delta, threshold, count, seed, structure=structure, theta=theta):
            policy = TrackAndStop(BestArm(), delta, threshold)
            return lbtool.identify(
                structure, theta, policy, trials=count, seed=seed, workers=workers
            )

        results = [run(DELTA, threshold, trials, 0) for threshold in ("heuristic", "proved")]
        cells = [f"{mean_samples(one)} | {one.error_rate:.3f}" for one in results]
        far = [run(d, "heuristic", max(trials // 25, 2), k + 1) for k, d in enumerate(SMALL_DELTAS)]
        means = [one.samples.mean() for one in (results[0], *far)]
        slope = np.polyfit(-np.log([DELTA, *SMALL_DELTAS]), means, 1)[0] / far[0].bound
        print(f"| {name} | {far[0].bound:.4g} | {' | '.join(cells)} | {slope:.2f} |", flush=True)


def main(trials=50, workers=1):
    speed()
    print()
    samples(trials, workers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=1)
    main(**vars(parser.parse_args()))
