import re

import numpy as np
import pytest

import ssanova as ss
from ssanova.formula.parser import parse_formula
from tests.conftest import assert_same_fit, fit


def labels(text, columns="abcy"):
    terms = parse_formula(text, dict.fromkeys(["s", "lin", "C"], False), list(columns)).terms
    return " + ".join(":".join(factor.label for factor in term) or "1" for term in terms)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ s(a) * s(b)", "1 + s(a) + s(b) + s(a):s(b)"),
        ("y ~ (a + b + c)^2 - a:c", "1 + a + b + c + a:b + b:c"),
        ("y ~ s( a ):s(b) + s(b):s(`a`) + s(a):s(a)", "1 + s(a) + s(a):s(b)"),
        ("y ~ s(a) + s(b) - s(a, k=3)", "1 + s(b)"),
        ("y ~ a / b - 1", "a + a:b"),
        ("y ~ .", "1 + a + b + c"),
        ("y ~ . + I(a^2)", "1 + a + b + c + I(a ** 2)"),
        ("y ~ . + s(a)", "1 + b + c + s(a)"),
        ("y ~ s(.) - b", "1 + s(a) + s(c)"),
        ("y ~ a * s(.)", "1 + a + s(b) + s(c) + a:s(b) + a:s(c)"),
        ("log(y) ~ s(.) + offset(log(c))", "1 + s(a) + s(b)"),
        ("y ~ s(.) + s(a):s(b)", "1 + s(a) + s(b) + s(c) + s(a):s(b)"),
        ("y ~ s(log(`g`)) + s(time.t) + lambda", "1 + s(log(g)) + s(time.t) + lambda"),
    ],
)
def test_terms(text, expected):
    assert labels(text) == expected


def test_many_columns_under_a_dot():
    columns = [f"gene{number}" for number in range(3000)]
    assert len(parse_formula("y ~ s(.)", {"s": False}, columns).terms) == 3001


@pytest.mark.parametrize(
    "name", ["measurement.no", "class", "C", "s", "log", "F1 (Hz)", "größe", "pi"]
)
def test_any_column_name(table, name):
    spelt = f"`{name}`" if " " in name else name
    renamed = table.rename(columns={"z": name})
    assert_same_fit(
        fit(f"y ~ C(g) + s(log({spelt})) + s(x)", renamed),
        fit("y ~ C(g) + s(log(z)) + s(x)", table),
    )


def test_caret_is_a_power(table):
    assert_same_fit(
        fit("y ~ I(-x^2 + w)", table), fit("y ~ lin(v)", table.assign(v=table.w - table.x**2))
    )


def test_logic_binds_less_tightly_than_comparisons(table):
    result = fit("y ~ I(x > 0.5 & g == 'a' | w < 2)", table)
    flag = ((table.x > 0.5) & (table.g == "a")) | (table.w < 2)
    assert_same_fit(result, fit("y ~ flag", table.assign(flag=flag)))
    assert "&" in result.edf.index[1]


def test_context_supplies_functions_and_constants(table):
    context = {"soften": np.log1p, "most": 4}
    given = fit("y ~ s(soften(z), k=most)", table, context=context)
    assert_same_fit(given, fit("y ~ s(np.log1p(z), k=4)", table))


def test_k_caps_the_degrees_of_freedom(table):
    assert fit("y ~ s(x, k=3)", table).edf["s(x)"] < 3 < fit("y ~ s(x)", table).edf["s(x)"]


def test_transforms_remember_the_fitted_rows(table):
    table.loc[0, "y"] = np.nan
    result = fit("y ~ center(w) + s(scale(x))", table)
    assert result.params["Intercept"] == pytest.approx(table.y.mean())
    np.testing.assert_allclose(result.predict(table[1:4]), result.fittedvalues[:3])


def test_bare_and_explicit_spellings_are_one_term(table):
    assert_same_fit(fit("y ~ g + s(x) + C(g):s(x)", table), fit("y ~ g * s(x)", table))


def test_bare_names_alone_warn(table):
    with pytest.warns(ss.SSANOVAWarning, match=r"Write s\(x\)"):
        fit("y ~ x * z", table)
    assert "w is linear" in str(fit("y ~ s(x) + w", table).summary())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ g:s(x)", r"Write g \* s\(x\)"),
        ("y ~ s(x) + s(x):s(z)", r"lacks s\(z\)"),
        ("y ~ 0 + s(x)", "intercept"),
        ("y ~ s(xx)", "Did you mean 'x'"),
        ("y ~ s(x, kk=3)", "Did you mean 'k'"),
        ("y ~ s(x, k=1.5)", "whole number"),
        ("y ~ s(x, k=3) + s(x, k=4):g", "both k=3 and k=4"),
        ("y ~ s(lgo(z))", "Did you mean 'log'"),
        ("y ~ C(g, ref='d')", "Unknown level 'd'"),
        ("y ~ lin(g)", r"g \(labels\)"),
        ("y ~ s(y)", "predict itself"),
        ("y ~ s(x", "never closed"),
        ("y ~ s(x))", "closes nothing"),
        ("y ~ s()", "needs a column"),
        ("y ~ s(x) +", "joined by"),
        ("y ~ s(x) s(z)", "joined by"),
        ("y ~ 2 * x", r"I\(\)"),
        ("y ~ s(x) + (1 | g)", r"Write re\(g\)"),
        ("y ~ s(x) * offset(w)", "offset"),
        ("y ~ s(x) ~ z", "response ~ terms"),
        ("s(x)", "needs a response"),
        ("y + w ~ s(x)", "one response"),
        ("y ~ s(z) + x + x^2", r"I\(x\^2\)"),
        ("y ~ s(x) - offset(w)", "minus sign inside"),
        ("y ~ 0", "no terms"),
        ("y ~ log(x, z)", "takes 1 argument"),
        ("y ~ I(x + 9^9^9)", "infinite"),
        ("y ~ I(x + __import__('os'))", "Unknown function"),
        ("y ~ I(x[0])", "cannot contain"),
        ("y ~ np.save('f', x)", "Unknown function"),
        ("y ~ (x + z + w + g)**40", "limit"),
        ("y ~ " + "(" * 50 + "x" + ")" * 50, "limit"),
        ("y ~ " + "x + " * 30_000 + "x", "limit"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named(table, formula, message):
    with pytest.raises(ss.SSANOVAError, match=message):
        fit(formula, table)


@pytest.mark.filterwarnings("ignore::ssanova.SSANOVAWarning")
def test_any_text_gives_a_fit_or_our_error(table):
    words = re.findall(r"\S+", "s( lin( C( I( log( offset( ( ) ) ) x z g . 0 1 2 , k= 'a' ~ ` [ ]")
    words += [*"++-*:/^>", "**", "=="]
    rng, fitted = np.random.default_rng(0), 0
    for _ in range(4000):
        formula = "y ~ " + " ".join(rng.choice(words, rng.integers(1, 8)))
        try:
            fitted += fit(formula, table[:60]).converged
        except ss.SSANOVAError:
            continue
    assert fitted > 30
