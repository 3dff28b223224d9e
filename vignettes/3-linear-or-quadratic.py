# %% [markdown]
# # Linear or quadratic, and how many variables?
#
# **If the true boundary is curved, should the rule be? And do more variables always help?**
#
# Three error rates must be kept apart:
#
# - The *Bayes error* is that of the best rule there is. It belongs to the population.
# - The *true error* is the chance that our estimated rule misclassifies a new case. It is never
#   below the Bayes error.
# - The *apparent error* is the share of its own learning rows that the rule gets wrong.
#
# Real data show only the last, so we begin with a population that we know. Class b has a larger
# variance in two of its six variables, which makes the Bayes rule quadratic.

# %%
import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal as normal

import statdisc as sd

spread = np.diag([2.5, 2.5, 1, 1, 1, 1])
population = sd.Population({"a": normal(np.zeros(6)), "b": normal(np.full(6, 0.7), spread)})
fit = sd.qda("y ~ .", population.sample(40))
errors = {
    "apparent": fit.error("apparent"),
    "Bayes": population.bayes_error(),
    "true": population.true_error(fit),
}
{name: round(error.rate, 3) for name, error in errors.items()}

# %% [markdown]
# On its 40 rows the rule seems better than any rule can be. In truth it is a good deal worse.
#
# ## Learning curves
#
# `qda` has the right model, but estimates 42 variances and covariances where `lda` has 21.

# %%
curve = sd.learning_curve(population, [sd.lda, sd.qda], [20, 40, 80, 160, 320, 640], reps=30)
curve.plot()

# %%
curve.table["error"].unstack("model").round(3)

# %% [markdown]
# Up to about 80 rows the wrong, linear model is the better rule. Only beyond that does `qda` pay
# for its parameters and approach the Bayes error. At every size its apparent error is the lower,
# so that figure would always have chosen it.
#
# ## More variables
#
# Now let variable $j$ separate the means by $1.5 / j$. Each one lowers the Bayes error, but each
# must also be estimated, here from 40 rows.

# %%
rows = {}
for p in (1, 2, 4, 8, 16, 32):
    classes = sd.Population({"a": normal(np.zeros(p)), "b": normal(1.5 / np.arange(1, p + 1))})
    found = sd.learning_curve(classes, sd.lda, 40).table.iloc[0]
    rows[p] = classes.bayes_error().rate, found["error"], found["apparent"]
pd.DataFrame(rows, ["Bayes", "true", "apparent"]).T.rename_axis("variables").round(3)

# %% [markdown]
# The true error falls for the first few variables and then climbs, while the apparent error goes
# to 0.
#
# ## The same on real data
#
# Without a population, the rows that are not learned from stand in for it. `rda` lies between the
# two rules: it draws each class's covariance toward the pooled one and toward its diagonal.

# %%
wine = sd.datasets.load("wine")
models, sizes = [sd.lda, sd.qda, sd.rda], [60, 80, 110, 140]
sd.learning_curve(wine, models, sizes, formula="cultivar ~ .", reps=40).plot()

# %% [markdown]
# With 60 wines `qda` is far behind, and with 140 it has caught up. `rda` is good at every size,
# which makes it the safe choice when rows are few.
