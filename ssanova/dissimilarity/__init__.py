"""Kernels and coordinates from dissimilarities."""

from ssanova.dissimilarity.rke import RKE
from ssanova.dissimilarity.rows import row_kernel

__all__ = ["RKE", "row_kernel"]
