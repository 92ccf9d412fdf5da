"""Likelihoods, one class each."""

from ssanova.families.base import Derivatives, Family, Function, Quantity, Scale
from ssanova.families.bernoulli import Bernoulli
from ssanova.families.gaussian import Gaussian

__all__ = ["Bernoulli", "Derivatives", "Family", "Function", "Gaussian", "Quantity", "Scale"]
