"""Load the saved results of any model."""

import os
from collections.abc import Mapping
from typing import Any

from ssanova import archive, selection, svm
from ssanova.dissimilarity.results import RKEResults
from ssanova.dissimilarity.rke import RKE
from ssanova.errors import SSANOVAError
from ssanova.models.ssanova import SSANOVA
from ssanova.models.storage import revive
from ssanova.selection.results import LinearResults, PatternResults, TermResults
from ssanova.svm.ranking import RankedResults
from ssanova.svm.results import SVMResults
from ssanova.svm.sparse import L1SVMResults

# What makes each model's results from the model's class, a saved state and a context.
_REVIVALS: dict[type, Any] = {
    SSANOVA: revive,
    selection.COSSO: TermResults.revive,
    selection.BasisPursuit: TermResults.revive,
    selection.Lasso: LinearResults.revive,
    selection.Garrote: LinearResults.revive,
    selection.PatternSearch: PatternResults.revive,
    svm.SVM: SVMResults.revive,
    svm.StructuredSVM: RankedResults.revive,
    svm.GradientLearning: RankedResults.revive,
    svm.L1SVM: L1SVMResults.revive,
    RKE: RKEResults.revive,
}
_MODELS = {model.__name__: model for model in _REVIVALS}


def load(path: str | os.PathLike[str], context: Mapping[str, Any] | None = None) -> Any:
    """Load results that ``save`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or PathLike
    context : mapping, optional
        Your own functions and kernels that the formula names; they are not saved.
    """
    state = archive.read(path)
    try:
        model = _MODELS[state["model"]]
        results = _REVIVALS[model](model, state, dict(context or {}))
        results.summary().as_text()  # a damaged file should fail here, and not later
    except SSANOVAError:
        raise
    except Exception as error:
        raise SSANOVAError(f"{path} is damaged: {error!r}") from None
    return results
