"""Fit the retinopathy model, print its summary and save its figure."""

import ssanova as ss

wesdr = ss.datasets.load("wesdr")
formula = "ret ~ s(dur) + lin(gly) + s(bmi) + s(dur):s(bmi)"
fit = ss.SSANOVA(formula, wesdr, family="bernoulli").fit()
print(fit.summary())
fit.plot().savefig("wesdr.png", dpi=150)
print("The figure is in wesdr.png.")
