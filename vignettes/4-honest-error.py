# %% [markdown]
# # Estimating error honestly
#
# **How often will this rule be wrong on new cases, when all we have is its learning sample?**
#
# The sonar data are 208 echoes from mines and rocks, in 60 frequency bands.

# %%
import numpy as np
import pandas as pd

import statdisc as sd

fit = sd.lda("object ~ .", sd.datasets.load("sonar"))

# %% [markdown]
# ## The estimates
#
# Each refits the rule to part of the rows and tests it on the rest.
#
# - *Cross-validation* cuts the rows into $k$ folds and holds out each in turn. *Leave-one-out*
#   has a fold for each row.
# - *Subsampling* splits at random, again and again.
# - The *bootstrap* learns from $n$ rows drawn with replacement. These hold only 63% of the
#   cases, so the error $E_1$ on the others is too high. The .632 estimate mixes it with the
#   apparent error $e$, as $.368\,e + .632\,E_1$. The .632+ estimate moves further toward $E_1$
#   the more the rule overfits.

# %%
fit.errors()

# %%
fit.plot("errors")

# %% [markdown]
# The apparent error is 10%; every honest estimate is about 25%. They differ by less
# than their intervals, so the choice among them matters little. The intervals are wide because
# there are 208 cases. Repeating the folds steadies the estimate, but brings no new cases:

# %%
fit.errors(sd.CV(seed=1), sd.CV(seed=2), sd.CV(repeats=50)).table.iloc[:3, :4].round(3)

# %% [markdown]
# ## Trap one: cases that are not independent
#
# In the vowel data, each of 15 speakers says each word six times. Ordinary folds leave such
# near-copies among the learning rows.

# %%
vowel = sd.datasets.load("vowel")
sd.knn("word ~ . - speaker", vowel, k=1).errors("cv").table.iloc[:1, :4].round(3)

# %%
sd.knn("word ~ .", vowel, k=1, groups="speaker").errors("cv").table.iloc[:1, :4].round(3)

# %% [markdown]
# The error is 2% for a known speaker and 48% for a new one. Give as `groups` whatever will be new
# when the rule is used. Every split then keeps them whole, and the intervals allow for them.
#
# ## Trap two: choosing before validating
#
# These 200 columns are pure noise, so any rule errs half the time. We pick the best five. Then we
# cross-validate twice: with those five held fixed, and with the choice repeated in every fold.

# %%
rates = []
for seed in range(10):
    noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 200))).add_prefix("x")
    noise["y"] = np.arange(60) % 2
    chosen = sd.stepwise("y ~ .", noise, direction="forward", size=5)
    fixed = sd.lda("y ~ " + " + ".join(chosen.selected), noise)
    rates.append({"five held fixed": fixed.error().rate, "choice repeated": chosen.error().rate})
pd.DataFrame(rates).mean().round(2)

# %% [markdown]
# The five columns were chosen for how well they fit *all* rows, held-out ones included, so the
# first figure finds a signal in noise. The fit that `stepwise`, `select` or `tune` returns
# remembers its search and repeats it in every split. Ask that fit for its error, and do not type
# the chosen terms into a new one.
#
# ## Is it better than chance?
#
# The permutation test shuffles the classes and does everything again, the search included. For the
# last of those searches on noise, it finds that the rule is no better than chance.

# %%
chosen.permutation_test(reps=99).plot()
