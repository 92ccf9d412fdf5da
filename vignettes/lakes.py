# %% [markdown]
# # A spatial model: the acidity of lakes
#
# In 1984 the US Environmental Protection Agency measured 112 lakes of the Blue Ridge. Calcium
# buffers acid, so pH rises with it. Does the place matter too? The model is that of Gu and Wahba
# (1993).

# %%
import matplotlib.pyplot as plt

import ssanova as ss

lakes = ss.datasets.load("lakes")
lakes["east"], lakes["north"] = 6371 * lakes.x, 6371 * lakes.y  # kilometres
fit = ss.SSANOVA("ph ~ s(log(cal)) + tps(east, north, scale=False)", lakes).fit()
print(fit.summary())

# %% [markdown]
# `scale=False` keeps the map's distances; otherwise each axis would be standardised by itself.

# %%
fit.plot()

# %% [markdown]
# ## Is there an interaction?
#
# A surface enters products like any other term. The projection says how much of the larger fit is
# lost without the interaction.

# %%
larger = fit.update("ph ~ s(log(cal)) * tps(east, north, scale=False)")
print(ss.table(ss.compare(additive=fit, interaction=larger)))
print(larger.project(["s(log(cal))", "tps(east, north)"]).round(3))

# %% [markdown]
# ## The mean over a region
#
# The average of the fit over a polygon has an interval of its own. These two are for a lake with
# the median calcium.

# %%
shapes = {
    "centre": [(-40, -30), (20, -30), (60, 30), (0, 30)],
    "south-west": [(-130, -70), (-70, -70), (-70, -20), (-110, -20)],
}
print(fit.integral(ss.Polygons(("east", "north"), "region", shapes), average=True))

# %% [markdown]
# ## Other kernels
#
# Over a continent or the globe, use the spline on the sphere; on a region this small it is nearly
# the thin plate. A Matérn kernel reverts to the mean away from the data, and estimates how far
# that takes.

# %%
globe = fit.update("ph ~ s(log(cal)) + sphere(lat, lon)")
kriging = fit.update("ph ~ s(log(cal)) + matern(east, north, nu=1.5, scale=False)")
print(ss.compare(thin_plate=fit, sphere=globe, matern=kriging)[["edf", "aic"]].round(1))
print(kriging.kernel_parameters.round(1))

# %% [markdown]
# Each model is a Gaussian process. Its draws along one line show what it expects before the data,
# and what remains possible after them.

# %%
figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
for ax, source, title in zip(axes, (kriging.prior, kriging), ("prior", "posterior"), strict=True):
    line = source.component("matern(east, north)", at={"north": 0})
    ax.plot(line.grid.east, line.draws(8), color="0.3", linewidth=0.8)
    ax.set(xlabel="east", title=title)
plt.show()
