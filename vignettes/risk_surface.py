# %% [markdown]
# # A risk surface beside the linear logistic one
#
# How does the risk that retinopathy progresses depend on the duration of diabetes and on body mass?
# Logistic regression can only tilt a plane. A thin-plate spline starts from the same plane, and
# bends it as far as the data warrant.

# %%
import matplotlib.pyplot as plt

import ssanova as ss

wesdr = ss.datasets.load("wesdr")
plane = ss.SSANOVA("ret ~ lin(gly) + lin(dur) + lin(bmi)", wesdr, family="bernoulli").fit()
surface = plane.update("ret ~ lin(gly) + tps(dur, bmi)")
print(surface.summary())

# %% [markdown]
# `tps` standardises its covariates, and then treats every direction alike. Its test of
# non-linearity asks whether the plane would do. The contours are at the median of `gly`, and stop
# where there are no patients.

# %%
figure, axes = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
for ax, fit in zip(axes, (plane, surface), strict=True):
    fit.effect("dur", "bmi").plot(ax)

# %% [markdown]
# The plane misses that risk peaks after about ten years. A slice shows this with its interval.

# %%
figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
surface.effect("dur", at={"bmi": [19, 27]}).plot(ax)

# %% [markdown]
# Years and body mass have no common unit, so treating them alike is a choice. `s(dur) * s(bmi)`
# smooths each at its own rate, and a Gaussian kernel estimates one length scale.

# %%
product = plane.update("ret ~ lin(gly) + s(dur) * s(bmi)")
gaussian = plane.update("ret ~ lin(gly) + rbf(dur, bmi)")
table = ss.compare(plane=plane, thin_plate=surface, product=product, gaussian=gaussian)
print(table[["edf", "deviance", "delta_aic"]].round(1))
print(gaussian.kernel_parameters.round(2))
plt.show()
