"""Likelihoods, one class each."""

from ssanova.families.base import Derivatives, Family, Function, Response
from ssanova.families.bernoulli import Bernoulli, Binomial
from ssanova.families.bivariate import BivariateBernoulli
from ssanova.families.continuous import Gamma, Gaussian, InverseGaussian
from ssanova.families.correlated import CorrelatedBernoulli
from ssanova.families.counts import NegativeBinomial, Poisson
from ssanova.families.multinomial import Multinomial
from ssanova.families.ordinal import Ordinal
from ssanova.families.quantities import Quantity, Scale

__all__ = [
    "Bernoulli",
    "Binomial",
    "BivariateBernoulli",
    "CorrelatedBernoulli",
    "Derivatives",
    "Family",
    "Function",
    "Gamma",
    "Gaussian",
    "InverseGaussian",
    "Multinomial",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "Quantity",
    "Response",
    "Scale",
]
