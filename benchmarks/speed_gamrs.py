"""Time gamrs for speed.py, in an environment of its own. The arguments are those of speed.R."""

import os
import sys
import time

import numpy as np
import pandas as pd
from gamrs import CrTerm, Gam, ParametricTerm, TiTerm, set_blas_threads

peer, family, formula, file, columns, seconds = sys.argv[1:]
names = columns.split(",")
data = pd.DataFrame(np.fromfile(file).reshape(len(names), -1).T, columns=names)
k, k_product = (10, 5) if "gly" in data else (20, 7)
terms = []
for term in formula.split("~")[1].replace(" ", "").split("+"):
    inputs = [factor.partition("(")[2].rstrip(")") for factor in term.split(":")]
    if len(inputs) == 2:
        terms.append(TiTerm(tuple(inputs), (k_product, k_product)))
    else:
        terms.append(CrTerm(inputs[0], k) if term.startswith("s(") else ParametricTerm(inputs[0]))
covariates = data.drop(columns=["y", "truth"], errors="ignore")
set_blas_threads(int(os.environ["OMP_NUM_THREADS"]))

times = []
while sum(times) < float(seconds):
    start = time.perf_counter()
    method = peer.partition(" ")[2] or None
    fit = Gam(terms=terms, family=family, method=method).fit(covariates, data.y)
    times.append(time.perf_counter() - start)
errors = fit.predict(covariates, scale="link") - data.get("truth", np.nan)
print(min(times), np.mean(errors**2))
