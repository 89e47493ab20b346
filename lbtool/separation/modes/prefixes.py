"""The nearest means with few modes on each prefix of a path, which rise towards the arm after it.

The nearest λ under any pattern of rises and falls is an isotonic regression. In an exponential
family it is therefore made of blocks of arms, each at its weighted mean, or at the top if it holds
a pinned arm. The programme's state is the last block, the modes so far, and whether that block is
*open*: higher than the one before, so that it is a mode unless the next is higher still.
"""

import math

import numpy as np

from lbtool.families.registry import term
from lbtool.numerics import Floats, Ints, Mask
from lbtool.numerics.jit import compiled, in_place
from lbtool.tolerances import OPEN_END

_CLOSED, _OPEN = 0, 1


@in_place
def _divergence(family: Floats, mean: float, step: float) -> float:
    """`family` is the kind and both ends. Rounding must not put a level at an end."""
    lowest, highest = (family[1] - mean) * (1 - OPEN_END), (family[2] - mean) * (1 - OPEN_END)
    return term(family[0], mean, min(max(step, lowest), highest))


@in_place
def _pool(
    family: Floats, theta: Floats, weights: Floats, pinned: Mask, top: float, blocks: Floats
) -> None:
    """Put the level of the block from i up to j at [0, j, i], and its information at [1, j, i].

    Moving a block from its mean costs its weight times that one divergence, so nothing cancels.
    """
    for i in range(len(theta)):
        level, mass, information, is_pinned = theta[i], 0.0, 0.0, False
        for j in range(i, len(theta)):
            if is_pinned and not pinned[j]:
                information += weights[j] * _divergence(family, theta[j], top - theta[j])
            elif pinned[j]:
                information += 0.0 if is_pinned else mass * _divergence(family, level, top - level)
                level, is_pinned = top, True
            else:
                kept, share = mass / (mass + weights[j]), weights[j] / (mass + weights[j])
                apart = theta[j] - level
                information += mass * _divergence(family, level, share * apart)
                information += weights[j] * _divergence(family, theta[j], -kept * apart)
                level = level + share * apart if share < kept else theta[j] - kept * apart
                mass += weights[j]
            blocks[0, j + 1, i], blocks[1, j + 1, i] = level, information


@in_place
def _extend(blocks: Floats, i: int, j: int, is_strict: bool, least: Floats, came: Ints) -> None:
    """Find the best state before the block from i up to j, for each state of its own."""
    modes = least.shape[2] // 2
    for state in range(2 * modes):
        least[j, i, state] = 0.0 if i == 0 and state >= modes else math.inf
    for h in range(i):
        price = 0 if is_strict and i - h > 1 else 1
        rises, falls = blocks[0, i, h] <= blocks[0, j, i], blocks[0, i, h] >= blocks[0, j, i]
        for k in range(modes):
            closed, opened = _CLOSED * modes + k, _OPEN * modes + k
            if rises:
                before = closed if least[i, h, closed] < least[i, h, opened] else opened
                if least[i, h, before] < least[j, i, opened]:
                    least[j, i, opened], came[j, i, opened] = (
                        least[i, h, before],
                        2 * modes * h + before,
                    )
            if falls:
                counted = least[i, h, opened - price] if k >= price else math.inf
                before = opened - price if counted < least[i, h, closed] else closed
                if least[i, h, before] < least[j, i, closed]:
                    least[j, i, closed], came[j, i, closed] = (
                        least[i, h, before],
                        2 * modes * h + before,
                    )
    for state in range(2 * modes):
        least[j, i, state] += blocks[1, j, i]


@compiled
def nearest_prefixes(
    family: Floats,
    theta: Floats,
    weights: Floats,
    pinned: Mask,
    top: float,
    modes: int,
    is_strict: bool,
) -> tuple[Floats, Floats]:
    """At [k, x]: the least information of the arms before x with at most k modes, and their means.

    All weights must be positive, and no mean above the top. Under the strict definition, a block of
    several arms is never a mode.
    """
    count = len(theta)
    blocks = np.empty((2, count + 1, count))
    least, came = np.empty((count, count, 2 * modes)), np.zeros((count, count, 2 * modes), np.int64)
    information, fits = np.zeros((modes, count)), np.zeros((modes, count, count))
    _pool(family, theta, weights, pinned, top, blocks)
    for x in range(1, count):
        for i in range(x):
            _extend(blocks, i, x, is_strict, least, came)
        for k in range(modes):
            information[k, x], last = math.inf, 0
            for i in range(x):
                for state in (_CLOSED * modes + k, _OPEN * modes + k):
                    if least[x, i, state] < information[k, x]:
                        information[k, x], last = least[x, i, state], 2 * modes * i + state
            j = x
            while j > 0:
                i, state = last // (2 * modes), last % (2 * modes)
                for arm in range(i, j):
                    fits[k, x, arm] = blocks[0, j, i]
                last, j = came[j, i, state], i
    return information, fits
