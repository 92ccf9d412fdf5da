import numpy as np
import polars as pl
import pytest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from ssanova.sklearn import SSANOVAClassifier, SSANOVARegressor
from tests.conftest import fit

pytestmark = pytest.mark.filterwarnings("ignore::ssanova.SSANOVAWarning")


@parametrize_with_checks([SSANOVARegressor(), SSANOVAClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_a_table_keeps_its_names_and_labels(table, convert):
    X = convert(table[["x", "g"]])
    np.testing.assert_allclose(
        SSANOVARegressor("y ~ g * s(x)").fit(X, table.y).predict(X),
        fit("y ~ g * s(x)", table).fittedvalues,
    )
    classifier = SSANOVAClassifier("s(.)").fit(convert(table[["x", "y"]]), table.g)
    np.testing.assert_allclose(
        classifier.predict_proba(convert(table[["x", "y"]])),
        fit("g ~ s(x) + s(y)", table, "multinomial").fittedvalues,
        atol=1e-9,
    )


def test_pipelines_and_cross_validation(table):
    X = table[["x", "z", "w"]].mask(np.eye(len(table), 3, dtype=bool))
    assert (
        cross_val_score(make_pipeline(SimpleImputer(), SSANOVARegressor()), X, table.y).mean() > 0.4
    )
    search = GridSearchCV(
        SSANOVAClassifier(), {"formula": ["lin(x)", "s(x)"]}, scoring="neg_log_loss"
    )
    assert search.fit(table[["x"]], table.event).best_params_ == {"formula": "s(x)"}
