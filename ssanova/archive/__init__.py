"""Saved models: a versioned zip of JSON and arrays, which holds data and never code."""

from ssanova.archive.container import read, write
from ssanova.archive.objects import archived

__all__ = ["archived", "read", "write"]
