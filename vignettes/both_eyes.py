# %% [markdown]
# # Two eyes are not two patients
#
# `wesdr1` grades retinopathy in both eyes of 2,049 people with diabetes. We ask how the risk of any
# retinopathy, a stage above 10, depends on age, duration of diabetes and glycosylated haemoglobin.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ssanova as ss

eyes = ss.datasets.load("wesdr1")
eyes = eyes.assign(right=eyes.ret1 > 10, left=eyes.ret2 > 10)
print(pd.crosstab(eyes.right, eyes.left))

# %% [markdown]
# The eyes mostly agree. Stacking them as independent rows would count each person twice, and
# keeping only the worse eye would throw information away. The bivariate Bernoulli model (Gao,
# Wahba, Klein and Klein 2001) gives both eyes one function and adds their log odds ratio.

# %%
formula = "right + left ~ s(age) + s(dur) + s(gly)"
fit = ss.SSANOVA(formula, eyes, family="bivariate_bernoulli").fit()
print(fit.summary())
print(
    "Odds ratio between the eyes:", np.exp(fit.conf_int().loc["log_odds_ratio"]).round(1).tolist()
)

# %% [markdown]
# ## Conditional and marginal
#
# The fitted function is a *conditional* logit: the log odds for one eye when the other is healthy.
# That is what `plot()` shows, and its axes say so.

# %%
fit.plot()

# %% [markdown]
# A patient wants the *marginal* risk, which knows nothing of the other eye. `predict` and `effect`
# give that by default; `which=` asks for the rest.

# %%
figure, axes = plt.subplots(1, 3, figsize=(12, 3.6), sharey=True, layout="constrained")
for ax, which in zip(axes, ["mean", "either", "conditional"], strict=True):
    fit.effect("dur", which=which).plot(ax)

# %%
patient = {"age": [45], "dur": [10], "gly": [12]}
for which in ["mean", "joint", "given"]:
    print(fit.get_prediction(patient, which=which).summary_frame().round(2), end="\n\n")

# %% [markdown]
# The difference matters in a table of odds ratios. For 15 years of diabetes against 5, the marginal
# ratio is far larger than the conditional one, because duration also raises the other eye's risk.

# %%
for which in ["mean", "conditional"]:
    print(fit.ratio("dur", reference=5, at={"dur": 15}, which=which).summary_frame().round(2))

# %% [markdown]
# ## Does the agreement change with duration?
#
# The log odds ratio can have a formula of its own.

# %%
family = ss.families.BivariateBernoulli(association="s(dur)")
varying = ss.SSANOVA(formula, eyes, family=family).fit()
print(varying.anova().round(4))
varying.plot("log_odds_ratio: s(dur)")
plt.show()
