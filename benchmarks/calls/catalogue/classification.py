"""Kernel machines and kernel estimation, whose cost is quadratic, and their results."""

from benchmarks.calls.catalogue.fits import FEWER_ROWS
from benchmarks.calls.data import ratings
from benchmarks.calls.entries import Call, Group

ROWS = 100, 200, 2000
KERNEL = "rbf(age, dose, hour)"
FIXED = "rbf(age, dose, hour, length=1)"
MATRIX = "x = scale(data[['age', 'dose', 'hour']])"


def tuned(response, fit="", options="", peers=()):
    code = f"ss.SVM('{response} ~ {KERNEL}', data, {options}).fit({fit})"
    return Call(code, *peers, name=f"SVM of {response}, tuned {fit}{options}")


def at_cost(response, cost, data="data"):
    """Return a fit at libsvm's C."""
    return f"ss.SVM('{response} ~ {FIXED}', {data}).fit(penalty=0.5 / {cost} / len({data}))"


def libsvm(cost, rows=""):
    return f"svm.SVC(C={cost}, gamma=0.5).fit(x[:{rows}], data.event[:{rows}])"


FITS = [
    tuned("event", peers=["libsvm_grid(x, data.event)"]),
    tuned("event", "'gacv'"),
    tuned("event", "'xa'"),
    tuned("event", options="loss='logistic'"),
    tuned("choice"),
    *(Call(at_cost("event", c), libsvm(c), name=f"SVM of event, C = {c}") for c in (1, 1000)),
    *(Call(at_cost("choice", c), name=f"SVM of choice, C = {c}") for c in (1, 1000)),
    Call(f"{at_cost('event', 1)}.path", name="SVM of event, exact path"),
    Call("ss.StructuredSVM('event ~ s(age) + s(dose) + s(hour)', data).fit()"),
    Call(f"ss.gram('{FIXED}', data)", "pairwise.rbf_kernel(x, gamma=0.5)"),
    Call("ss.row_kernel(abs(x))", "pairwise.linear_kernel(abs(x))"),
]

PREDICTIONS = [
    Call("fit.predict(data)", "peer.predict(x)"),
    Call("fit.decision_function(data)", "peer.decision_function(x)"),
    Call("fit.strength(data)"),
    Call("path.decision_function(data, penalty=0.01)"),
]
PREDICTIONS_GIVEN = f"""{MATRIX}
fit, peer = {at_cost("event", 1, "data[:400]")}, {libsvm(1, 400)}
path = fit.path
"""

RESULTS = [
    Call("fit.summary(), fit.confusion, fit.fittedvalues"),
    Call("fit.classes, fit.penalty, fit.converged, fit.nobs, fit.objective"),
    Call("fit.kernel_parameters, fit.tuning, ranked.selected, ranked.importance, ranked.path"),
    Call("png(fit.plot())"),
    Call("png(fit.plot_decision('age'))"),
    Call("png(ranked.plot())"),
    Call("png(fit.path.plot())"),
    Call("fit.save(file), ss.load(file)"),
]
RESULTS_GIVEN = f"""
fit = {at_cost("event", 1)}
ranked = ss.StructuredSVM("event ~ s(age) + s(dose)", data[:200]).fit()
"""

EMBEDDED = [
    Call("fit.embed(new)"),
    Call("fit.kernel_with(new), fit.kernel"),
    Call("fit.predict()"),
    Call("fit.classifier(fit.coordinates.z1 > 0)"),
    Call("fit.summary(), fit.eigenvalues, fit.truncated(2), fit.tuning"),
    Call("fit.dimension, fit.penalty, fit.objective, fit.duality_gap, fit.converged"),
    Call("png(fit.plot())"),
    Call("fit.save(file), ss.load(file)"),
]
EMBEDDED_GIVEN = """
new = data[data["first"] < 10].query("second >= 10")
fit = ss.RKE(data[data["first"] >= 10]).fit(penalty=5)
"""

OBJECTS = 40, 60, 600
GROUPS = [
    Group("machine", ROWS, FITS, MATRIX, power=2),
    Group(
        "machine",
        (50, 100, 1000),
        [Call("ss.GradientLearning('event ~ age + dose + hour', data).fit()")],
        power=2,
    ),
    Group("calls of a machine", FEWER_ROWS, PREDICTIONS, PREDICTIONS_GIVEN),
    Group("results of a machine", ROWS, RESULTS, RESULTS_GIVEN, power=2),
    Group(
        "dissimilarity",
        OBJECTS,
        [Call("ss.RKE(data).fit()"), Call("ss.RKE(data).fit(penalty=5)")],
        make=ratings,
        power=2,
    ),
    Group("embedded", OBJECTS, EMBEDDED, EMBEDDED_GIVEN, make=ratings, power=2),
]
