"""Find collinear terms, and precondition designs whose cross-products lose too many digits."""

from collections.abc import Iterator
from math import prod

import numpy as np
from scipy.linalg import solve_triangular

from ssanova.arrays import Floats, Indices, Mask, cells_of
from ssanova.design.coordinates import DenseCoordinates
from ssanova.design.design import Design
from ssanova.design.terms import Term
from ssanova.design.variables import Encoded, rows_of
from ssanova.errors import DataError
from ssanova.fitting.factorisation import Factorisation, upper_factor
from ssanova.fitting.layout import Conditioner, Layout
from ssanova.fitting.problem import ByRow, Problem, on
from ssanova.fitting.quadratic import Quadratic
from ssanova.fitting.solution import Solution
from ssanova.kernels import Contrasts

_FRAGILE = 1e-7  # share of a column's sum of squares that the other columns leave
_DEPENDENT = 1e-9  # the same for its length
_NEARLY = 1e-3  # replaces _FRAGILE for a column whose rounding exceeds its block's least diagonal
_ROUNDING = 1e-14  # of a column's sum of squares
_MOST_INFLATION = 1e11  # of a coefficient's variance by collinearity


def fragile_designs(layout: Layout, quadratic: Quadratic) -> list[Design]:
    """Return the designs in which the free columns all but reproduce some column."""
    dense, information = layout.dense, quadratic.information
    pairs = dict(zip(layout.designs, dense.spans, strict=True)).items()
    information = information if dense.anchor is None else information - dense.anchor
    return [d for d, s in pairs if _is_fragile(d.kept, information[s, s], dense.free[s])]


def _is_fragile(design: Design, information: Floats, free: Mask) -> bool:
    diagonal, cross = information.diagonal(), information[free]
    try:
        factorisation = Factorisation(cross[:, free], np.zeros(len(cross)))
    except np.linalg.LinAlgError:
        return True
    remaining, others = diagonal.copy(), cross[:, ~free]
    remaining[~free] -= (others * factorisation.solve(others)).sum(axis=0) if others.size else 0
    remaining[free] = factorisation.pivots
    least = np.full(len(diagonal), _FRAGILE)
    for block in (each for each in design.blocks if each.subspace.penalised):
        own = diagonal[block.columns]
        remaining[block.columns] += own.min()  # the penalty adds at least about this much
        # Beside a far outlier, the rounding of the first features can swamp that penalty.
        least[block.columns] = np.where(_ROUNDING * own > own.min(), _NEARLY, _FRAGILE)
    return bool((remaining < least * diagonal).any())


def needs_conditioning(solution: Solution) -> bool:
    """Tell whether the penalty is so slight that the other columns all but reproduce a free one."""
    layout = solution.layout
    inverse = solution.factorisation.inverse_diagonal[layout.kept]
    inflation = (solution.quadratic.information.diagonal() * inverse)[layout.dense.free]
    return bool(inflation.max(initial=0) > _MOST_INFLATION)


def condition(design: Design, problem: Problem) -> Conditioner:
    """Make the free columns orthonormal, and project them out of the penalised ones.

    Each block is then turned to its principal axes, which leaves its penalty as it is. A sum of
    features that was nearly a polynomial becomes one small column, and no longer a cancellation.
    """
    penalised, triangle = design.penalised, _triangle(design, problem)
    kept = _independent(triangle, np.flatnonzero(~penalised))
    dropped = np.setdiff1d(np.flatnonzero(~penalised), kept)
    orthonormal, factor = np.linalg.qr(triangle[:, kept])
    residual = np.eye(design.size)
    residual[kept] -= solve_triangular(factor, orthonormal.T @ triangle)
    if len(dropped):
        _refuse_collinearity(design, problem, triangle, ~penalised)
    transform = residual * penalised
    transform[np.ix_(kept, kept)] = solve_triangular(factor, np.eye(len(kept)))
    for columns in (block.columns for block in design.blocks if block.subspace.penalised):
        axes = np.linalg.svd(triangle @ transform[:, columns])[2]
        transform[:, columns] = transform[:, columns] @ axes.T
    return Conditioner(transform, residual[:, dropped])


def loses_rank(design: Design, problem: Problem, rows: ByRow) -> bool:
    """Tell whether the free columns have a lower rank on these rows than on all."""
    free = np.flatnonzero(~design.penalised)
    whole = _triangle(design, problem)
    part = _triangle(design, problem, rows)
    return len(_independent(part, free)) < len(_independent(whole, free))


def _triangle(design: Design, problem: Problem, chosen: ByRow = 1.0) -> Floats:
    """Return R of the design's QR factorisation, which keeps the digits that R'R loses."""
    coordinates = DenseCoordinates(design)
    size = max(coordinates.block_rows, 4 * design.size)

    def stack(upper: Floats, lower: Floats) -> Floats:
        return upper_factor(np.vstack([upper, lower]))

    def of_part(part: Problem) -> Floats:
        triangle = np.zeros((0, design.size))
        roots = np.sqrt(part.precision * part.frequency) * on(chosen, part)
        for start in range(0, part.rows, size):
            span = slice(start, start + size)
            encoded = rows_of(part.encoded, span)
            rows = coordinates.rows(encoded, len(roots[span])).matrix * roots[span]
            triangle = stack(triangle, rows.T)
        return triangle

    return problem.total(of_part, stack)


def _independent(triangle: Floats, candidates: Indices) -> Indices:
    """Keep each column that the earlier ones do not span."""
    basis = np.zeros((len(candidates), len(triangle)))
    kept = list[int]()
    for column in candidates:
        rest, found = triangle[:, column], basis[: len(kept)]
        for _ in range(2):  # Gram-Schmidt needs a second round to be accurate
            rest = rest - (found @ rest) @ found
        length = np.linalg.norm(rest)
        if length > _DEPENDENT * np.linalg.norm(triangle[:, column]):
            basis[len(kept)] = rest / length
            kept.append(column)
    return np.array(kept, dtype=np.intp)


def _refuse_collinearity(design: Design, problem: Problem, triangle: Floats, free: Mask) -> None:
    """Raise an error that names the terms, unless empty cells are the only cause."""
    suspects = free.copy()
    for term in design.terms:
        if _has_empty_cell(term.term, problem):
            suspects[term.columns] = False
    candidates = np.flatnonzero(suspects)
    kept = _independent(triangle, candidates)
    if len(kept) == len(candidates):
        return
    if len(kept) == problem.rows:
        raise too_few_rows(problem.rows, int(free.sum()))
    first = np.setdiff1d(candidates, kept)[0]
    lengths = np.linalg.norm(triangle, axis=0)
    shares = np.linalg.lstsq(triangle[:, kept] / lengths[kept], triangle[:, first])[0]
    involved = [*kept[np.abs(shares) > 1e-6 * lengths[first]], first]
    labels = list(dict.fromkeys(_labels(design, involved)))
    raise DataError(
        f"The unpenalised parts of {' and '.join(labels)} are collinear, so the data cannot tell "
        "their effects apart. Remove or combine terms; note that s(x) includes the slope of x."
    )


def too_few_rows(rows: float, free: int) -> DataError:
    """Return the error for a model whose unpenalised part alone fits the data exactly."""
    return DataError(
        f"The model has {free:,} unpenalised coefficients, the slope of each smooth among them, "
        f"but only {rows:,.10g} rows. It needs more rows than that, or fewer terms."
    )


def _labels(design: Design, columns: list[int]) -> Iterator[str]:
    for term in design.terms:
        if any(term.columns.start <= column < term.columns.stop for column in columns):
            yield term.term.label


def _has_empty_cell(term: Term, problem: Problem) -> bool:
    factors = [marginal for marginal in term.marginals if isinstance(marginal, Contrasts)]
    if len(factors) < 2:
        return False

    def one_of_each_cell(encoded: Encoded) -> Indices:
        codes = [factor.cells(encoded) for factor in factors]
        return np.unique(cells_of(codes, len(codes[0])), return_index=True)[1]

    filled = len(one_of_each_cell(problem.witnesses(one_of_each_cell)))
    return filled < prod(len(factor.levels) for factor in factors)
