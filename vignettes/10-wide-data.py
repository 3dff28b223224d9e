# %% [markdown]
# # More genes than patients
#
# **Which genes tell four childhood tumours apart, and how sure can we be?**
#
# Khan and others measured the expression of 2,308 genes in 83 tumours that look alike under the
# microscope. We learn from their 63 learning cases, and keep their 20 test cases for the end.
#
# ## Wide data separates anything
#
# With so many columns, some combination of them separates any classes. Here the diagnoses are
# shuffled, so there is nothing to find.

# %%
import matplotlib.pyplot as plt

import statdisc as sd

khan = sd.datasets.load("khan")
learning, test = khan[:63], khan[63:]
shuffled = learning.assign(tumour=learning["tumour"].sample(frac=1, random_state=0).to_numpy())
nothing = sd.lda("tumour ~ .", shuffled, shrinkage="auto")
print(nothing.canonical.correlations.round(2).tolist(), round(nothing.error().rate, 2))
_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
nothing.plot(ax=left, loadings=False, held_out=False)
nothing.plot(ax=right, loadings=False)

# %% [markdown]
# The canonical correlations are nearly 1, and the rows' own scores on the left form tight clusters.
# Yet the held-out error is no better than a guess. On the right, each row is placed by a rule that
# was learned without it, and the clusters are gone. For wide data, that is the default plot.
#
# ## A sparse rule
#
# The lasso keeps few genes. It chooses its penalty by an inner cross-validation, which the
# held-out error repeats in every fold.

# %%
fit = sd.lasso("tumour ~ .", learning)
print(len(fit.selected), "genes at a penalty of", round(fit.penalty, 4))
fit.plot()
fit.errors("apparent", "cv").table[["rate", "lower", "upper"]].round(3)

# %% [markdown]
# ## Which genes would be chosen again?
#
# Another 63 patients would give another list. `stability()` repeats the whole selection on
# subsamples, and counts how often each gene is chosen. We take 20 subsamples of half the patients,
# which is a harder test than the default of two thirds.

# %%
halves = sd.Subsample(20, train=0.5)
shares = fit.stability(halves)
stable = shares.index[shares >= 0.7].tolist()
fit.plot("stability", how=halves)
print(stable)

# %% [markdown]
# Only these eight are chosen in at least 70% of the subsamples. The other selected genes are chosen
# less often, and should not be reported as findings.
#
# ## Is it better than chance?
#
# The permutation test shuffles the diagnoses, and repeats all the learning each time. Choosing the
# penalty by cross-validation in every fold would take minutes, so here it is fixed at 0.1.
# With 99 permutations, the least possible p-value is 0.01.

# %%
fit.update(penalty=0.1).permutation_test(sd.CV(5), reps=99)

# %% [markdown]
# ## A rule on the stable genes
#
# The stable genes were chosen on all 63 cases, so a cross-validation of a rule on just those genes
# would flatter it. The test cases give its honest error, beside those of the lasso and of `plsda`.

# %%
fits = {"lasso": fit, "plsda": sd.plsda("tumour ~ .", learning)}
fits["stable genes"] = sd.lda("tumour ~ " + " + ".join(stable), learning)
sd.compare(fits, test).table[["rate", "lower", "upper"]].round(3)

# %% [markdown]
# Twenty cases cannot tell these rules apart. The rule on eight genes errs once.
