"""The state that saved results hold."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ssanova import archive
from ssanova.design.encoder import Encoder
from ssanova.fitting.problem import Tuning
from ssanova.frame.stored import StoredTable
from ssanova.frame.table import Table
from ssanova.kernels import CustomSpace, Kernel, Marginal
from ssanova.models.covariates import Covariates
from ssanova.models.model import Model
from ssanova.models.predictor import Predictor
from ssanova.models.reading import Options
from ssanova.models.results import SSANOVAResults


def save(fit: SSANOVAResults, path: str | os.PathLike[str], include_data: bool) -> None:
    """Write everything that the results need, other than the user's own functions."""
    state = {
        "cov_type": fit.cov_type,
        "tuning": _on_stored_rows(fit),
        "statistics": fit._statistics,
        "allowance": fit._allowance,
        "parameters": fit._parameters,
        "tests": fit._tests,
    }
    archive.write(path, predictor_state(fit._predictor, include_data) | state)


def predictor_state(predictor: Predictor, include_data: bool) -> dict[str, Any]:
    """Return what a model needs in order to predict and to plot its terms."""
    posterior, covariates = predictor.posterior, predictor.covariates
    covariates.remember([t.variables for each in posterior.specifications for t in each.terms])
    return model_state(covariates, include_data) | {"posterior": posterior}


def model_state(covariates: Covariates, include_data: bool) -> dict[str, Any]:
    """Return what any model of a formula needs in order to read new rows."""
    model = covariates.model
    constants = {
        name: value
        for name, value in model._options.context.items()
        if name in model.formula
        and (isinstance(value, int | float | str) or (isinstance(value, Kernel) and value.portable))
    }
    return {
        "model": next(
            c.__name__ for c in type(model).__mro__ if c.__module__.startswith("ssanova.")
        ),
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
        "by_row": {k: v if isinstance(v, str) else None for k, v in model._options.by_row.items()},
        "data": _stored_data(model) if include_data else None,
    } | {name: getattr(model, name) for name in model._saved}


def _on_stored_rows(fit: SSANOVAResults) -> Tuning:
    """Restate any given representers as positions among the rows that were used."""
    tuning = fit._tuning
    if tuning.basis and fit.model._has_data:
        return replace(tuning, basis=tuning.basis.among(fit.model._binding.sample.used))
    return tuning


def _stored_data(model: Model) -> dict[str, StoredTable]:
    model._require_memory("include_data=True")
    sample = model._binding.sample
    by_row = sample.weights | ({} if sample.clusters is None else {"clusters": sample.clusters})
    return {
        "columns": StoredTable.of(sample.columns, sample.index),
        "by_row": StoredTable.of(by_row, sample.index),
    }


def _revive_data(
    data: dict[str, StoredTable], given: dict[str, str | None]
) -> tuple[Table, dict[str, Any]]:
    """Return the table, and the options that are given by row: by name, if they were."""
    table, by_row = data["columns"].frame(), data["by_row"].frame()
    names = {option: name for option, name in given.items() if name is not None}
    for option, name in names.items():
        if name not in table:
            table[name] = by_row[option].array
    return Table(table), {option: by_row[option].array for option in by_row} | names


def revive_model(
    kind: type[Model], state: dict[str, Any], context: dict[str, Any], spaces: Iterable[Marginal]
) -> Covariates:
    """Invert `model_state`; the model is an attribute of the result. `spaces` were saved too."""
    options = Options(
        state["given_family"],
        state["by_row"],
        state["measure"],
        "drop",
        state["constants"] | context,
        state["correlation"],
        state["over"],
    )
    model, table = object.__new__(kind), None
    if state["data"]:
        table, by_row = _revive_data(state["data"], state["by_row"])
        options = replace(options, by_row=by_row)
    vars(model).update(
        {name: state[name] for name in kind._saved},
        formula=state["formula"],
        family=state["family"],
        endog_names=state["responses"],
        _options=options,
        _table=table,
    )
    for space in spaces:
        if isinstance(space, CustomSpace):
            space.reconnect(options.context)
    encoder = Encoder(state["variables"], state["codings"], options.context)
    return Covariates(encoder, model, state["covariates"])


def revive(kind: type[Model], state: dict[str, Any], context: dict[str, Any]) -> SSANOVAResults:
    """Invert `save`, filling in what the results would otherwise compute from the data."""
    covariates = revive_model(kind, state, context, state["posterior"].marginals)
    vars(covariates.model).update(exog_names=state["parameters"][0])
    results = object.__new__(SSANOVAResults)
    vars(results).update(
        {
            f"_{name}": state[name]
            for name in ("tuning", "statistics", "posterior", "allowance", "parameters", "tests")
        },
        model=covariates.model,
        cov_type=state["cov_type"],
        _covariates=covariates,
    )
    return results
