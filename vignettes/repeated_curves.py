# %% [markdown]
# # Curves that are measured repeatedly
#
# Follicles were counted daily in 11 mares, through one oestrous cycle each. Counts from one mare
# resemble each other, and those of neighbouring days more so. A model that ignores this believes it
# has 308 independent rows.

# %%
import matplotlib.pyplot as plt

import ssanova as ss

ovary = ss.datasets.load("ovary")
naive = ss.SSANOVA("follicles ~ s(cycle)", ovary).fit()
naive.plot_residuals(time="day", series="mare")

# %% [markdown]
# ## A curve for each subject
#
# `re(mare):s(cycle)` gives each mare her own level, slope and bends, drawn from one distribution.
# The summary has the spread of each.

# %%
curves = naive.update(". ~ . + re(mare):s(cycle)")
print(curves.summary())

# %% [markdown]
# Estimates are for the population unless a mare is named.

# %%
figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
curves.effect("cycle").plot(axes[0])
curves.effect("cycle", at={"mare": [1, 4, 10]}).plot(axes[1])

# %% [markdown]
# ## Or autocorrelated errors
#
# The other account of the same dependence is a level for each mare, and errors that carry over
# from one day to the next. The coefficient is estimated, and the whitened residuals show whether it
# is enough.

# %%
serial = naive.update(". ~ . + re(mare)", correlation=ss.AR1(time="day", series="mare"))
print(serial.summary().tables[1].round(3))
serial.plot_residuals()

# %% [markdown]
# Under either account the population curve has over twice the standard error that the naive fit
# claims.

# %%
for name, fit in {"naive": naive, "curves": curves, "serial": serial}.items():
    at_ovulation = fit.effect(at={"cycle": 0}).summary_frame().iloc[0]
    print(f"{name:7} {at_ovulation['mean']:.1f} follicles, error {at_ovulation.mean_se:.2f}")
plt.show()
