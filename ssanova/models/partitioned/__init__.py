"""Bind a model to data that are not in memory.

A first pass picks `witnesses`: a few rows that show every level, class and extreme, from which the
usual code learns the codings and the family. A second sketches each covariate's distribution, for
knots and centring. From then on a partition is read as a small problem of its own.
"""

from ssanova.models.partitioned.survey import survey

__all__ = ["survey"]
