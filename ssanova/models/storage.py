"""Save results, and load them."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ssanova import archive
from ssanova.design.encoder import Encoder
from ssanova.errors import SSANOVAError
from ssanova.fitting.problem import Tuning
from ssanova.frame.stored import StoredTable
from ssanova.frame.table import Table
from ssanova.kernels import CustomSpace, Kernel
from ssanova.models.binding import Options
from ssanova.models.covariates import Covariates
from ssanova.models.results import SSANOVAResults
from ssanova.models.ssanova import SSANOVA


def save(fit: SSANOVAResults, path: str | os.PathLike[str], include_data: bool) -> None:
    """Write everything that the results need, other than the user's own functions."""
    model, covariates = fit.model, fit._predictor.covariates
    covariates.remember(
        [term.variables for each in fit._posterior.specifications for term in each.terms]
    )
    constants = {
        name: value
        for name, value in model._options.context.items()
        if name in model.formula
        and (isinstance(value, int | float | str) or (isinstance(value, Kernel) and value.portable))
    }
    state = {
        "model": "SSANOVA",
        "formula": model.formula,
        "given_family": model._options.family,
        "family": model.family,
        "measure": model.measure,
        "correlation": model._options.correlation,
        "over": model._options.over,
        "responses": model.endog_names,
        "constants": constants,
        "variables": covariates.encoder.variables,
        "codings": covariates.encoder.codings,
        "covariates": covariates.known,
        "cov_type": fit.cov_type,
        "tuning": _on_stored_rows(fit),
        "statistics": fit._statistics,
        "posterior": fit._posterior,
        "allowance": fit._allowance,
        "parameters": fit._parameters,
        "tests": fit._tests,
        "data": _stored_data(model) if include_data else None,
    }
    archive.write(path, state)


def _on_stored_rows(fit: SSANOVAResults) -> Tuning:
    """Restate any given representers as positions among the rows that were used."""
    tuning = fit._tuning
    if tuning.basis and fit.model._has_data:
        return replace(tuning, basis=tuning.basis.among(fit.model._binding.sample.used))
    return tuning


def _stored_data(model: SSANOVA) -> dict[str, StoredTable]:
    sample = model._binding.sample
    by_row = sample.weights | ({} if sample.clusters is None else {"clusters": sample.clusters})
    return {
        "columns": StoredTable.of(sample.columns, sample.index),
        "by_row": StoredTable.of(by_row, sample.index),
    }


def load(path: str | os.PathLike[str], context: Mapping[str, Any] | None = None) -> SSANOVAResults:
    """Load results that ``save`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
    context : mapping, optional
        Your own functions and kernels that the formula names; they are not saved.
    """
    state = archive.read(path)
    try:
        results = _rebuild(state, dict(context or {}))
        results.summary().as_text()  # a damaged file should fail here, and not later
    except SSANOVAError:
        raise
    except Exception as error:
        raise SSANOVAError(f"{path} is damaged: {error!r}") from None
    return results


def _rebuild(state: dict[str, Any], context: dict[str, Any]) -> SSANOVAResults:
    """Fill in what the results would otherwise compute from the data."""
    options = Options(
        state["given_family"],
        {},
        state["measure"],
        "drop",
        state["constants"] | context,
        state["correlation"],
        state["over"],
    )
    model, table = object.__new__(SSANOVA), None
    if state["data"]:
        by_row = state["data"]["by_row"].frame()
        options = replace(options, by_row={name: by_row[name].array for name in by_row})
        table = Table(state["data"]["columns"].frame())
    vars(model).update(
        formula=state["formula"],
        family=state["family"],
        endog_names=state["responses"],
        exog_names=state["parameters"][0],
        _options=options,
        _table=table,
    )
    for space in (m for each in state["posterior"].specifications for m in each.marginals):
        if isinstance(space, CustomSpace):
            space.reconnect(options.context)
    encoder = Encoder(state["variables"], state["codings"], options.context)
    results = object.__new__(SSANOVAResults)
    vars(results).update(
        {
            f"_{name}": state[name]
            for name in ("tuning", "statistics", "posterior", "allowance", "parameters", "tests")
        },
        model=model,
        cov_type=state["cov_type"],
        _covariates=Covariates(encoder, model, state["covariates"]),
    )
    return results
