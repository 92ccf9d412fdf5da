"""Kernels and coordinates from dissimilarities."""

from ssanova.dissimilarity.results import RKEResults
from ssanova.dissimilarity.rke import RKE
from ssanova.dissimilarity.rows import row_kernel
from ssanova.models.storage import register

register(RKE, RKEResults)

__all__ = ["RKE", "row_kernel"]
