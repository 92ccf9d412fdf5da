# %% [markdown]
# # Patterns of risk factors
#
# Some risks arise only when several factors are present at once. LASSO-Patternsearch considers
# every such combination. Here the outcome is retinopathy beyond the earliest stages in either eye,
# among 2,049 people with diabetes, and each factor is true at its risky level.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import ssanova as ss

people = ss.datasets.load("wesdr1")
risks = pd.DataFrame(
    {
        "over_5_years": people.dur > 5,
        "over_10_years": people.dur > 10,
        "under_60": people.age < 60,
        "high_gly": people.gly > people.gly.median(),
        "proteinuria": people.upro > 0,
        "insulin": people.insl == 1,
        "advanced": people[["ret1", "ret2"]].max(axis=1) > 31,
    }
)
model = ss.PatternSearch("advanced ~ .", risks, order=6)
fit = model.fit()
print(fit.summary())

# %% [markdown]
# A person's odds are the baseline odds times the ratio of each pattern that they have.
#
# ## The two steps
#
# The first step is a lasso over all the patterns. It keeps more than are needed, and logistic
# fits of its survivors then prune them.

# %%
fit.plot()
print(model.fit(prune=None).odds_ratios().round(2))

# %% [markdown]
# ## Would another sample agree?
#
# Patterns that overlap compete with each other, so a single list can mislead. These are the
# shares of random halves of the people that select each one.

# %%
print(fit.frequencies(20).head(8))

# %% [markdown]
# With the outcome shuffled, the search should find nothing.

# %%
shuffled = risks.assign(advanced=risks.advanced.sample(frac=1, random_state=0).to_numpy())
print(ss.PatternSearch("advanced ~ .", shuffled, order=6).fit().selected)
plt.show()
