"""Bind parsed formulas to the rows that are fitted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from ssanova.archive import archived
from ssanova.arrays import Floats
from ssanova.design.bundles import LINES
from ssanova.design.encoder import Encoder
from ssanova.design.sample import Sample
from ssanova.design.terms import Term, build_terms
from ssanova.design.variables import Encoded, Variable, evaluate
from ssanova.errors import DataError, FormulaError, listing
from ssanova.formula.expressions import Expression
from ssanova.formula.factors import RANDOM_BASES, Factor
from ssanova.formula.parser import Formula
from ssanova.frame.coding import Labels, Numbers, learn_coding, learn_labels
from ssanova.frame.columns import Values, as_numbers, is_boolean, is_uniform, read_labels
from ssanova.frame.text import warn_of_doubtful_labels
from ssanova.kernels import Covariate, Linear, Marginal, find_marginal
from ssanova.kernels.base import is_labelled
from ssanova.kernels.custom import gram_labels
from ssanova.kernels.linear import Lines, Multiplier


@archived
@dataclass(frozen=True, eq=False)
class Specification:
    """The terms of one unknown function, and the variables that are added to it as they are."""

    terms: tuple[Term, ...]
    offsets: tuple[str, ...]
    products: tuple[tuple[Marginal, ...], ...] = ()  # what the terms were built from

    _saved = ("terms", "offsets")

    @classmethod
    def of(
        cls, products: Iterable[tuple[Marginal, ...]], offsets: tuple[str, ...]
    ) -> Specification:
        """Make a term of each product of marginals."""
        ordered = tuple(sorted(products, key=len))
        return cls(build_terms(ordered), offsets, ordered)

    def replacing(self, spaces: Mapping[Marginal, Marginal]) -> Specification:
        """Return the same terms with other spaces in place of some."""
        if not any(marginal in spaces for marginal in self.marginals):
            return self
        return self.of((tuple(spaces.get(m, m) for m in p) for p in self.products), self.offsets)

    @property
    def marginals(self) -> list[Marginal]:
        """The distinct marginal spaces."""
        return list(dict.fromkeys(m for term in self.terms for m in term.marginals))


def label_columns(formulas: Iterable[Formula], context: Mapping[str, Any]) -> set[str]:
    """Return the columns that appear only where anything is a label, as in ``C()``."""
    forced, other = set[str](), set[str]()
    for formula in formulas:
        plain = [*formula.offsets, *(factor.by for factor in formula.factors if factor.by)]
        other |= {name for expression in plain for name in expression.names}
        for factor in formula.factors:
            gram = factor.kernel and isinstance(context.get(factor.kernel.text), pd.DataFrame)
            for argument in factor.arguments:
                direct = (gram or factor.keyword in ("C", "re")) and argument.column
                (forced if direct else other).update(argument.names)
    return forced - other


def _split(factor: Factor) -> list[Factor]:
    """Return the line of a factor's numeric ``by``, if it has one, and then the rest of it."""
    return [Factor("", (factor.by,)), replace(factor, by=None)] if factor.by else [factor]


class Blueprint(NamedTuple):
    """A marginal space before it is built: its class, and what that takes besides its options."""

    space: Any
    factor: Factor
    covariates: list[Covariate]
    given: list[Any]

    @property
    def key(self) -> tuple[Any, ...]:
        """What factors that mean the same space have in common."""
        return self.space, tuple(each.name for each in self.covariates), self.factor.kernel

    def options(self, context: Mapping[str, Any]) -> dict[str, Any]:
        """Evaluate the options."""
        return {name: each.evaluate({}, context, {}) for name, each in self.factor.options.items()}


@dataclass
class Binder:
    """Learns each variable and marginal space once, however many terms and formulas use it.

    Attributes
    ----------
    variables, encoded : dict
        Each variable, and its values on the sample, by name.
    spellings : dict
        The factor that each marginal space's label stands for, with its options.
    stand_ins : dict
        By a blueprint's key, covariates from which to build it in place of the sample's.
    """

    sample: Sample
    context: Mapping[str, Any]
    frequency: Floats | None
    uniform: bool
    variables: dict[str, Variable] = field(default_factory=dict)
    encoded: Encoded = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    stand_ins: dict[tuple[Any, ...], list[Covariate]] = field(default_factory=dict)
    _evaluated: dict[str, tuple[Values, dict[str, Any]]] = field(default_factory=dict)
    _marginals: dict[tuple[Any, ...], Marginal] = field(default_factory=dict)

    def constants(self, formula: Formula) -> list[Expression]:
        """List the covariates that have one value, up to rounding."""
        covariates = (each for f in formula.factors for each in (*f.arguments, f.by) if each)
        return [each for each in dict.fromkeys(covariates) if is_uniform(self._values(each))]

    def _values(self, expression: Expression) -> Values:
        """Return a bare column as it is, with the check of its values left for later."""
        column = self.sample.columns.get(expression.column or "")
        return self._evaluate(expression)[0] if column is None else column

    def bind(self, formula: Formula) -> Specification:
        """Return the formula's terms on the sample."""
        terms, factors = self._factors(formula)
        marginals = {factor: self._marginals_of(factor) for factor in factors}
        products = [tuple(dict.fromkeys(chain(*(marginals[f] for f in term)))) for term in terms]
        offsets = tuple(self._offset(expression) for expression in formula.offsets)
        return Specification.of(products, offsets)

    def blueprints(self, formula: Formula) -> list[Blueprint]:
        """Learn the formula's variables, and list the spaces that `bind` would build."""
        for expression in formula.offsets:
            self._offset(expression)
        return [self._blueprint(each) for f in self._factors(formula)[1] for each in _split(f)]

    def encoder(self) -> Encoder:
        """Return what encodes new rows, for the variables that have been learnt."""
        used = dict.fromkeys(column for each in self.variables.values() for column in each.columns)
        codings = {name: learn_coding(self.sample.columns[name]) for name in used}
        return Encoder(self.variables, codings, self.context)

    def _factors(self, formula: Formula) -> tuple[list[tuple[Factor, ...]], list[Factor]]:
        """Return the terms in our own spelling, and their distinct factors."""
        terms = [product for term in formula.terms for product in self._spelt_out(term)]
        # Explicit calls go first, so that a bare x takes the label and options of lin(x) or C(x).
        return terms, sorted(dict.fromkeys(chain(*terms)), key=lambda factor: not factor.keyword)

    def _spelt_out(self, term: tuple[Factor, ...]) -> list[tuple[Factor, ...]]:
        """Multiply out those of mgcv's spellings whose meaning depends on what holds labels."""
        choices = []
        for factor in term:
            if factor.keyword in RANDOM_BASES:
                choices.append([self._random(factor)])
            elif factor.by and is_labelled(self._covariate(factor.by, "")):
                group = Factor("", (factor.by,))
                smooth = replace(factor, by=None)
                choices.append([(group,), (smooth,), (group, smooth)])
            else:
                choices.append([(factor,)])
        return [tuple(chain(*chosen)) for chosen in product(*choices)]

    def _random(self, factor: Factor) -> tuple[Factor, ...]:
        """Spell ``s(x, g, bs="fs")`` as ``re(g):s(x)``, and with "re" as ``re(g):lin(x)``."""
        values = {a: self._evaluate(a)[0] for a in factor.arguments}
        groups = tuple(a for a in values if isinstance(values[a], pd.Categorical))
        if not groups and len(values) > 1:
            raise FormulaError(
                f"Any of {', '.join(a.text for a in values)} could be the group. "
                "Write re(g):s(x) or re(g):lin(x)."
            )
        keyword, groups = RANDOM_BASES[factor.keyword], groups or factor.arguments
        others = [Factor(keyword, (a,), factor.options) for a in values if a not in groups]
        return Factor("re", groups), *others, *([Factor("", (factor.by,))] if factor.by else [])

    def _marginals_of(self, factor: Factor) -> tuple[Marginal, ...]:
        if factor.keyword == LINES:
            return (self._lines(factor.arguments),)
        *lines, space = map(self._marginal, _split(factor))
        return space, *(Multiplier(cast(Linear, line)) for line in lines)

    def _lines(self, columns: Sequence[Expression]) -> Lines:
        coding = Numbers()
        values = [self.sample.columns[each.names[0]] for each in columns]
        checks = np.ravel(np.isfinite(values).all(axis=1))
        for each, own, finite in zip(columns, values, checks, strict=True):
            self.variables[each.text] = Variable(each, each.names, coding)
            self.encoded[each.text] = own if finite else self._evaluate(each)[0]  # which refuses
        return Lines([self._on_sample(each.text) for each in columns])

    def _marginal(self, factor: Factor) -> Marginal:
        plan = self._blueprint(factor)
        if (key := plan.key) not in self._marginals:
            arguments = factor.label, self.stand_ins.get(key, plan.covariates), *plan.given
            self._marginals[key] = plan.space(*arguments, **plan.options(self.context))
            self.spellings[factor.label] = factor.spelling
        return self._marginals[key]

    def _blueprint(self, factor: Factor) -> Blueprint:
        given: list[Any] = []
        if factor.kernel:
            given = [factor.kernel.text, factor.kernel.evaluate({}, self.context, {})]
        if given and (labels := gram_labels(*given[::-1])):
            covariates = [self._objects(factor, labels)]
        else:
            covariates = [self._covariate(each, factor.keyword) for each in factor.arguments]
        keyword = factor.keyword or ("C" if isinstance(covariates[0].coding, Labels) else "lin")
        space = find_marginal(keyword, factor.label, covariates, list(factor.options))
        return Blueprint(space, factor, covariates, given)

    def _covariate(self, expression: Expression, keyword: str) -> Covariate:
        return self._on_sample(self._learn(expression, keyword))

    def _on_sample(self, name: str) -> Covariate:
        coding = self.variables[name].coding
        return Covariate(name, coding, self.encoded[name], self.frequency, self.uniform)

    def _objects(self, factor: Factor, labels: Labels) -> Covariate:
        """Encode a column as the rows of a Gram matrix, which may have more than were fitted."""
        column = factor.arguments[0].column
        if len(factor.arguments) > 1 or column not in self.sample.columns:
            raise FormulaError(f"{factor.label} takes one column, of the Gram matrix's labels.")
        values = read_labels(self.sample.columns[column], column)
        if absent := sorted(set(learn_labels(values).texts) - set(labels.texts)):
            raise DataError(f"The Gram matrix of {factor.label} lacks {listing(absent)}.")
        self.variables[factor.label] = Variable(factor.arguments[0], (column,), labels)
        self.encoded[factor.label] = labels.encode(values, column)
        return self._on_sample(factor.label)

    def _offset(self, expression: Expression) -> str:
        name = self._learn(expression, "offset")
        if not isinstance(self.variables[name].coding, Numbers) or self.encoded[name].ndim > 1:
            raise DataError(f"offset({expression.text}) must be one column of numbers.")
        return name

    def _evaluate(self, expression: Expression) -> tuple[Values, dict[str, Any]]:
        """Return an expression's values, and what its transforms have learnt."""
        if (found := self._evaluated.get(expression.text)) is None:
            state: dict[str, Any] = {}
            values = evaluate(expression, self.sample.columns, self.context, state)
            found = self._evaluated[expression.text] = values, state
        return found

    def _learn(self, expression: Expression, keyword: str) -> str:
        """Return the variable's name: its text, unless the call changes its kind."""
        name, (given, state) = expression.text, self._evaluate(expression)
        values = given
        if keyword in ("C", "re") and not isinstance(given, pd.Categorical):
            values = read_labels(given, name)
        elif keyword in ("lin", "offset") and is_boolean(given):
            values = as_numbers(given, name)
        key = name if values is given and keyword != "re" else f"{keyword}({name})"
        if key not in self.variables:
            coding = learn_coding(values)
            coding = (
                replace(coding, open=True)
                if isinstance(coding, Labels) and keyword == "re"
                else coding
            )
            used = tuple(column for column in expression.names if column in self.sample.columns)
            self.variables[key] = Variable(expression, used, coding, state)
            self.encoded[key] = coding.encode(values, name)
            if isinstance(coding, Labels):
                warn_of_doubtful_labels(name, coding.texts)
        return key
