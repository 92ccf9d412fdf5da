"""Smooth each subspace that stands clear of the noise by a ridge of its own."""

from math import log
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.working import WorkingSet

_SWEEPS = 3
_RIDGES = 10.0 ** np.arange(1, -14, -0.1)[:, None]  # over a subspace's largest eigenvalue


class Smooth(NamedTuple):
    """A subspace's fit, and twice the log of its marginal likelihood over that of no fit."""

    coefficients: Floats
    ridge: float
    edf: float
    evidence: float


def score_variance(loss: Loss, deviance: float, edf: float) -> float:
    """Return the variance of a mean score, for each unit of its information."""
    if not loss.problem.family.has_scale:
        return 1 / loss.total
    return max(deviance, 1e-250) / max(loss.observations - edf, 1)


def least_evidence(loss: Loss, subspaces: int) -> float:
    """Return the evidence of a slope that the extended BIC would just admit among so many."""
    square = max(log(loss.observations) + 2 * log(max(subspaces, 1)), 2)  # of its z
    return square - 1 - log(square)


def backfit(
    work: WorkingSet, beta: Floats, score: Floats, loss: Loss, deviance: float, bar: float
) -> dict[int, Smooth]:
    """Refit in turn the groups whose evidence passes the `bar`, and return their fits.

    The loss is taken as the quadratic that has this `score` and `deviance` at `beta`.
    """
    hessian, starts = work.solver.hessian, work.solver.starts
    beta = beta.copy()
    score = score.copy()
    smooths = dict[int, Smooth]()
    spans = {int(g): slice(*starts[k : k + 2]) for k, g in enumerate(work.groups)}
    spectra = {group: np.linalg.eigh(hessian[own, own]) for group, own in spans.items()}
    least = 1e-12 * deviance
    for _ in range(_SWEEPS):
        for group, own in spans.items():
            edf = sum(each.edf for each in smooths.values())
            partial = score[own] + hessian[own, own] @ beta[own]
            found = _smooth(*spectra[group], partial, score_variance(loss, deviance, edf))
            if found.evidence > bar or group in smooths:
                change, smooths[group] = found.coefficients - beta[own], found
                pull = change @ hessian[own]
                deviance = max(deviance - float(change @ (2 * score[own] - pull[own])), least)
                beta[own], score = found.coefficients, score - pull
    return {group: each for group, each in smooths.items() if each.evidence > bar}


def _smooth(values: Floats, vectors: Floats, score: Floats, variance: float) -> Smooth:
    """Search all ridges, since a fast oscillation has a mode far from that of no fit."""
    values, score = values.clip(0), score @ vectors
    ridges = _RIDGES * max(values[-1], 1e-250)
    evidence = (score**2 / (values + ridges) / variance - np.log1p(values / ridges)).sum(axis=1)
    ridge = float(ridges[evidence.argmax(), 0])
    edf = float((values / (values + ridge)).sum())
    return Smooth(vectors @ (score / (values + ridge)), ridge, edf, float(evidence.max()))
