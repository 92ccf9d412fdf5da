"""What follows a fit of `SSANOVA`: predictions, intervals, tests, plots, tables and files."""

from benchmarks.calls.catalogue.fits import FEWER_ROWS, R_TERMS, ROWS, TERMS, bam, ours
from benchmarks.calls.entries import Call, Group, R

R_GRID = "grid <- transform(data[rep(1, 100), ], dose=seq(0, 5, length=100), income=30)"

RESULTS = [
    Call("fit.predict(data)", R("predict(fit, data, type='response')")),
    Call("fit.get_prediction(data).summary_frame()", R("predict(fit, data, se.fit=TRUE)")),
    Call("fit.get_prediction(data).summary_frame(observation=True)"),
    Call("fit.component('s(dose)').summary_frame()", R("predict(fit, grid, 'terms', TRUE)")),
    Call("fit.effect('dose').summary_frame()", R("predict(fit, grid, se.fit=TRUE)")),
    Call("fit.effect('dose', 'age').summary_frame()"),
    Call("fit.effect('dose', others='average').summary_frame()"),
    Call("fit.contrast(data, data.assign(dose=1.0)).summary_frame()"),
    Call("fit.derivative('dose').summary_frame()"),
    Call("fit.integral({'dose': ([0, 1], [1, 3])}).summary_frame()"),
    Call("fit.prior.component('s(dose)').draws(5)"),
    Call("fit.simulate()", R("simulate(fit)")),
    Call("fit.summary().as_text()", R("print(summary(fit))")),
    Call("fit.anova()", R("anova(fit)")),
    Call(f"{ours()}.summary()", R(f"summary({bam()})"), name="fit and summary"),
    Call("ss.compare(smaller, fit)", R("anova(smaller, fit, test='F')")),
    Call("fit.project(['s(age)', 's(dose)'])"),
    Call("fit.diagnostics()", R("concurvity(fit)")),
    Call("fit.update('. ~ . - s(income)')", R("update(fit, . ~ . - s(income, bs='cr'))")),
    Call("fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int(), fit.cov_params()"),
    Call("fit.llf, fit.deviance, fit.aic, fit.bic, fit.scale, fit.criterion, fit.converged"),
    Call("fit.edf, fit.df_model, fit.df_resid, fit.nobs, fit.smoothing, fit.method"),
    Call("fit.fittedvalues, fit.linear_predictor, fit.kernel_parameters"),
    Call("fit.resid, fit.resid_response, fit.resid_pearson, fit.resid_deviance, fit.resid_working"),
    Call("ss.table([smaller, fit]).as_text()"),
    Call("png(fit.plot())", R("drawn(plot(fit, pages=1, all.terms=TRUE))")),
    Call("png(fit.plot_residuals())", R("drawn({par(mfrow=c(2, 2)); gam.check(fit, k.rep=0)})")),
    Call("png(fit.plot_criterion())"),
    Call("fit.save(file)", R("saveRDS(fit, file, compress=FALSE)")),
    Call("fit.save(file, include_data=True)", R("saveRDS(fit, file, compress=FALSE)")),
    Call("pickle.loads(pickle.dumps(fit))", R("unserialize(serialize(fit, NULL))")),
]

BINARY_FIT = ours("event ~ smoker * s(dose) + s(age) + s(income)", "'bernoulli'")
R_BINARY_FIT = bam(
    "event ~ smoker + s(dose, by=smoker, bs='cr', k=20)"
    " + s(age, bs='cr', k=15) + s(income, bs='cr')",
    "family=binomial",
)
BINARY = [
    Call("fit.get_prediction(data).summary_frame()", R("predict(fit, data, 'response', TRUE)")),
    Call("fit.ratio('dose', reference=1).summary_frame()"),
    Call("fit.difference('smoker', over='dose').summary_frame()"),
    Call("fit.effect('dose', others='average').summary_frame()"),
    Call("fit.summary()", R("summary(fit)")),
    Call(f"{BINARY_FIT}.summary()", R(f"summary({R_BINARY_FIT})"), name="fit and summary"),
    Call("fit.project(['s(age)', 's(dose)'])"),
    Call("fit.diagnostics()", R("concurvity(fit)")),
    Call("png(fit.plot_calibration())"),
]

MULTINOMIAL = [
    Call("fit.predict(data)"),
    Call("fit.get_prediction(data).summary_frame()"),
    Call("fit.simulate()"),
    Call("fit.summary()"),
    Call("png(fit.effect('dose').plot(stacked=True))"),
]

MIXED = [
    Call("fit.get_prediction(data).summary_frame()"),
    Call("fit.variance_components()"),
    Call("fit.resid_whitened, fit.autocorrelation()"),
    Call("fit.summary()"),
    Call("png(fit.plot())"),
    Call("fit.save(file), ss.load(file)"),
]

RESAMPLING = [
    Call("fit.bootstrap(draws=10).summary_frame()"),
    Call("fit.permutation_test('dose', draws=9)"),
]

REPORTS = [
    Call("curve.label, curve.summary_frame(simultaneous=True)"),
    Call("slope.regions, slope.find_regions(simultaneous=True)"),
    Call("curve.draws()"),
    Call("rows.draws(100)"),
    Call("rows.summary_frame(simultaneous=True)"),
    Call("png(curve.plot())", R("drawn(plot(fit, select=3))")),
    Call("png(surface.plot())", R("drawn(vis.gam(fit, c('dose', 'age'), plot.type='contour'))")),
    Call("ss.table(rows).as_text()"),
    Call("summary.as_text(), summary.as_latex(), summary.tables"),
    Call("summary.as_html(), summary.as_markdown()"),
    Call("ss.load(saved)", R("readRDS(saved)")),
    Call("ss.load(saved_with_data)", R("readRDS(saved)")),
]
REPORTS_GIVEN = f"""
fit = {ours()}
curve, surface, rows = fit.effect("dose"), fit.effect("dose", "age"), fit.get_prediction(data)
slope, summary = fit.derivative("dose"), fit.summary()
saved, saved_with_data = f"{{file}}{{len(data)}}", f"{{file}}{{len(data)}}-data"
fit.save(saved), fit.save(saved_with_data, include_data=True)
"""

GROUPS = [
    Group(
        "results",
        ROWS,
        RESULTS,
        f"fit = {ours()}; smaller = {ours(f'y ~ {TERMS} - s(age)')}",
        f"fit <- {bam()}; smaller <- {bam('y ~ ' + R_TERMS.split(' + ', 1)[1])}; {R_GRID}",
    ),
    Group("binary", ROWS, BINARY, f"fit = {BINARY_FIT}", f"fit <- {R_BINARY_FIT}"),
    Group("multinomial", ROWS, MULTINOMIAL, "fit = " + ours(f"choice ~ {TERMS}", "'multinomial'")),
    Group(
        "mixed",
        FEWER_ROWS,
        MIXED,
        "fit = " + ours("track ~ s(dose) + re(person)", "correlation=ss.AR1('visit', 'person')"),
    ),
    Group("resampling", FEWER_ROWS, RESAMPLING, f"fit = {ours()}"),
    Group(
        "report",
        FEWER_ROWS,
        REPORTS,
        REPORTS_GIVEN,
        f"fit <- {bam()}; saveRDS(fit, saved <- tempfile(), compress=FALSE)",
    ),
]
