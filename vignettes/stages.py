# %% [markdown]
# # The risk of each stage of retinopathy
#
# A multinomial model gives the probability of each of several outcomes. Here they are four grades
# of retinopathy in the worse eye of each of the 2,049 people in `wesdr1`.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import ssanova as ss

people = ss.datasets.load("wesdr1")
worse = people[["ret1", "ret2"]].max(axis=1)
grades = ["none", "mild", "moderate", "proliferative"]
people["grade"] = pd.cut(worse, [0, 10, 31, 51, 100], labels=grades)
print(people.grade.value_counts(sort=False))

# %% [markdown]
# Each grade gets its own function and its own smoothing parameters. No grade is the baseline, so
# renaming or reordering them would change nothing. A row of the table without a grade tests its
# term in all grades at once.

# %%
formula = "grade ~ s(dur) + s(age) + s(gly)"
fit = ss.SSANOVA(formula, people, family="multinomial").fit()
print(fit.anova().head(3).round(4))

# %% [markdown]
# ## Probabilities over duration
#
# Piled up, as in Figure 3 of Wahba (2007), the height of each band is that grade's probability for
# someone of median age and haemoglobin. Side by side, the same curves show their intervals.

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
effect = fit.effect("dur")
effect.plot(left, stacked=True)
effect.plot(right)

# %%
print(fit.predict({"dur": [2, 10, 25], "age": 45, "gly": 12}).round(2))

# %% [markdown]
# ## The grades are ordered
#
# Proportional odds uses that order: one function, and a cutpoint between each two grades. It spends
# fewer degrees of freedom, and AIC says whether the saving is worth its assumption.

# %%
ordinal = ss.SSANOVA(formula, people, family="ordinal").fit()
print(ss.table(ss.compare(multinomial=fit, ordinal=ordinal)))
ordinal.effect("dur").plot(stacked=True)
plt.show()
