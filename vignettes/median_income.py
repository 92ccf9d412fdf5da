# %% [markdown]
# # Median regression paths for household income
#
# Incomes are skewed, and this survey records only their brackets, so the median is a better target
# than the mean. As in Lee (2008), 2,000 households are fitted and the other 4,876 held out.

# %%
import matplotlib.pyplot as plt

import ssanova as ss

households = ss.datasets.load("income").sample(frac=1, random_state=0)
train, test = households[:2000], households[2000:]
named = "C(tenure, ref='rent') + C(marital, ref='married') + C(dual, ref='unmarried')"
main = f"{named} + C(occupation, ref='professional') + sex + age + education"
fit = ss.Lasso(f"income ~ {main}", train, quantile=0.5).fit(folds=5)
print(fit.summary())

# %% [markdown]
# The left panel shows the order in which the coefficients enter. The right shows the risk path:
# the mean check loss, which for a median is half the absolute error, on households held out.

# %%
fit.plot()

# %% [markdown]
# ## Interactions and curves
#
# A second model lets the effects of schooling and age vary with the household's situation. A
# third replaces the two slopes by smooth terms.

# %%
products = f"{main} + (education + age):({named}) + C(dual):C(tenure)"
crossed = ss.Lasso(f"income ~ {products}", train, quantile=0.5).fit(folds=5)
crossed.plot()

smooth = main.replace("age + education", "s(age) + s(education)")
curved = ss.Lasso(f"income ~ {smooth}", train, quantile=0.5).fit(folds=5)
curved.plot_terms(["s(age)", "s(education)"])

# %% [markdown]
# The test households played no part in the tuning, so their errors compare the models fairly.

# %%
print(f"{'no covariates':14}{(test.income - train.income.median()).abs().mean():6.2f}")
for name, each in {"main effects": fit, "interactions": crossed, "curves": curved}.items():
    print(f"{name:14}{(test.income - each.predict(test)).abs().mean():6.2f}")
plt.show()
