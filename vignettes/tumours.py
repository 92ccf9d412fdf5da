# %% [markdown]
# # Four kinds of tumour from 2,308 genes
#
# Small round blue cell tumours of children look alike under a microscope but need different
# treatment. Khan et al. (2001) measured gene expression in 63 of them, and in 20 more for testing.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import NearestCentroid

import ssanova as ss

# Among so many genes, a new tumour is nearly always beyond the range of some.
warnings.simplefilter("ignore", ss.ExtrapolationWarning)
tumours = ss.datasets.load("srbct")
genes, kind, test = tumours.filter(like="gene"), tumours.tumour, tumours.test.to_numpy()


def leading_genes(train, count):
    """Rank the genes by their variance between the classes over that within, on these rows."""
    between = genes[train].groupby(kind).transform("mean").var()
    return genes[(between / (genes[train].var() - between)).nlargest(count).index]


def components(train):
    """Return three principal components of the 100 leading genes, learnt on these rows."""
    top = leading_genes(train, 100)
    top = top - top[train].mean()
    axes = np.linalg.svd(top[train], full_matrices=False)[2][:3]
    return (top @ axes.T).set_axis(["pc1", "pc2", "pc3"], axis=1).assign(tumour=kind)


# %% [markdown]
# ## The multicategory machine
#
# This is the recipe of Lee, Lin and Wahba (2004). All four classes are fitted at once.

# %%
scores = components(~test)
fit = ss.SVM("tumour ~ rbf(.)", scores[~test]).fit()
print(fit.summary())
print("Test errors:", (fit.predict(scores[test]) != kind[test]).sum(), "of", test.sum())
fit.plot()

# %% [markdown]
# ## None of the above
#
# A machine that has never seen a lymphoma must still call it something. The strength of those
# calls gives them away.

# %%
others = ~test & (kind != "BL")
scores = components(others)
blind = ss.SVM("tumour ~ rbf(.)", scores[others]).fit()
unseen = scores[test | (kind == "BL")]
calls = blind.predict(unseen, min_strength=0.9).fillna("none")
print(pd.crosstab(unseen.tumour, calls.rename("called")))

# %% [markdown]
# ## Letting the machine choose the genes
#
# The structured machine gives each gene a curve, and drops most of them.

# %%
candidates = leading_genes(~test, 200).assign(tumour=kind)
sparse = ss.StructuredSVM("tumour ~ s(.)", candidates[~test]).fit()
print(len(sparse.selected), "genes;", sparse.importance.head(5).round(2).to_dict())
sparse.plot()

# %% [markdown]
# ## An honest comparison
#
# Genes that were ranked on all the tumours flatter any cross-validation that follows. So each fold
# below repeats everything: the ranking, the tuning and the fit.


# %%
def by_components(train):
    """Classify the other rows by the multicategory machine."""
    scores = components(train)
    return ss.SVM("tumour ~ rbf(.)", scores[train]).fit().predict(scores[~train])


def by_selection(train):
    """Classify the other rows by the structured machine."""
    candidates = leading_genes(train, 200).assign(tumour=kind)
    return ss.StructuredSVM("tumour ~ s(.)", candidates[train]).fit().predict(candidates[~train])


def by_shrunken_centroids(train):
    """Classify the other rows by nearest shrunken centroids (Tibshirani et al. 2002)."""
    search = GridSearchCV(NearestCentroid(), {"shrink_threshold": [1, 2, 3, 4]}, cv=3)
    return search.fit(genes[train].to_numpy(), kind[train]).predict(genes[~train].to_numpy())


folds = list(StratifiedKFold(4, shuffle=True, random_state=0).split(genes, kind))
for classify in (by_components, by_selection, by_shrunken_centroids):
    errors = sum((classify(genes.index.isin(rest)) != kind[held]).sum() for rest, held in folds)
    print(f"{classify.__name__:24}{errors} errors in {len(kind)}")
plt.show()
