"""A convex quadratic as a sum of squares of affine forms, plus a linear part."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from lbtool.model.trees import Polynomial, Tree, polynomial, scaled, summands, total
from lbtool.tolerances import FLATNESS, ROUNDING


class Square(NamedTuple):
    """weight · (Σ slopes[column] z[column] + offset)², where the largest slope is ±1."""

    weight: float
    slopes: dict[int, float]
    offset: float


def _slopes(form: Polynomial) -> dict[int, float]:
    return {key[0]: slope for key, slope in form.items() if len(key) == 1 and slope}


def _square(weight: float, slopes: dict[int, float], offset: float) -> Square:
    size = max(map(abs, slopes.values()))
    return Square(weight * size**2, {j: a / size for j, a in slopes.items()}, offset / size)


def as_squares(tree: Tree) -> tuple[list[Square], dict[int, float]]:
    """The squares, and the slopes of the linear part. The constant is left out.

    Squares that the user wrote are kept, since they are sparser than any factorisation.
    """
    squares, rest = [], []
    for factor, term in summands(tree):
        is_square = term[0] in ("pow", "mul") and term[2] == (2 if term[0] == "pow" else term[1])
        form = polynomial(term[1], 1) if is_square and factor > 0 else None
        if form and (slopes := _slopes(form)):
            squares.append(_square(factor, slopes, form.get((), 0.0)))
        else:
            rest.append(scaled(factor, term))
    if (linear := polynomial(total(*rest), 1)) is None:
        return _factorised(polynomial(tree, 2) or {})
    return squares, _slopes(linear)


def _factorised(terms: Polynomial) -> tuple[list[Square], dict[int, float]]:
    """By Cholesky's method with pivots, which stops at the rank."""
    linear = _slopes(terms)
    used = np.array(
        sorted(key[0] for key, a in terms.items() if key[1:] == key[:1] != () and a > 0)
    )
    if not len(used):
        return [], linear
    position, matrix = {j: k for k, j in enumerate(used.tolist())}, np.zeros((len(used),) * 2)
    for key, coefficient in terms.items():
        if len(key) == 2 and key[0] in position and key[1] in position:
            matrix[position[key[0]], position[key[1]]] += coefficient / 2
    matrix += matrix.T
    roots = np.sqrt(matrix.diagonal())
    factor, order, rank, _ = dpstrf(matrix / np.outer(roots, roots), tol=FLATNESS)
    factor, used, roots = np.triu(factor)[:rank], used[order - 1].tolist(), roots[order - 1]
    factor = np.where(np.abs(factor) > ROUNDING / len(used), factor, 0) * roots
    # The squares take up all of the linear part that they can.
    slopes = np.array([linear.pop(j, 0.0) for j in used])
    offsets = solve_triangular(factor[:, :rank], slopes[:rank] / 2, trans="T")
    left = slopes - 2 * offsets @ factor
    is_left = np.abs(left) > ROUNDING * (np.abs(slopes) + 2 * np.abs(offsets) @ np.abs(factor))
    linear |= {used[k]: float(left[k]) for k in np.flatnonzero(is_left).tolist()}
    forms = ({used[k]: float(row[k]) for k in np.flatnonzero(row).tolist()} for row in factor)
    return [_square(1.0, *form) for form in zip(forms, offsets.tolist(), strict=True)], linear
