# %% [markdown]
# # From dissimilarities to a classifier
#
# Sometimes only the distances between objects are known. Regularized kernel estimation turns
# them into coordinates and a kernel, even when most are missing and some are wrong.
#
# ## A map from road distances
#
# These are plain distances, so `squared=False` asks for them to be squared.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import ssanova as ss

europe = ss.RKE(ss.datasets.load("roads"), squared=False).fit()
print(europe.summary())
europe.plot()

# %% [markdown]
# ## Families of sequences
#
# Four families of 45 sequences each descend from their own ancestors. A pair's dissimilarity is the
# share of letters that differ, which behaves like a squared distance. Only 36% of the pairs are
# compared, and one comparison in twenty is botched.

# %%
rng = np.random.default_rng(0)


def mutated(letters, rate):
    """Redraw each letter with some probability."""
    return np.where(
        rng.uniform(size=letters.shape) < rate, rng.integers(20, size=letters.shape), letters
    )


ancestors = mutated(np.tile(rng.integers(20, size=300), (4, 1)), 0.3)
family = pd.Series(np.resize(["alpha", "beta", "gamma", "delta"], 180))
sequences = mutated(ancestors[np.arange(180) % 4], 0.1)
table = cdist(sequences, sequences, "hamming")
table = np.where(rng.uniform(size=table.shape) < 0.05, rng.uniform(size=table.shape), table)
table[np.tri(180, dtype=bool) | (rng.uniform(size=table.shape) > 0.36)] = np.nan
table = pd.DataFrame(np.fmax(table, table.T))

# %% [markdown]
# The first 150 sequences are fitted, and only 40 of those have a known family. The rest still
# help to place them. Given the families, the dimension is the one that classifies best.

# %%
known = family[:40]
fit = ss.RKE(table.iloc[:150, :150]).fit(classes=known)
print(fit.summary())
fit.plot(known)

# %% [markdown]
# The other 30 arrive later. `embed` places each from its own dissimilarities, without moving the
# rest.

# %%
warnings.simplefilter("ignore", ss.ExtrapolationWarning)
machine, newcomers = fit.classifier(known), table.iloc[150:, :150]
print("Unlabelled:", (machine.predict(fit.coordinates[40:]) == family[40:150]).mean())
print("New:", (machine.predict(fit.embed(newcomers)) == family[150:]).mean())

# %% [markdown]
# ## With ordinary covariates
#
# Suppose that a sequence is active above some temperature, which depends on its family. `kernel()`
# joins the estimated kernel to any other term, and the weight between them is tuned.

# %%
trials = pd.DataFrame({"sequence": table.index, "temperature": rng.uniform(20, 60, 180)})
onset = family.map({"alpha": 28, "beta": 36, "gamma": 44, "delta": 52})
trials["active"] = trials.temperature > rng.normal(onset, 2)
context = {"K": fit.truncated(3).kernel_with(newcomers)}
for terms in ("rbf(temperature)", "rbf(temperature) + kernel(sequence, K)"):
    machine = ss.SVM(f"active ~ {terms}", trials[:150], context=context).fit()
    print(f"{terms:42}{(machine.predict(trials[150:]) == trials.active[150:]).mean():.2f}")
plt.show()
