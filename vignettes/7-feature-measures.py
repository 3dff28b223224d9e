# %% [markdown]
# # Feature measures and selection
#
# **How well could any rule do with these features, and which of them are needed?**
#
# ## The measure
#
# Cut each number into bins, and call each combination of values a *pattern*. The features determine
# the class if every pattern has one class only. Shin, Pino Angulo and Kuboyama measure the distance
# from that ideal: in the table $P(i, j)$ of patterns by classes, remove the largest cell $j(i)$ of
# each pattern, and take the $\ell^p$ norm of the rest,
#
# $$\mu_p = \Bigl(\sum_i \sum_{j \ne j(i)} P(i, j)^p\Bigr)^{1/p}.$$

# %%
import numpy as np
import pandas as pd

import statdisc as sd

penguins = sd.datasets.load("penguins")
table = pd.crosstab(penguins["island"], penguins["species"])
table

# %%
[round(sd.lp_distance(table, p), 4) for p in (1, 2, np.inf)]

# %% [markdown]
# The outvoted cells hold 44 and 56 of the 344 birds. At $p = 1$ the measure is their sum, the error
# of a majority vote on each island. At $p = \infty$ it is the larger of them.
#
# ## The report

# %%
report = sd.feature_measures("species ~ .", penguins)
report

# %%
report.plot()

# %% [markdown]
# Together the features leave one bird outvoted, where shuffled classes would leave 40%. Flipper
# length is the best alone, yet can be dropped at no loss, because others cover for it. Only bill
# length is hard to replace.
#
# Look at `sex`. It says nothing about the species, and at $p = 1$ it scores as no feature does.
# At $p = 2$ it seems to help, because splitting cells lowers a higher norm. For $p > 1$, compare
# only sets with about as many patterns.
#
# ## Selection
#
# `select` searches by the measure, and then fits any method to the chosen terms. Its error repeats
# the binning and the search in each fold.

# %%
chosen = sd.select("cultivar ~ .", sd.datasets.load("wine"), size=3)
print(f"Cross-validated error: {chosen.error().rate:.3f}")
chosen.steps.round(3)

# %% [markdown]
# The measure of 0.017 is an apparent error, and the honest one is four times that.
#
# Features may also matter only together. Here the class is the exclusive or of two among twelve
# coins. Each coin alone is useless, and Wilks' lambda cannot see the pair. Consistency search
# starts from all features, and drops those that are not needed.

# %%
coins = pd.DataFrame(np.random.default_rng(0).random((5000, 12)) < 0.5).add_prefix("coin")
coins["y"] = coins["coin3"] ^ coins["coin8"]
sd.select("y ~ .", coins, method=sd.knn, search="consistency").selected

# %% [markdown]
# ## Does a low measure promise a good classifier?
#
# The paper draws random subsets of features, and sets each one's measures against the
# cross-validated AUC of classifiers that use it. Here is a small run.

# %%
responses = {"sonar": "object", "wine": "cultivar", "south_german": "risk"}
data = {name: sd.datasets.load(name).rename(columns={y: "class"}) for name, y in responses.items()}
study = sd.measure_study(
    data, subsets=40, sizes="log-uniform", classifiers=["naive_bayes"], p=[1, 2]
)
study.plot(p=1)

# %%
study.spearman().round(2)

# %% [markdown]
# Lower measures go with higher AUC, for either $p$. But a measure near 0 means an AUC of 1 for
# the wines and of 0.77 for the loans, where many patterns merely tell the rows apart. The measure
# ranks subsets; it promises no level. [The full study](../docs/study.md) has the paper's twelve
# data sets.
