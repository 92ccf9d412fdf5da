# %% [markdown]
# # Who is at risk of diabetic retinopathy?
#
# The Wisconsin Epidemiological Study of Diabetic Retinopathy examined people with diabetes, and
# examined them again four years later. For 669 of them we have three measurements from the first
# visit, and whether their retinopathy had progressed by the second:
#
# | Column | Meaning |
# |---|---|
# | `dur` | years since diabetes was diagnosed |
# | `gly` | glycosylated haemoglobin, per cent |
# | `bmi` | body mass index |
# | `ret` | 1 if retinopathy progressed |
#
# We fit the model of Wahba, Wang, Gu, Klein and Klein (1995, *Annals of Statistics* 23) and end
# with the risk surface that Wahba (2007) shows as Figure 2.

# %%
import matplotlib.pyplot as plt

import ssanova as ss

wesdr = ss.datasets.load("wesdr")
print(wesdr.describe().round(1))

# %% [markdown]
# ## A smooth for everything
#
# `s(x)` is a cubic smoothing spline. It has no size to choose: the data decide how much it bends,
# down to a straight line, which has one effective degree of freedom (edf).

# %%
additive = ss.SSANOVA("ret ~ s(dur) + s(gly) + s(bmi)", wesdr, family="bernoulli").fit()
print(additive.anova().round(4))

# %% [markdown]
# All three matter. `gly` has an edf of 1 and no sign of curvature, so we can make it a line and
# get a coefficient to report. Duration and body mass index are clearly not linear.
#
# ## Adding an interaction
#
# The log odds are now a constant, three main effects, and whatever duration and body mass index do
# together beyond the sum of their own effects. Each piece averages to zero over the patients, which
# is what makes the decomposition an analysis of variance.

# %%
formula = "ret ~ s(dur) + lin(gly) + s(bmi) + s(dur):s(bmi)"
fit = ss.SSANOVA(formula, wesdr, family="bernoulli").fit()
print(fit.summary())

# %% [markdown]
# Each point of `gly` adds about 0.39 to the log odds, so it multiplies the odds by nearly 1.5. The
# evidence for the interaction is weak. We keep it, as the paper does: the fit has already shrunk it
# to a few degrees of freedom.
#
# ## The components
#
# Bands are 95% Bayesian intervals. They fan out where the rug shows few patients, and the
# interaction is left blank where there are none.

# %%
fit.plot()

# %% [markdown]
# Risk rises over the first ten years and then falls. One reading is selection: those who have had
# diabetes for decades and were still alive for the second visit are a hardy group.
#
# ## Risks, with intervals
#
# `effect` gives the fitted probability and holds the covariates that are not named at their
# medians. The table and the figure both say what was held.

# %%
print(fit.effect(at={"dur": [3, 10, 25], "bmi": [19, 25]}).summary_frame().round(2))
fit.effect("dur", at={"bmi": [19, 25]}).plot()

# %% [markdown]
# ## The risk surface
#
# Finally, the four-year probability of progression over duration and body mass index, with `gly` at
# its median. The dots are the patients. Among them, risk peaks near ten years and an index of 25;
# the higher contours at the edge rest on a handful of people.

# %%
ax = fit.effect("dur", "bmi").plot()
ax.set(xlabel="Duration of diabetes (years)", ylabel="Body mass index")
plt.show()
