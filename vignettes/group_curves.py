# %% [markdown]
# # Where do two groups' curves differ?
#
# Phoneticians ask this of tongue contours and formant tracks, and biologists of time courses. We
# simulate contours for three sounds, so that we know the answer: `k` is raised at the back of the
# tongue, and `t` and `d` are the same.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ssanova as ss

rng = np.random.default_rng(1)
tokens = []
for token in range(36):
    sound = "tdk"[token % 3]
    angle = np.linspace(0.5, 2.3 if sound == "k" else 2.6, 25) + rng.normal(0, 0.03)
    radius = (
        50 + 6 * np.sin(2.2 * angle) + 5 * (sound == "k") * np.exp(-(((angle - 1.9) / 0.25) ** 2))
    )
    radius += rng.normal(0, 0.6) + rng.normal(0, 0.6, 25)
    tokens.append(pd.DataFrame({"token": token, "sound": sound, "angle": angle, "radius": radius}))
contours = pd.concat(tokens, ignore_index=True)

# %% [markdown]
# `sound * s(angle)` is a curve for each sound. Points of one token share an error, so we name the
# tokens as clusters; without that, the intervals would be too narrow.

# %%
fit = ss.SSANOVA("radius ~ sound * s(angle)", contours, clusters="token").fit()
print(fit.summary())

# %% [markdown]
# Each curve is drawn over its own group's range. `polar=True` maps the curves and their bands back
# to the plane.

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
fit.effect("angle").plot(left)
fit.effect("angle").plot(right, polar=True)

# %% [markdown]
# ## The difference
#
# Whether two bands overlap is a poor test. The difference has a band of its own, and regions are
# where that excludes zero. A search along the whole curve calls for the simultaneous band.

# %%
figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
for ax, sound in zip(axes, "kd", strict=True):
    gap = fit.difference("sound", levels=(sound, "t"), over="angle")
    gap.plot(ax, simultaneous=True)
    print(gap.label, gap.find_regions(simultaneous=True).round(2), sep="\n")

# %% [markdown]
# ## A test that assumes less
#
# If the sound did not matter, the tokens' labels could be shuffled. Each shuffle is a full refit.

# %%
print(fit.permutation_test("sound", subject="token", draws=99))
plt.show()
