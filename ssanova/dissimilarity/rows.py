"""The kernel whose features are an object's dissimilarities to some others."""

from typing import Any

import numpy as np
import pandas as pd

from ssanova.dissimilarity.pairs import as_frame, numbers_of, texts_of, with_row_labels
from ssanova.errors import DataError
from ssanova.kernels.custom import MOST_OBJECTS


def row_kernel(dissimilarities: Any) -> pd.DataFrame:
    """Return the inner products of the rows of a table, as a Gram matrix for ``kernel()``.

    Parameters
    ----------
    dissimilarities : table
        A row for each object, those to be predicted included, and a column for each object that
        they are compared with. They are used as they are, squared or not, and none may be missing.

    Examples
    --------
    >>> import ssanova as ss
    >>> ss.row_kernel([[0, 2], [2, 0], [1, 1]]).to_numpy()
    array([[4., 0., 2.],
           [0., 4., 2.],
           [2., 2., 2.]])
    """
    frame = as_frame(dissimilarities)
    if not 0 < len(frame) <= MOST_OBJECTS or frame.columns.empty:
        raise DataError(f"The table must have a column, and from 1 to {MOST_OBJECTS:,} rows.")
    if not isinstance(frame.columns, pd.RangeIndex):
        frame = with_row_labels(frame, texts_of(frame.iloc[:, 0]))
    values = numbers_of(frame)
    if np.isnan(values).any():
        row, column = np.argwhere(np.isnan(values))[0]
        raise DataError(
            f"The dissimilarity of {frame.index[row]} and {frame.columns[column]} is missing. "
            "Use RKE, which needs only some of the pairs."
        )
    return pd.DataFrame(values @ values.T, frame.index, frame.index, copy=False)
