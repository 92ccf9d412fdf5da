"""What a selection found, in the form that results read and a file holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssanova.archive import archived
from ssanova.design.design import Design, lay_out_term
from ssanova.design.specification import Specification
from ssanova.errors import ConvergenceWarning, SeparationWarning, warn
from ssanova.fitting.layout import Layout
from ssanova.frame.stored import NumberTable
from ssanova.inference.posterior import Posterior
from ssanova.models.covariates import Covariates
from ssanova.selection.coefficients import Naming, by_function, coefficient_table
from ssanova.selection.selector import Choice, Plan, Selector


@archived
@dataclass(frozen=True, eq=False)
class Selection:
    """The outcome of a fit.

    Attributes
    ----------
    tables : dict
        "path" and "tuning" have a row for each penalty, and "terms" one for each term.
    scales : dict
        What puts each column of the path, other than a constant's, on the scale of the predictor.
    """

    plan: Plan
    criterion: str
    selected: list[str]
    penalty: float
    converged: bool
    params: dict[str, float]
    tables: dict[str, NumberTable]
    scales: dict[str, float]
    facts: dict[str, Any]
    notes: list[str]


def record(model: Selector, choice: Choice, plan: Plan, naming: Naming | None) -> Selection:
    """Tabulate a choice. With a `naming` of columns, the path has coefficients."""
    columns, tuned, loss = choice.columns, choice.tuned, model._loss
    index = [step.penalty for step in tuned.steps]
    labels = np.array(columns.labels, dtype=object)
    sized = ~(columns.parametric & bool(naming))
    sizes = columns.importance(tuned.steps, loss.shares, sized)
    path = pd.DataFrame(sizes[:, sized], columns=labels[sized])
    params, scales = {}, dict.fromkeys(path.columns, 1.0)
    if naming:
        table, spreads = coefficient_table(columns, loss, tuned.steps, naming, centred=True)
        path = pd.concat([table, path], axis=1)
        final = coefficient_table(columns, loss, [choice.final], naming, centred=False)[0]
        params = dict(zip(final.columns.tolist(), final.iloc[0].tolist(), strict=True))
        scales |= spreads
    tuning: dict[str, Any] = {"criterion": tuned.scores} | (
        {} if tuned.errors is None else {"std_err": tuned.errors}
    )
    tuning |= {"edf": tuned.edf, "terms": [len(columns.terms_in(step)) for step in tuned.steps]}
    terms = pd.DataFrame(
        {"importance": columns.importance([choice.ranked], loss.shares)[0]}, labels
    )
    terms = model._binding.with_constants(terms)
    tables = choice.tables | {
        "path": path.set_axis(index),
        "tuning": pd.DataFrame(tuning, index),
        "terms": terms.join(choice.tables["terms"]) if "terms" in choice.tables else terms,
    }
    warning = _warn_if_unfinished(choice)
    remarks = [*model._binding.notes, _describe_twins(choice.twins), *choice.notes]
    return Selection(
        plan,
        tuned.method,
        choice.selected,
        tuned.chosen.penalty,
        not warning,
        params,
        {name: NumberTable.of(table) for name, table in tables.items()},
        scales,
        _facts(model, choice, plan),
        [note for note in (warning, *remarks) if note],
    )


def _describe_twins(twins: Mapping[str, str]) -> str:
    told = [f"{twin} repeats {first}" for twin, first in list(twins.items())[:12]]
    more = f", and {len(twins) - 12:,} more" if len(twins) > 12 else ""
    return f"Left out: {', '.join(told)}{more}." if twins else ""


def _facts(model: Selector, choice: Choice, plan: Plan) -> dict[str, Any]:
    problem, tuned = model._problem, choice.tuned
    counts = model._binding.sample.weights.get("freq_weights", np.ones(problem.rows))
    return {
        "Family": model.family.name,
        "Observations": model._binding.nobs,
        **model.family.describe(problem.y, problem.precision * counts),
        "Candidates": len(model._labels),
        **choice.facts,
        "Selected": len(choice.selected),
        "Tuning": "fixed" if isinstance(plan.penalty, float) else plan.method.upper(),
        "Penalty": tuned.chosen.penalty,
        "Mean loss": choice.final.deviance / 2,
    }


def _warn_if_unfinished(choice: Choice) -> str:
    unbounded = choice.tables["fit"]["std err"].isna() if "fit" in choice.tables else pd.Series()
    if unbounded.any():
        category: type[ConvergenceWarning] = SeparationWarning
        message = (
            f"Separation by {' and '.join(unbounded.index[unbounded])}: an outcome is predicted "
            "perfectly, so the odds ratio has no finite estimate."
        )
    elif not choice.final.converged:
        category, message = ConvergenceWarning, "The fit did not converge. Use a larger penalty."
    else:
        return ""
    warn(message, category)
    return message


def fitted_functions(model: Selector, choice: Choice) -> tuple[Posterior, Covariates]:
    """Return the final fit, on the terms and the covariates that it uses. It has no errors."""
    columns, problem, encoder = choice.columns, model._problem, model._binding.encoder
    kept = [columns.term(number) for number in columns.terms_in(choice.final)]
    intercepts, features = by_function(columns, model._loss, [choice.final])
    constant = lay_out_term(problem.specifications[0].terms[0], (), {})
    main, designs, pieces = Design.of([constant, *kept]), [], []
    for number, function in enumerate(model.family.functions):
        designs.append(Design.of([constant]) if function.constant else main)
        slopes = [features[term.columns, 0, number] for term in kept if not function.constant]
        pieces += [intercepts[:, number], *slopes]
    specifications = tuple(
        Specification(tuple(each.term for each in design.terms), given.offsets)
        for design, given in zip(designs, problem.specifications, strict=True)
    )
    layout = Layout(model.family, designs)
    coefficients = np.concatenate(pieces)
    unknown = np.full((layout.size, 1), np.nan)
    posterior = Posterior(layout, specifications, coefficients, unknown, np.inf, slice(0, 0))
    names = [name for term in kept for name in term.term.variables]
    names += problem.specifications[0].offsets

    return posterior, Covariates(encoder.keeping(names), model, {})
