"""Find oscillations in the residuals that are too fast for a curve's features."""

from collections.abc import Mapping
from math import ceil

import numpy as np
from scipy.fft import dct
from scipy.special import chdtri

from ssanova.arrays import Floats
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Step
from ssanova.kernels import Spline
from ssanova.selection.columns import MOST_STRETCH, Columns

_BINS = 256
_BAND = 4  # frequencies that are tested together
_LEVEL = 1e-3  # over all the bands of all the curves


def with_ripples(
    stretch: Mapping[str, int], columns: Columns, step: Step, loss: Loss
) -> dict[str, int]:
    """Give each curve enough features for the frequency that stands out in the residuals."""
    curves = [term for term in columns.design.terms if _is_curve(term.term.marginals)]
    if not curves:
        return dict(stretch)
    functions = columns.functions(step, loss.problem.rows)
    score = loss.derivatives(loss.predictors(step.free, functions)).score
    residuals = (loss.feeding.penalised.T @ score)[0] * loss.problem.precision
    more = dict(stretch)
    bar = chdtri(_BAND, _LEVEL * _BAND / _BINS / len(curves))
    for curve in curves:
        sums, sizes = _binned(loss.problem.encoded[curve.term.variables[0]], residuals, loss)
        powers = dct(sums, norm="ortho") ** 2 / max(sizes.mean(), 1e-300)
        bands = powers.reshape(-1, _BAND).sum(axis=1)
        rank = len(curve.blocks[-1].variances)
        needed = 2 * _BAND * (bands.argmax() + 1)
        if bands.max() > bar and rank < min(needed, curve.blocks[-1].subspace.dimension):
            now = stretch.get(label := curve.term.label, 1)
            more[label] = max(more.get(label, 1), min(ceil(now * needed / rank), MOST_STRETCH))
    return more


def _is_curve(marginals: tuple[object, ...]) -> bool:
    return len(marginals) == 1 and isinstance(marginals[0], Spline)


def _binned(x: Floats, residuals: Floats, loss: Loss) -> tuple[Floats, Floats]:
    """Return each bin's sum of residuals and its variance, both for one observation."""
    bins = ((x - x.min()) * ((_BINS - 1e-6) / np.ptp(x))).astype(np.intp)
    weighted = loss.frequency * residuals
    counts, sums, squares = (
        np.bincount(bins, each, _BINS) for each in (loss.frequency, weighted, weighted * residuals)
    )
    return sums / np.sqrt(counts.clip(1e-300)), squares / counts.clip(1e-300)
