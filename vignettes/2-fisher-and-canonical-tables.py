# %% [markdown]
# # Fisher's projection and the canonical tables
#
# **Along which few directions do the classes differ, and what do those directions mean?**
#
# The data are 13 chemical measurements of 178 wines from three cultivars.

# %%
import pandas as pd

import statdisc as sd

wine = sd.datasets.load("wine")

# %% [markdown]
# ## Two classes
#
# Fisher assumed no distribution. He looked for the projection $y = a^\top x$ on which the class
# means lie far apart, relative to the sums of squares $s_r^2$ inside the classes:
#
# $$Q(a) = \frac{(\bar y_1 - \bar y_2)^2}{s_1^2 + s_2^2}.$$
#
# With $W$ the within-class sums of squares and products, $a = W^{-1} (\bar x_1 - \bar x_2)$
# makes $Q$ largest. A wine goes to the class whose projected mean is nearer.

# %%
pair = sd.fisher("cultivar ~ alcohol + flavanoids", wine, subset=wine["cultivar"] != "C")
print(f"Q = {pair.criterion:.4f}")
pair.directions.round(3)

# %%
pair.plot()

# %% [markdown]
# Cultivar A has more of both, and on their weighted sum the two classes barely overlap.
#
# ## More classes
#
# With $B$ the between-class sums of squares and products, the best projections are the
# eigenvectors of $W^{-1} B$. Three means lie in a plane, so there are two.

# %%
fit = sd.fisher("cultivar ~ .", wine)
canonical = fit.canonical
print(canonical.as_text("Canonical functions", "Wilks' tests"))

# %% [markdown]
# An eigenvalue is the ratio of between-class to within-class variation on its projection. A
# squared canonical correlation is the share of that projection's variation which the classes
# explain: here 90% and 81%. The second Wilks test asks whether anything is left after the first
# projection, and much is.
#
# ## Reading the projections
#
# A *standardised coefficient* is a variable's weight, given all the others. The *structure matrix*
# has its plain correlation with the score, inside the classes.

# %%
pd.concat({"weight": canonical.standardized, "correlation": canonical.structure}, axis=1).round(2)

# %%
fit.plot()

# %% [markdown]
# LD1 orders the cultivars A, B, C, and goes with flavanoids and the absorbance ratio. LD2 sets B
# apart by its low alcohol, proline and colour. Note `total_phenols`: it correlates positively with
# LD1, yet has a negative weight, because flavanoids carry the same information. Name a projection
# by its correlations, not its weights.
#
# The distances between the centroids, and the tests that all means are equal:

# %%
fit.distance_tests().round(2)

# %%
fit.manova().round(3)

# %% [markdown]
# ## How many projections should the rule use?
#
# With all of them, Fisher's rule is `lda` with equal priors. With many classes a few may do. The
# vowel data have eleven classes and nine projections; we judge them on speakers not yet heard.

# %%
vowel = sd.datasets.load("vowel")
reduced = sd.tune(sd.fisher("word ~ .", vowel, groups="speaker"), q=range(1, 10))
reduced.plot()

# %% [markdown]
# Two projections do about as well as nine, so one scatter plot shows what a linear rule sees.
