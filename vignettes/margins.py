# %% [markdown]
# # The support vector machine beside penalised likelihood
#
# Penalised likelihood estimates the probability of a class. The support vector machine estimates
# only which side of a half it lies on. The two examples follow Figures 5 and 6 of Wahba (2007).

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

import ssanova as ss

rng = np.random.default_rng(0)
x = np.linspace(-2, 2, 300)
chance = expit(3 * np.sin(2 * x))
line = pd.DataFrame({"x": x, "y": rng.uniform(size=300) < chance})

likelihood = ss.SSANOVA("y ~ s(x)", line, family="bernoulli").fit()
machine = ss.SVM("y ~ rbf(x)", line).fit()
print(machine.summary())

# %% [markdown]
# On the scale of 2p - 1, the likelihood follows the truth and the machine follows its sign. They
# cross zero at nearly the same places, so they make nearly the same calls.

# %%
figure, ax = plt.subplots(layout="constrained")
ax.plot(x, 2 * chance - 1, color="0.2", label="truth")
ax.plot(x, 2 * likelihood.fittedvalues - 1, ":", label="penalised likelihood")
ax.plot(x, machine.decision_function(), "--", label="support vector machine")
ax.set(xlabel="x", ylabel="2p - 1")
ax.legend()
print("The calls agree on", ((likelihood.fittedvalues > 0.5) == machine.predict()).mean().round(3))

# %% [markdown]
# ## Three ways to tune
#
# In the plane, the classes are equally likely between the dotted lines, and one has a chance of
# 0.95 beyond them. Any boundary that stays between the lines is as good as can be.

# %%
u, v = rng.uniform(size=(2, 400))
height = v - 0.5 - 0.2 * np.sin(6 * u)
chance = np.select([height > 0.1, height < -0.1], [0.95, 0.05], 0.5)
plane = pd.DataFrame({"u": u, "v": v, "y": np.where(rng.uniform(size=400) < chance, "plus", "o")})

model, along = ss.SVM("y ~ rbf(u, v)", plane), np.linspace(0, 1, 100)
figure, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
for ax, method in zip(axes, ("cv", "gacv", "xa"), strict=True):
    model.fit(method).plot_decision(ax=ax).set_title(method.upper())
    ax.plot(along, 0.2 * np.sin(6 * along[:, None]) + [0.4, 0.6], ":", color="0.2")

# %% [markdown]
# ## Unequal costs
#
# If missing a plus costs five times as much as a false alarm, the whole band should be called
# plus, and the boundary drops to the lower line.

# %%
cautious = ss.SVM("y ~ rbf(u, v)", plane, costs={"plus": 5}).fit()
cautious.plot().axes[0].plot(along, 0.2 * np.sin(6 * along[:, None]) + [0.4, 0.6], ":", color="0.2")

# %% [markdown]
# ## The whole path
#
# The solution is piecewise linear in the penalty, so every penalty can be had at once.

# %%
machine.path.plot()
plt.show()
