"""The models that select their terms, and their results."""

from benchmarks.calls.catalogue.fits import FEWER_ROWS, bam
from benchmarks.calls.data import ITEMS, expression
from benchmarks.calls.entries import Call, Group, R

COLUMNS = r"""
scores, flags = data.filter(regex=r"^(q\d|score)"), data.filter(regex=r"^(b\d|case)")
x, y = scale(scores.drop(columns="score")), data.score
binary = scores.assign(score=1 * (y > y.median()))
"""
R_COLUMNS = (
    "flags <- data.frame(items('b')); x <- items('q'); y <- data$score; high <- y > median(y)"
)
R_SMOOTHS = " + ".join(f"s(q{item}, bs='cr')" for item in range(ITEMS))

FITS = [
    Call("ss.COSSO('score ~ s(.)', scores).fit()", bam(f"y ~ {R_SMOOTHS}", "select=TRUE")),
    Call(
        "ss.COSSO('score ~ s(.)', binary, 'bernoulli').fit()",
        bam(f"high ~ {R_SMOOTHS}", "family=binomial, select=TRUE"),
    ),
    Call("ss.COSSO('score ~ s(.)', scores).fit('cv')"),
    Call("ss.COSSO('score ~ s(.)', scores).fit(algorithm='one-step')"),
    Call(
        "ss.Lasso('score ~ .', scores).fit()",
        R("cv.glmnet(x, y)"),
        "linear_model.LassoCV(cv=10).fit(x, y)",
    ),
    *(
        Call(f"ss.Lasso('score ~ .', binary, 'bernoulli').fit({method!r})")
        for method in ("bic", "gcv", "gacv", "bgacv")
    ),
    Call("ss.Lasso('score ~ .', scores, l1_ratio=0).fit()", R("cv.glmnet(x, y, alpha=0)")),
    Call(
        "ss.Lasso('score ~ .', binary, 'bernoulli').fit()",
        R("cv.glmnet(x, high, family='binomial')"),
    ),
    Call("ss.Garrote('score ~ .', scores).fit()"),
    Call(
        "ss.PatternSearch('case ~ .', flags, order=3).fit()",
        R("cv.glmnet(model.matrix(~ .^3, flags), data$case, family='binomial', nfolds=5)"),
    ),
]

SLOWER_FITS = [
    Call("ss.BasisPursuit('score ~ s(q0) + s(q1) + s(q5)', scores).fit()"),
    Call("ss.Lasso('score ~ .', scores, quantile=0.5).fit()", R("median_cv(x, y)")),
    Call("ss.L1SVM('score ~ .', binary).fit()"),
]

WIDE_FITS = [
    Call(
        "ss.Lasso('sick ~ .', data, 'bernoulli').fit()",
        R("cv.glmnet(items('g'), data$sick, family='binomial')"),
    ),
    Call("ss.COSSO('sick ~ s(.)', data, 'bernoulli').fit()"),
    Call("ss.L1SVM('sick ~ .', data).fit()"),
    Call("ss.StructuredSVM('sick ~ s(.)', data).fit()"),
    Call("ss.GradientLearning('sick ~ .', data).fit()"),
]

RESULTS = [
    Call("cosso.predict(data), cosso.fittedvalues"),
    Call("lasso.predict(data)", R("predict(lasso, items('q'))")),
    Call("l1.predict(data), l1.decision_function(data), l1.classes"),
    Call("cosso.selected, cosso.importance, cosso.path, cosso.tuning"),
    Call("cosso.penalty, cosso.converged, cosso.nobs, lasso.params, patterns.params"),
    Call("cosso.summary(), lasso.summary(), patterns.summary(), patterns.odds_ratios()"),
    Call("cosso.component('s(q1)')"),
    Call("cosso.refit(), lasso.refit()"),
    Call("lasso.frequencies(4)"),
    Call("png(lasso.plot())", R("drawn({par(mfrow=1:2); plot(lasso$glmnet.fit); plot(lasso)})")),
    Call("png(cosso.plot_terms())"),
    Call("cosso.save(file), ss.load(file)"),
]
RESULTS_GIVEN = f"""{COLUMNS}
cosso, lasso = ss.COSSO("score ~ s(.)", scores).fit(), ss.Lasso("score ~ .", scores).fit()
patterns = ss.PatternSearch("case ~ .", flags).fit()
l1 = ss.L1SVM("score ~ .", binary[:400]).fit(penalty=0.01)
"""

GROUPS = [
    Group("selection", FEWER_ROWS, FITS, COLUMNS, R_COLUMNS),
    Group("selection", (200, 500, 5000), SLOWER_FITS, COLUMNS, R_COLUMNS),
    Group("by columns", (20, 200, 2000), WIDE_FITS, make=expression),
    Group("selected", FEWER_ROWS, RESULTS, RESULTS_GIVEN, f"{R_COLUMNS}; lasso <- cv.glmnet(x, y)"),
]
