# %% [markdown]
# # Which components matter? Ozone in Los Angeles
#
# Eight measurements of the weather, and the day of the year, might explain daily ozone. COSSO
# smooths each term and drops the ones that add too little.

# %%
import matplotlib.pyplot as plt

import ssanova as ss

ozone = ss.datasets.load("ozone")
fit = ss.COSSO("log(ozone) ~ s(.)", ozone).fit()
print(fit.summary())

# %% [markdown]
# As the penalty falls, terms enter one by one. The dashed line marks the least criterion.

# %%
fit.plot()

# %% [markdown]
# ## How firm is the choice?
#
# The two temperatures and the pressure height move together, so one can stand in for another.
# Repeating the whole selection on random halves of the days shows which terms are always needed.

# %%
print(fit.frequencies(40).round(2))

# %% [markdown]
# ## Curves with intervals
#
# `refit` is an ordinary `SSANOVA` fit of the selected terms. Its p-values take no account of the
# search, so they flatter the weaker terms.

# %%
refit = fit.refit()
print(refit.summary())
refit.plot()

# %% [markdown]
# ## Interactions, and a second opinion
#
# `s(.)**2` offers all 36 two-way interactions too. Basis pursuit penalises single representers
# and not whole terms, and then tests the terms in order of size.

# %%
print(ss.COSSO("log(ozone) ~ s(.)**2", ozone).fit().importance.head(10).round(3))
print(ss.BasisPursuit("log(ozone) ~ s(.)", ozone).fit(draws=19).summary())
plt.show()
