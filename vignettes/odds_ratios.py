# %% [markdown]
# # An odds-ratio curve for a medical paper
#
# How do the odds that retinopathy progresses vary with body mass index, after adjusting for
# duration of diabetes and glycosylated haemoglobin? A paper needs a figure, a table at chosen
# values, a test of non-linearity, and evidence that the model fits.

# %%
import matplotlib.pyplot as plt

import ssanova as ss

wesdr = ss.datasets.load("wesdr")
fit = ss.SSANOVA("ret ~ s(bmi) + s(dur) + lin(gly)", wesdr, family="bernoulli").fit()
print(fit.summary(exponentiate=True))

# %% [markdown]
# The term table has the two p-values that reviewers ask for: one for any effect of `bmi`, and one
# for its departure from a straight line.
#
# ## The figure
#
# The ratio is exactly 1 at the reference, where its interval has no width.

# %%
ax = fit.ratio("bmi", reference=22).plot()
ax.set(
    xlabel="Body mass index (kg/m²)", ylabel="Odds ratio (95% CI)", xlim=(15, 40), ylim=(0.1, 10)
)

# %% [markdown]
# ## The table
#
# The same object prints as text, displays in a notebook, and converts for LaTeX or Markdown.

# %%
ratios = fit.ratio("bmi", reference=22, at=[17, 19, 22, 25, 30])
table = ss.table(ratios, caption="Progression of retinopathy by body mass index")
print(table)
print(table.as_latex())

# %% [markdown]
# Odds ratios are hard to feel. The risk if everyone had a given index, with their own duration and
# haemoglobin, is often the better summary.

# %%
print(ss.table(fit.effect("bmi", at=[19, 22, 25], others="average")))

# %% [markdown]
# ## Against the straight-line model

# %%
linear = fit.update("ret ~ lin(bmi) + lin(dur) + lin(gly)")
print(ss.table({"Linear": linear, "Smooth": fit}, exponentiate=True))
print(ss.table(ss.compare(linear=linear, smooth=fit)))

# %% [markdown]
# ## Does it fit?
#
# In each tenth of predicted risk, the share who progressed should lie near the diagonal.

# %%
fit.plot_calibration()
plt.show()
