# %% [markdown]
# # Identifying incomplete specimens
#
# **Which species is a damaged specimen, and when should we decline to say?**
#
# The penguins measured in 2007 and 2008 serve as the reference collection. Those of 2009 play the
# specimens. They are real birds, but the damage is ours: each measurement is removed at random
# with a chance of 40%, so that we can check the answers afterwards.

# %%
import numpy as np

import statdisc as sd

penguins = sd.datasets.load("penguins")
reference, later = penguins.query("year < 2009"), penguins.query("year == 2009")
found = later.filter(regex="_mm|_g").mask(np.random.default_rng(0).random((len(later), 4)) < 0.4)
fit = sd.lda("species ~ " + " + ".join(found), reference)
fit.error().undecided([0, 0.9, 0.99]).round(3)

# %% [markdown]
# On complete birds the rule errs in 1.3% of held-out cases. Asking for a posterior of 0.9 leaves 2%
# of them undecided, and removes two of the three errors.
#
# ## Each specimen gets its own rule
#
# Only 18 of the 120 specimens are complete. With `missing="marginal"`, each of the others is judged
# by the rule that a refit on just its columns would give. Nothing is imputed. One specimen has
# lost all four measurements, and gets no answer.

# %%
cases = fit.cases(found, missing="marginal")
cases[["decision", "posterior", "typicality", "columns_used", "rule_error"]].iloc[::12].round(3)

# %% [markdown]
# `rule_error` is the cross-validated error of that specimen's rule, and belongs in its report.
# Which columns are left matters as much as how many: one set of three errs in 1% of cases, and
# another in 17%. A typicality near 0 would say that the specimen is unlike its class.
#
# ## Declining to decide

# %%
named = fit.predict(found, min_posterior=0.9, missing="marginal").fillna("undecided")
later.groupby(["species", named.rename("decision")], observed=True).size().unstack(fill_value=0)

# %% [markdown]
# The rule names 87 specimens, and 85 of them rightly. Forced to decide, it would be wrong 9 times.
#
# The complete specimens can be placed on the territorial map of the reference collection.

# %%
fit.plot("scores", new=found.dropna(), regions=True, loadings=False)

# %% [markdown]
# All this assumes that whether a measurement is lost does not depend on its value. If small bones
# break more often, the errors above are too hopeful. Where only a paper's means and covariances are
# at hand, [`from_moments`](../docs/deciding.md#a-rule-from-published-moments) builds the same rule.
