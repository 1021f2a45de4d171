"""A logistic regression on bins, which learns from the cases how far to smooth each attribute.

A number's points are a trend plus a random walk over its bins, and a level's are its own. Each of
these parts has a normal prior, whose variance is estimated by MacKay's evidence updates.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.special import expit, ndtri

from threeway_core.learning.additive.bins import FineBins

# The spread, in log-odds, that each part is expected to have before any case is seen.
_TREND, _WALK, _LEVELS, _EMPTY = 0.25, 0.15, 0.3, 0.5
_TRUST = 4.0  # in those spreads, as degrees of freedom
_MOST_STEPS, _SETTLED = 25, 1e-4
_CHUNK = 100_000  # cases, which bounds the memory of a step


@dataclass(frozen=True)
class AdditiveFit:
    """The log-odds of the average case, and what each bin of each attribute adds to it."""

    average: float
    points: list[Any]
    information: list[Any]  # how much each bin's cases say about its points


def fit_additive(attributes: Sequence[FineBins], good: Any, weights: Any) -> AdditiveFit:
    """The most probable points, by Newton's method."""
    parts = [list(_parts(bins, bins.totals(weights))) for bins in attributes]
    blocks = [np.hstack([basis for basis, _ in own]) for own in parts]
    basis = sparse.csr_array(sparse.block_diag([np.ones((1, 1)), *blocks]))
    widths = [1, *(columns.shape[1] for own in parts for columns, _ in own)]
    part_of = np.repeat(np.arange(len(widths)), widths)
    expected = np.array([10.0, *(spread for own in parts for _, spread in own)]) ** 2
    starts = np.cumsum([1, *(bins.size for bins in attributes)])
    design = _indicators(attributes, starts)
    rises = _required_rises(attributes, starts) @ basis

    def loss(coefficients: Any) -> float:
        odds = design @ (basis @ coefficients)
        penalty = coefficients**2 @ (1 / variances[part_of]) / 2
        return float(weights @ np.logaddexp(0, np.where(good, -odds, odds)) + penalty)

    variances, current = expected, np.zeros(len(part_of))
    current[0] = np.log(weights[good].sum() / weights[~good].sum())
    for _ in range(_MOST_STEPS):
        chance = expit(design @ (basis @ current))
        by_bin = _information(design, weights * np.maximum(chance * (1 - chance), 1e-9))
        hessian = basis.T @ (basis.T @ by_bin).T
        target = hessian @ current + basis.T @ (design.T @ (weights * (good - chance)))
        covariance = linalg.inv(hessian + np.diag(1 / variances[part_of]), assume_a="pos")
        step = _within(rises, covariance @ target, covariance) - current
        before = loss(current)
        while (after := loss(current + step)) > before and np.abs(step).max() > 1e-9:
            step /= 2
        current = current + step
        if before - after < _SETTLED * after:
            break
        freedom = np.bincount(part_of, 1 - np.diag(covariance) / variances[part_of])
        variances = (np.bincount(part_of, current**2) + _TRUST * expected) / (freedom + _TRUST)
    average, *points = np.split(basis @ current, starts[:-1])
    return AdditiveFit(float(average[0]), points, np.split(np.diag(by_bin), starts[:-1])[1:])


def _parts(bins: FineBins, masses: Any) -> Iterator[tuple[Any, float]]:
    """The columns and the expected spread of each part. Each column is 0 on the average case."""

    def centred(columns: Any) -> Any:
        padded = np.vstack([columns, np.zeros((bins.size - len(columns), columns.shape[1]))])
        return padded - masses @ padded / masses.sum()

    if bins.members is not None:
        yield centred(np.eye(bins.count)), _LEVELS
    else:
        shares = masses[: bins.count] / masses[: bins.count].sum()
        middles = np.clip(np.cumsum(shares) - shares / 2, 1e-6, 1 - 1e-6)
        yield centred(ndtri(middles)[:, None]), _TREND
        steps = np.tri(bins.count, bins.count - 1, -1)
        # Scaled so that the walk has the same spread however many steps it takes.
        yield centred((steps - shares @ steps) * np.sqrt(6 / bins.count)), _WALK
    if bins.has_empty:
        yield centred(np.eye(bins.size)[:, -1:]), _EMPTY


def _indicators(attributes: Sequence[FineBins], starts: Any) -> Any:
    """A row for each case, with a 1 for the intercept and for each bin that it is in."""
    codes = np.column_stack([np.zeros_like(attributes[0].codes), *(b.codes for b in attributes)])
    columns = (np.maximum(codes, 0) + np.r_[0, starts[:-1]]).ravel()
    rows = np.arange(len(codes) + 1) * codes.shape[1]
    return sparse.csr_array(((codes >= 0).ravel() * 1.0, columns, rows), (len(codes), starts[-1]))


def _information(design: Any, variances: Any) -> Any:
    total = np.zeros((design.shape[1],) * 2)
    for start in range(0, len(variances), _CHUNK):
        rows = design[start : start + _CHUNK]
        total += (rows.T @ (sparse.diags_array(variances[start : start + _CHUNK]) @ rows)).toarray()
    return total


def _required_rises(attributes: Sequence[FineBins], starts: Any) -> Any:
    """A row for each difference between neighbouring bins that must not be negative."""
    rows = [np.zeros((0, starts[-1]))]
    for bins, start in zip(attributes, starts, strict=False):
        if bins.direction:
            rows.append(bins.direction * np.diff(np.eye(bins.count, starts[-1], start), axis=0))
    return np.vstack(rows)


def _within(rises: Any, best: Any, covariance: Any) -> Any:
    """The most probable coefficients with no negative rise. The dual problem is least squares."""
    if not len(rises):
        return best
    root = linalg.cholesky(rises @ covariance @ rises.T + 1e-12 * np.eye(len(rises)), lower=True)
    pushes, _ = optimize.nnls(root.T, -linalg.solve_triangular(root, rises @ best, lower=True))
    return best + covariance @ (rises.T @ pushes)
