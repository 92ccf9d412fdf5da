"""Fits of `SSANOVA`: each family, term, criterion, option and kind of table."""

from benchmarks.calls.entries import Call, Group, R

ROWS = 400, 10_000, 100_000
FEWER_ROWS = 400, 2000, 20_000
TERMS = "s(age) + s(income) + s(dose) + region"
R_TERMS = "s(age, bs='cr', k=15) + s(income, bs='cr') + s(dose, bs='cr', k=20) + region"
R_DOSE = "s(dose, bs='cr', k=20)"


def ours(formula=f"y ~ {TERMS}", options="", fit="", data="data"):
    return f"ss.SSANOVA({formula!r}, {data}, {options}).fit({fit})"


def gam(formula=f"y ~ {R_TERMS}", options="method='REML'"):
    return R(f"gam({formula}, data=data, {options})")


def bam(formula=f"y ~ {R_TERMS}", options=""):
    return R(
        f"bam({formula}, data=data, discrete=TRUE, nthreads=threads, {options})".replace(", )", ")")
    )


def mgcv(formula=f"y ~ {R_TERMS}", options="gaussian"):
    """Return the two fitters of which one is the fastest: `bam` discrete, and `bam` plain."""
    return bam(formula, options), R(f"bam({formula}, data=data, {options})")


def family(name, response, *peers):
    code = ours(f"{response} ~ {TERMS}", f"ss.families.{name}")
    return Call(code, *peers, name=name)


def glm(name, response, r_family):
    return family(name, response, *mgcv(f"{response} ~ {R_TERMS}", r_family))


def term(formula, r_terms=None, options=""):
    peers = mgcv(f"{formula.split('~')[0]} ~ {r_terms}") if r_terms else ()
    return Call(ours(formula, options), *peers, name=formula)


def kernel(code):
    return Call(ours("crop ~ kernel(east, north, K)", f"context={{'K': {code}}}"), name=code)


def tuned(fit, *peers):
    return Call(ours(fit=fit), *peers, name=fit)


def option(options, *peers):
    return Call(ours(options=options), *peers, name=options)


FAMILIES = [
    glm("Gaussian()", "y", "gaussian"),
    glm("Bernoulli()", "event", "binomial"),
    glm("Binomial()", "cbind(hits, 8 - hits)", "binomial"),
    glm("Poisson()", "count", "poisson"),
    glm("NegativeBinomial()", "claims", "nb()"),
    glm("Gamma()", "cost", "Gamma('log')"),
    glm("InverseGaussian()", "delay", "inverse.gaussian('log')"),
    glm("Ordinal()", "grade", "ocat(R=4)"),
    family("Multinomial()", "choice"),
    family(
        "Multinomial(base='bus')",
        "choice",
        gam(f"list(as.integer(choice) - 1 ~ {R_TERMS}, ~ {R_TERMS})", "family=multinom(K=2)"),
    ),
    family("BivariateBernoulli()", "left + right"),
    family("CorrelatedBernoulli(unit='pair')", "left"),
]

TERM_CALLS = [
    term("y ~ age + income + region", "age + income + region"),
    term("y ~ s(dose)", R_DOSE),
    term("y ~ s(dose, m=1)", "s(dose, bs='bs', m=c(1, 1), k=40)"),
    term("y ~ s(dose, m=3)", "s(dose, bs='bs', m=c(5, 3), k=20)"),
    term("y ~ s(dose, m='auto')"),
    term("y ~ s(dose) + s(hour, period=24)", f"{R_DOSE} + s(hour, bs='cc')"),
    term("y ~ s(dose) + s(region)", f"{R_DOSE} + s(region, bs='re')"),
    term("y ~ s(dose, by=age)", "s(dose, by=age, bs='cr', k=20)"),
    term("y ~ region * s(dose)", "region + s(dose, by=region, bs='cr', k=20, id=1)"),
    term("y ~ s(age) * s(dose)", f"s(age, bs='cr', k=15) + {R_DOSE} + ti(age, dose)"),
    term("y ~ s(age) * s(dose) * s(income)", "te(age, dose, income, k=c(7, 10, 4))"),
]

SURFACES = [
    term("crop ~ tps(east, north)", "s(east, north, k=100)"),
    term(
        "crop ~ sphere(I(20 * north), I(20 * east))",
        "s(I(20 * north), I(20 * east), bs='sos', k=100)",
    ),
    term("crop ~ rbf(east, north)"),
    term("crop ~ matern(east, north)"),
    term("crop ~ matern(east, north, length=2)", "s(east, north, bs='gp', m=c(4, 1), k=100)"),
    term("crop ~ polynomial(east, north, degree=3)"),
    kernel("ss.kernels.Gaussian(1.0) + ss.kernels.Polynomial(1).on(0)"),
    kernel("ss.kernels.Matern(2.0, nu=2.2)"),
    Call(
        ours("crop ~ kernel(u, v, w, K)", "context={'K': ss.kernels.Sphere()}", data="globe"),
        name="ss.kernels.Sphere()",
    ),
    kernel("pairwise.rbf_kernel"),
]
REGIONS = [
    Call(
        ours("y ~ s(x)", "over=ss.Intervals(x=('age', 'end'))", data="data.eval('end = age + 5')"),
        name="intervals",
    ),
    Call(
        ours("crop ~ tps(u, v)", "over=ss.Polygons(('u', 'v'), 'cell', cells)", data="mapped"),
        name="polygons",
    ),
]
MAPS = """
norm = np.sqrt(1 + data.east**2 + data.north**2)
globe = data.assign(u=data.east / norm, v=data.north / norm, w=1 / norm)
mapped = data.assign(cell=[f"{u:.0f} {v:.0f}" for u, v in 3 * data[["east", "north"]].to_numpy()])
square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
cells = {}
for cell in set(mapped.cell): cells[cell] = square + np.array(cell.split(), float)
"""

REPEATED = [
    term("track ~ s(dose) + re(person)", f"{R_DOSE} + s(person, bs='re')"),
    Call(
        ours("track ~ dose + re(person)"),
        R("nlme::lme(track ~ dose, data, ~ 1 | person)"),
        name="track ~ dose + re(person)",
    ),
    term("track ~ s(dose) + re(person) + re(person):lin(visit)"),
    term("track ~ s(dose) + re(person):s(visit)", f"{R_DOSE} + s(visit, person, bs='fs', k=5)"),
    Call(ours("event ~ s(dose) + re(person)", "'bernoulli'"), name="binary, with re(person)"),
    option("correlation=ss.AR1('visit', 'person')"),
    option(
        "correlation=ss.AR1('visit', 'person', rho=0.3)",
        *mgcv(options="rho=0.3, AR.start=visit == 0"),
    ),
]

TUNING = [
    tuned("'gcv'", R(f"bam(y ~ {R_TERMS}, data=data, method='GCV.Cp')")),
    tuned("'ubr', scale=0.5", R(f"bam(y ~ {R_TERMS}, data=data, method='GCV.Cp', scale=0.5)")),
    tuned("'loo'", gam(options="method='NCV'")),
    tuned("'rangcv'"),
    *(
        Call(ours(f"event ~ {TERMS}", "'bernoulli'", method), *peers, name=f"binary, {method}")
        for method, *peers in [
            ("'gacv'", gam(f"event ~ {R_TERMS}", "family=binomial, method='GACV.Cp'")),
            ("'loo'", gam(f"event ~ {R_TERMS}", "family=binomial, method='NCV'")),
            ("'rangacv'",),
        ]
    ),
    tuned("smoothing=0.01", *mgcv(options="sp=c(10, 10, 10)")),
    tuned(
        "basis=ss.Representers(40)",
        R("ssanova(y ~ age + income + dose + region, data=data, nbasis=40)"),
    ),
    tuned("basis=ss.Representers(40, 'cluster')"),
    option("var_weights='weight'", *mgcv(options="weights=weight")),
    option("freq_weights='weight'"),
    option("measure='uniform'"),
    *(
        Call(f"{ours(options=options)}.bse", name=f"{options}, with errors")
        for options in ("sampling_weights='weight'", "clusters='person'")
    ),
]

TABLES = [
    Call(ours(data="polars"), *mgcv(), name="polars"),
    Call(ours(data="arrow"), *mgcv(), name="pyarrow"),
    Call(ours(data="arrays"), *mgcv(), name="dict of arrays"),
    Call("fit.predict(polars)"),
    Call("fit.predict(arrow)"),
    Call("SSANOVARegressor().fit(x, y)", *mgcv()),
    Call("SSANOVARegressor().fit(polars_x, y)", *mgcv()),
    Call("SSANOVARegressor().fit(matrix, y)"),
    Call("SSANOVAClassifier().fit(x, event)", *mgcv(f"event ~ {R_TERMS}", "binomial")),
    Call("regressor.predict(x)"),
    Call("classifier.predict(x)"),
    Call("classifier.predict_proba(polars_x)"),
    Call("for name in ss.datasets.names(): ss.datasets.load(name)", name="ss.datasets.load"),
]
TABLES_GIVEN = f"""
used = data[["age", "income", "dose", "region", "y", "event"]]
polars, arrow = pl.from_pandas(used), pa.table(used)
arrays = {{name: column.to_numpy() for name, column in used.items()}}
x, y, event = used.dropna().iloc[:, :4], used.dropna().y, used.dropna().event
polars_x, matrix = pl.from_pandas(x), x.iloc[:, :3].to_numpy()
fit = {ours()}
regressor, classifier = SSANOVARegressor().fit(x, y), SSANOVAClassifier().fit(x, event)
"""

GROUPS = [
    Group("family", ROWS, FAMILIES),
    Group("term", ROWS, TERM_CALLS),
    Group("surface", FEWER_ROWS, SURFACES, MAPS),
    Group("averages", (100, 200, 2000), REGIONS, MAPS),
    Group("repeated", FEWER_ROWS, REPEATED),
    Group("tuning", ROWS, TUNING),
    Group(
        "exact",
        (40, 80, 800),
        [
            Call(
                ours("y ~ s(dose)", fit="basis='exact'"),
                R("ssanova0(y ~ dose, data=data)"),
                name="basis='exact'",
            )
        ],
        power=3,
    ),
    Group("table", ROWS, TABLES, TABLES_GIVEN),
]
