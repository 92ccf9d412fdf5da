"""Join the bare numbers of a wide formula into a few factors, each a space of `Lines`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from ssanova.design.sample import Sample
from ssanova.formula.factors import Factor
from ssanova.formula.parser import Formula

LINES = "\0lines"  # a keyword that no formula can spell

_FEWEST = 3
_MOST_NUMBERS = 200_000  # in one bundle, which keeps its working copies small


def bundled(formula: Formula, sample: Sample) -> Formula:
    """Join neighbouring terms that are each a column of numbers, used by no other term."""
    size = _MOST_NUMBERS // len(sample.index)
    factors = [factor for term in formula.terms for factor in term]
    uses = Counter(n for f in factors for each in (*f.arguments, f.by) if each for n in each.names)

    def is_line(term: tuple[Factor, ...]) -> bool:
        name = len(term) == 1 and not term[0].keyword and term[0].arguments[0].column
        return bool(name and uses[name] == 1 and isinstance(sample.columns.get(name), np.ndarray))

    def joined() -> Iterator[tuple[Factor, ...]]:
        for lines, run in groupby(formula.terms, is_line):
            terms = list(run)
            if not lines or min(size, len(terms)) < _FEWEST:
                yield from terms
                continue
            for start in range(0, len(terms), size):
                yield (
                    Factor(LINES, tuple(t[0].arguments[0] for t in terms[start : start + size])),
                )

    return replace(formula, terms=tuple(joined()))
