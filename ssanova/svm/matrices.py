"""The Gram matrix of a formula, for use outside the package."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ssanova.design.encoder import Encoder
from ssanova.design.sample import draw_sample
from ssanova.design.specification import Binder, label_columns
from ssanova.design.variables import columns_read_by
from ssanova.errors import DataError, FormulaError
from ssanova.formula.parser import parse_formula
from ssanova.frame.coding import learn_coding
from ssanova.frame.table import Table
from ssanova.kernels import keywords
from ssanova.svm.kernel import FormulaKernel, term_kernels


def gram(
    terms: str, data: Any, new: Any = None, *, context: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Return the kernel that `SVM` would start from, between rows of tables.

    Parameters
    ----------
    terms : str
        The right side of a formula. A length that is not given is the typical distance from the
        centre of the data.
    data : table
        The rows that set the scales, and that are the columns of the result. None may be missing.
    new : table, optional
        The rows of the result. The default is `data`.
    context : mapping, optional

    Examples
    --------
    >>> import ssanova as ss
    >>> ss.gram("rbf(x, length=1, scale=False)", {"x": [0, 1]}).round(2).to_numpy()
    array([[1.  , 0.61],
           [0.61, 1.  ]])
    """
    table, context = Table(data), dict(context or {})
    formula = parse_formula(terms, keywords(), table.names)
    if formula.offsets or () not in formula.terms:
        raise FormulaError("A kernel takes no offset, and its formula keeps its intercept.")
    names = columns_read_by(formula.expressions, table, context)
    sample = draw_sample(table, names, label_columns([formula], context), (), {}, "raise")
    binder = Binder(sample, context, None, False)
    count = len(table.index)
    bound = binder.bind(formula.without(binder.constants(formula))).terms[1:]
    kernels = term_kernels(bound, binder.encoded, np.full(count, 1 / count), {})
    kernel = FormulaKernel(tuple(kernels), np.ones(len(kernels)))
    if new is None:
        return pd.DataFrame(
            kernel.gram(binder.encoded, count), table.index, table.index, copy=False
        )
    codings = {name: learn_coding(sample.columns[name]) for name in names}
    encoder = Encoder(binder.variables, codings, context)
    other = Table(new)
    encoded, complete = encoder.encode(
        encoder.read(other, names), len(other.index), kernel.variables
    )
    if not complete.all() or not len(complete):
        raise DataError("The new table must have rows, and no missing values.")
    points = kernel.points(encoded, len(complete)), kernel.points(binder.encoded, count)
    return pd.DataFrame(kernel.matrix(*points), other.index, table.index, copy=False)
