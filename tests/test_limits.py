"""Input past each limit of docs/limits.md is refused before it takes much memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import ssanova as ss
from tests.conftest import fit, make_table


def rows(count):
    return make_table(count).assign(id=np.arange(count) // 2)


def wide(count, inputs):
    values = np.random.default_rng(0).integers(2, size=(count, inputs + 1))
    return pd.DataFrame(values).add_prefix("x").rename(columns={"x0": "y"})


def chain(count):
    return [(k, k + 1, 1.0) for k in range(count)]


def family_of(members, roles=None):
    data = rows(300).assign(unit=np.arange(300) // members, role=np.arange(300) % members)
    return fit("event ~ s(x)", data, ss.families.CorrelatedBernoulli(unit="unit", member=roles))


BEYOND = {
    "coefficients": (lambda: fit("y ~ C(id)", rows(20_000)), "6,000"),
    "eliminated": (lambda: fit("y ~ C(I(id % 997)) + re(id):s(x)", rows(40_000)), "100,000,000"),
    "representers": (lambda: fit("y ~ s(x)", rows(4000), basis="exact"), "3,000"),
    "polynomials": (lambda: fit("y ~ tps(., m=6)", wide(3000, 10)), "1,000"),
    "degree": (lambda: fit("y ~ polynomial(x, z, degree=10**6)", rows(300)), "degree"),
    "poly": (lambda: fit("y ~ poly(x, 100000000)", rows(300)), "100"),
    "bs": (lambda: fit("y ~ bs(x, df=100000000)", rows(300)), "100"),
    "factors": (lambda: fit("y ~ " + ":".join(f"x{j}" for j in range(1, 12)), wide(99, 11)), "10"),
    "classes": (lambda: fit("id ~ s(x)", rows(300), "multinomial"), "100"),
    "members": (lambda: family_of(30), "12"),
    "roles": (lambda: family_of(10, "role"), "6"),
    "products": (lambda: fit("y ~ (.)**9", wide(20, 40)), "100,000"),
    "columns": (lambda: ss.COSSO("y ~ s(x) * C(id)", rows(20_000)).fit(), "250,000,000"),
    "patterns": (lambda: ss.PatternSearch("y ~ .", wide(600, 500), order=6), "limit"),
    "machine": (lambda: ss.SVM("event ~ rbf(x, z)", rows(100_000)), "20,000"),
    "structured": (lambda: ss.StructuredSVM("event ~ s(x)", rows(100_000)), "20,000"),
    "gradients": (lambda: ss.GradientLearning("event ~ x", rows(100_000)), "2,000"),
    "gram": (lambda: ss.gram("rbf(x)", rows(100_000)), "20,000"),
    "objects": (lambda: ss.RKE(chain(6000)), "5,000"),
    "grid": (
        lambda: fit("y ~ s(x) + s(z)", rows(99)).effect("x", at=dict.fromkeys("xz", range(9999))),
        "10,000,000",
    ),
    "response": (lambda: fit("I(1e200 * y) ~ s(x)", rows(99)), r"1e\+?100"),
}


@pytest.mark.parametrize("name", BEYOND)
def test_refusal(name):
    call, message = BEYOND[name]
    tracemalloc.start()
    try:
        with pytest.raises(ss.SSANOVAError, match=message):
            call()
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_loops_compile_where_nothing_can_be_cached():
    from ssanova.jit import compiler

    assert compiler()(eval("lambda x: 2 * x"))(4) == 8  # it has no file to be cached beside
